"""Log lines as a language: their tokens, and a stream that a language model reads."""
