"""Mail as a scorer's inputs."""
