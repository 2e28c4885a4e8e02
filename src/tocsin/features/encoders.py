"""Every way to turn records into a net's inputs.

An encoder has `names`, the columns that it reads; `encode`; and `rows_per_run`, how many rows'
activations in its net stay in the processor's cache.
"""

from tocsin.features.files.encoder import FileEncoder
from tocsin.features.mail.encoder import MailEncoder
from tocsin.features.payloads import PayloadEncoder
from tocsin.features.tabular import TableEncoder

Encoder = TableEncoder | PayloadEncoder | FileEncoder | MailEncoder
