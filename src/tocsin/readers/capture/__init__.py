"""pcap and pcapng files, metered into flows.

    ordering -> container, frames -> packets -> meter -> text, columns, openings

Importing this package is cheap: numba is loaded only once a capture is read.
"""

from collections.abc import Iterator, Sequence

from tocsin.readers.capture.formats import is_capture
from tocsin.readers.sources import Source
from tocsin.records.batch import Batch

__all__ = ["is_capture", "read_captures"]


def read_captures(sources: Sequence[Source], *, payload: bool = False) -> Iterator[Batch]:
    """The flows of all the captures of a run, given in any order.

    What became of each file is written to its report; a bad file raises nothing.
    With `payload`, each flow keeps its first bytes.
    """
    from tocsin.readers.capture.reader import CaptureReader

    return CaptureReader(sources, payload=payload).batches()
