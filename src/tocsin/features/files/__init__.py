"""Files as a scorer's inputs."""
