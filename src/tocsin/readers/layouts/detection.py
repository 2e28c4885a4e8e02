"""Which layout a table is in."""

from tocsin.readers.layouts.argus import Argus
from tocsin.readers.layouts.aws_vpc import AwsVpc
from tocsin.readers.layouts.cicflowmeter import CicFlowMeter
from tocsin.readers.layouts.converted import Converted
from tocsin.readers.layouts.fields import Names
from tocsin.readers.layouts.icsflow import IcsFlow
from tocsin.readers.layouts.known import KnownLayout
from tocsin.readers.layouts.luflow import LuFlow
from tocsin.readers.layouts.nfdump import Nfdump
from tocsin.readers.layouts.nsl_kdd import NslKdd
from tocsin.readers.layouts.suricata import SuricataEve
from tocsin.readers.layouts.zeek import ZeekConn, other_zeek_log
from tocsin.readers.layouts.zeek_sightings import ZeekSightings
from tocsin.readers.tables.dialect import NotATableError
from tocsin.readers.tables.table import Form, Table
from tocsin.records import sightings
from tocsin.records.errors import InputError

# Converted files come first, since they carry other layouts' columns along.
LAYOUTS = (
    *(Converted(), ZeekConn(), SuricataEve(), Argus(), Nfdump(), AwsVpc()),
    *(CicFlowMeter(), IcsFlow(), LuFlow(), NslKdd()),
)


class NotWantedError(InputError):
    """A sound file of the sort that lies beside the logs in a folder."""


def find_layout(table: Table, wanted: frozenset[str] = frozenset()) -> KnownLayout | None:
    """None for a plain table. A known table that has no header is given one.

    `wanted` are the sightings that signatures have asked for.
    """
    for layout in LAYOUTS:
        if not table.has_header and (header := layout.header_for(table.sample)):
            table.name_columns(header)
            return layout
        # With a header, NSL-KDD's columns are somebody's own edition of it.
        if layout.fits(Names(table.sample.columns)) and not isinstance(layout, NslKdd):
            return layout
    if other := other_zeek_log(table):
        if sightings.NAMES in wanted and ZeekSightings().fits(Names(table.sample.columns)):
            return ZeekSightings()
        raise NotWantedError(f"{other}; only the conn log holds flows")
    if table.form is Form.SPACED:
        raise NotATableError
    return None
