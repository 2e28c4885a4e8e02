"""The PNNL language models of log lines."""
