"""Training the language models of logs, from nothing or from a stored one."""
