"""Generative adversarial nets: the one trainer, and a generator of table rows."""
