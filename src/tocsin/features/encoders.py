"""Every way to turn records into a net's inputs."""

from tocsin.features.tabular import TableEncoder

Encoder = TableEncoder
