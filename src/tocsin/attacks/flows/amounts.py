"""A flow's packets, bytes and duration, under whichever names a table has for them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from tocsin.readers.layouts.plain_flows import field_named
from tocsin.records.columns import column_key
from tocsin.records.constraints import Rule

# The data that one packet carries over Ethernet, unless a flow shows that its own carry more.
PACKET_DATA = 1460
SMALLEST_HEADER, USUAL_HEADER, LARGEST_HEADER = 20, 40, 200
# Growth is counted from at least this much, or nothing could ever grow from zero.
LEAST = {"packets": 1, "data": 100, "seconds": 1}
SENT = ("packets", "data", "bytes", "seconds")

_FIELDS = {
    "src_packets": "packets",
    "src_bytes": "bytes",
    "duration": "seconds",
    "dst_packets": "replies",
    "dst_bytes": "reply_bytes",
}
_SPELLINGS = {
    "packets": "totalfwdpackets?|totfwdpkts|numpktsout|spackets|srcpkts",
    "data": "srcpayloadbytes|origbytes|totallengthoffwdpackets?|fwdpacketslengthtotal"
    "|totlenfwdpkts|bytesout|spayloadsum|sappbytes",
    "bytes": "sbytessum",
    "seconds": "flowduration|(flow)?duration(ms|milliseconds)",
    "replies": "total(backward|bwd)packets|totbwdpkts|numpktsin|rpackets",
    "reply_data": "dstpayloadbytes|respbytes|totallengthofbwdpackets?|bwdpacketslengthtotal"
    "|totlenbwdpkts|bytesin|rpayloadsum|dappbytes",
    "reply_bytes": "rbytessum",
}


class Amounts(NamedTuple):
    """Each float64 [rows, 1], and 0 where unknown. `data` is the bytes without their headers."""

    packets: Tensor
    data: Tensor
    bytes: Tensor
    seconds: Tensor
    replies: Tensor
    reply_data: Tensor
    reply_bytes: Tensor

    @property
    def all_packets(self) -> Tensor:
        return self.packets + self.replies

    @property
    def all_data(self) -> Tensor:
        return self.data + self.reply_data

    @property
    def packet_data(self) -> Tensor:
        """The most that a packet may carry. Offloading makes some seem larger than a link's."""
        return (self.data / self.packets.clamp(min=1)).ceil().clamp(min=PACKET_DATA)


def amount_places(rules: Sequence[Rule]) -> dict[str, int]:
    """The column of each of `Amounts`' fields that a table has."""
    places: dict[str, int] = {}
    for place, rule in enumerate(rules):
        key = column_key(rule.name)
        spelled = (amount for amount, names in _SPELLINGS.items() if re.fullmatch(names, key))
        amount = next(spelled, None) or _FIELDS.get(field_named(rule.name) or "")
        # Scaled columns no longer count anything.
        is_count = amount == "seconds" or rule.is_whole or rule.drives
        if amount and is_count and rule.sort != "category":
            places.setdefault(amount, place)
    return places


@dataclass(frozen=True)
class Meter:
    """Reads `Amounts` from rows.

    Attributes:
        per_second: The units of the duration's column.
        header: The bytes that a packet usually has beside its data; 0 if only data is counted.
    """

    places: Mapping[str, int]
    per_second: float
    header: float

    @classmethod
    def of(cls, rules: Sequence[Rule], numbers: Tensor) -> "Meter":
        places, per_second = amount_places(rules), 1.0
        if "seconds" in places:
            rule = rules[places["seconds"]]
            if column_key(rule.name) == "flowduration" and rule.is_whole:  # as CICFlowMeter's is
                per_second = 1e6
            elif column_key(rule.name).endswith(("ms", "milliseconds")):
                per_second = 1e3
        header = 0.0
        if {"packets", "bytes"} <= places.keys():
            data = numbers[:, places["data"]].nan_to_num() if "data" in places else 0
            each = (numbers[:, places["bytes"]] - data) / numbers[:, places["packets"]]
            each = each[each.isfinite()][:10_000]
            if len(each) and each.quantile(0.1) >= SMALLEST_HEADER:
                header = min(float(each.quantile(0.1).floor()), USUAL_HEADER)
        return cls(places, per_second, header)

    def knows(self, numbers: Tensor, amount: str) -> Tensor:
        """[rows, 1]. Meters write negative and infinite amounts when they fail."""
        if amount not in self.places:
            return numbers.new_zeros(len(numbers), 1, dtype=torch.bool)
        column = numbers[:, self.places[amount], None]
        return (column >= 0) & column.isfinite()

    def read(self, numbers: Tensor) -> Amounts:
        columns = numbers[:, [self.places.get(name, 0) for name in Amounts._fields]].double()
        is_there = torch.tensor([name in self.places for name in Amounts._fields])
        columns = columns.nan_to_num(0, 0, 0).clamp(min=0) * is_there.to(columns)
        read = Amounts(*torch.split(columns, 1, 1))
        data = read.data.where(self.knows(numbers, "data"), read.bytes - self.header * read.packets)
        return read._replace(
            data=data,
            bytes=read.bytes.where(self.knows(numbers, "bytes"), data),
            seconds=read.seconds / self.per_second,
            reply_data=read.reply_data if "reply_data" in self.places else read.reply_bytes,
        )
