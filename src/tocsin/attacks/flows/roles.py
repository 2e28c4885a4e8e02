"""Which columns of the known layouts follow a flow's amounts, and by which rule."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import torch

from tocsin.attacks.flows import following as by
from tocsin.attacks.flows.amounts import Amounts
from tocsin.attacks.flows.following import Follow, Gaps, InProportion, Sizes
from tocsin.records.columns import column_key


@dataclass(frozen=True)
class Role:
    """A statistic of a flow.

    Attributes:
        spellings: A pattern for the `column_key` of its columns.
        needs: The amounts without which it cannot follow, or the lever that alone moves it.
        may_be_whole: It stays whole if it is so in every row. A mean is that only by chance.
    """

    name: str
    spellings: str
    needs: str
    follow: Follow
    may_be_whole: bool = True


def _proportional(
    name: str, spellings: str, needs: str, above: str, below: str, unit: float = 1
) -> Role:
    follow = InProportion(lambda flow: (getattr(flow, above), getattr(flow, below)), unit)
    return Role(name, spellings, needs, follow, may_be_whole=False)


def _multiple(name: str, spellings: str, needs: str, amount: str, unit: float) -> Role:
    def fraction(flow: Amounts) -> tuple[torch.Tensor, torch.Tensor]:
        return getattr(flow, amount), torch.ones_like(flow.data)

    return Role(name, spellings, needs, InProportion(fraction, unit))


def _sizes(family: str, spellings: str, also_mean: str = "") -> Iterator[Role]:
    sizes, needs = Sizes(has_headers=family == "bytes"), f"packets {family}"
    yield Role(f"{family}_min", spellings.format("min"), needs, sizes.least)
    yield Role(f"{family}_max", spellings.format("max"), needs, sizes.most)
    yield Role(f"{family}_std", spellings.format("std"), needs, sizes.spread, may_be_whole=False)
    mean = spellings.format("(mean|avg)") + also_mean
    yield _proportional(f"{family}_mean", mean, needs, family, "packets")


def _gaps(gaps: Gaps, spellings: str) -> Iterator[Role]:
    needs = "packets seconds"
    yield Role(f"{gaps.family}_min", spellings.format("min"), needs, gaps.least)
    yield Role(f"{gaps.family}_max", spellings.format("max"), needs, gaps.most)
    yield Role(f"{gaps.family}_total", spellings.format("tot(al)?"), "seconds", gaps.total)
    yield Role(f"{gaps.family}_std", spellings.format("std"), needs, gaps.spread, False)
    yield Role(f"{gaps.family}_mean", spellings.format("(mean|avg)"), needs, gaps.mean, False)


_LENGTH = "(packetlength|pktlen)"
_BOTH = "packets data"
_CIC_GAPS = Gaps("flow_iat", 1e6, of_both_sides=True)
ROLES = (
    *_sizes("bytes", "(srcsize|sbytes){}", "|smean(sz)?"),
    *_sizes("data", f"(fwd{_LENGTH}|spayload){{}}", "|avgfwdsegmentsize|fwdseg(ment)?sizeavg"),
    Role("least", f"min{_LENGTH}|{_LENGTH}min", _BOTH, by.least_of_both),
    Role("most", f"max{_LENGTH}|{_LENGTH}max", _BOTH, by.most_of_both),
    Role("spread", f"{_LENGTH}std", _BOTH, by.spread_of_both, may_be_whole=False),
    Role("variance", f"{_LENGTH}var(iance)?", _BOTH, by.variance_of_both, may_be_whole=False),
    _proportional(
        "mean",
        f"{_LENGTH}mean|(average|avg)packetsize|pktsizeavg",
        _BOTH,
        "all_data",
        "all_packets",
    ),
    Role("first_sizes", r"size\d", "packets bytes", by.first_size),
    *_gaps(Gaps("gap", 1, of_both_sides=True), "gap{}"),
    *_gaps(Gaps("sent_gap", 1, of_both_sides=False), "sinterpacket{}"),
    *_gaps(_CIC_GAPS, "flowiat{}"),
    *_gaps(Gaps("fwd_iat", 1e6, of_both_sides=False), "fwdiat{}"),
    Role("idle", "idle(min|mean)", "seconds", _CIC_GAPS.first_idle, may_be_whole=False),
    Role("longest_idle", "idlemax", "seconds", _CIC_GAPS.longest_idle),
    _proportional("ipt", "avgipt", "packets seconds", "seconds", "packets", 1000),
    _proportional("data_rate", "flowbyte?ss", "data seconds", "all_data", "seconds"),
    _proportional("rate", "flow(packets|pkts)s", "packets seconds", "all_packets", "seconds"),
    _proportional("sent_rate", "fwd(packets|pkts)s", "packets seconds", "packets", "seconds"),
    _proportional("reply_rate", "bwd(packets|pkts)s", "replies seconds", "replies", "seconds"),
    _proportional("load", "sload", "bytes seconds", "bytes", "seconds", 8),
    _proportional("reply_load", "[rd]load", "reply_bytes seconds", "reply_bytes", "seconds", 8),
    Role("down_up", "downupratio", "packets replies", by.replies_per_packet),
    _multiple("headers", r"fwdheaderlen(gth)?\d?", "packets", "packets", 20),
    # Padding is taken to look like the data that is there, or else to be zeros.
    _multiple("entropy", "totalentropy", "data", "all_data", 0),
    Role("packets", "subflowfwd(packets|pkts)|totpkts", "packets", by.plus("packets")),
    Role("data", "subflowfwdbyte?s|totappbyte", "data", by.plus("data")),
    Role("bytes", "totbytes", "bytes", by.plus("bytes")),
    Role("with_data", "actdatapktfwd|fwdactdata(pkts|packets)", _BOTH, by.packets_with_data),
    Role("ack_packets", "ackpackets", "packets", by.acknowledgements),
    Role("syn_packets", "synpackets", "packets", by.openings),
    Role("ack_share", "sackrate", "packets", by.ack_share, may_be_whole=False),
    Role("flag_shares", "s(urg|fin|psh|syn|rst|fragment)rate", "packets", by.flag_share, False),
    Role("channel_packets", "channelpackets", "pace", by.plus_in_window("packets")),
    Role("pair_bytes", "pairbytes", "pace", by.plus_in_window("bytes")),
    Role("channel_flows", "channelflows", "pace", by.paced),
    Role("recent", "hostflows|pair(ports|failures)|portpeers|failedtargets", "pace", by.paced),
    Role("peer_flows", "peerflows", "pace", by.peer_flows),
    Role("kdd_recent", "(srv)?count", "pace kdd", by.paced),
    Role("beats", "steadybeats", "jitter", by.beats),
    Role("jitter", "gapjitter", "jitter", by.jitter, may_be_whole=False),
)
# These stay, and some rules read them.
READ_ONLY = {"reply_data_min": f"(bwd{_LENGTH}|rpayload)min"}


def roles_of(names: Sequence[str], amounts: Collection[str]) -> dict[int, tuple[Role, bool]]:
    """The role of each column that has one, and whether the table has all that it needs."""
    keys = [column_key(name) for name in names]
    had = {*amounts, "pace", "jitter", "kdd"}
    found = {}
    for place, key in enumerate(keys):
        role = next((role for role in ROLES if re.fullmatch(role.spellings, key)), None)
        if role and ("kdd" not in role.needs or "srvcount" in keys):
            found[place] = role, had.issuperset(role.needs.split())
    return found
