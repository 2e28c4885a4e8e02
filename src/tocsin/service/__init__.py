"""What keeps running: live logs, the HTTP API and its pages, and clusters."""
