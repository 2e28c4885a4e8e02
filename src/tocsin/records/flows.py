"""The one schema of flows. `src` is the initiator; a null is a value that was not recorded."""

import polars as pl

from tocsin.records.batch import TIME

ICMP, TCP, UDP, ICMP6, SCTP = 1, 6, 17, 58, 132

# Whether the responder took part. A refusal is a reset or a firewall's reject before any data.
OUTCOME = pl.Enum(["answered", "refused", "unanswered"])
# How an answered TCP connection ended.
ENDING = pl.Enum(["closed", "src_reset", "dst_reset", "open"])

FIRST_PACKETS = 8

# `protocol` is the IANA number. ARP has none: it is null there, and `service` is "arp".
IDENTITY = pl.Schema(
    {
        "time": TIME,
        "src_ip": pl.String(),
        "src_port": pl.Int32(),
        "dst_ip": pl.String(),
        "dst_port": pl.Int32(),
        "protocol": pl.Int32(),
    }
)

# What flow logs record too, each some of it.
COMMON = pl.Schema(
    {
        "duration": pl.Float64(),  # seconds
        "src_packets": pl.Int64(),
        "dst_packets": pl.Int64(),
        "src_bytes": pl.Int64(),
        "dst_bytes": pl.Int64(),
        "src_payload_bytes": pl.Int64(),
        "dst_payload_bytes": pl.Int64(),
        "outcome": OUTCOME,
        "ending": ENDING,
        "service": pl.String(),  # lower case: dns, tls, http, ssh, arp, ...
        "icmp_type": pl.Int32(),
        "icmp_code": pl.Int32(),
    }
)

# What only packets can tell. Sizes are of IP packets, in bytes; gaps are in seconds.
PACKET_STATISTICS = pl.Schema(
    {
        f"{side}_size_{statistic}": pl.Float32()
        for side in ("src", "dst")
        for statistic in ("min", "max", "mean", "std")
    }
    | {f"gap_{statistic}": pl.Float32() for statistic in ("min", "max", "mean", "std")}
    | {f"{flag}_packets": pl.Int64() for flag in ("syn", "ack", "psh", "fin", "rst", "urg")}
    # Negative for a packet from the responder.
    | {f"size_{place}": pl.Int32() for place in range(1, FIRST_PACKETS + 1)}
)

# For the reader of a case and for rules. These never become features.
DETAILS = pl.Schema(
    {
        "server_name": pl.String(),  # the DNS query or the TLS server name
        "community_id": pl.String(),
        "src_mac": pl.String(),  # for ARP, the hardware address that claims `src_ip`
        "src_is_local": pl.Boolean(),  # by the sensor's own settings
        "dst_is_local": pl.Boolean(),
        "first_packet": pl.Int64(),  # its number in `source`, from 1 as in Wireshark
    }
)

SCHEMA = pl.Schema({**IDENTITY, **COMMON, **PACKET_STATISTICS, **DETAILS})

# The conventions for `src_bytes` and `dst_bytes`.
IP_BYTES = dict.fromkeys(("src_bytes", "dst_bytes"), "bytes of IP packets")
FRAME_BYTES = dict.fromkeys(("src_bytes", "dst_bytes"), "bytes of link-layer frames")
PAYLOAD_BYTES = dict.fromkeys(("src_bytes", "dst_bytes"), "bytes of payload")

# Converted files keep their layout's conventions in these columns, each for some fields.
CONVENTION_COLUMNS = {"byte_convention": tuple(IP_BYTES), "service_convention": ("service",)}
# Where they mix layouts, this one lists the fields that a row's own layout has no column for.
UNRECORDED_COLUMN = "unrecorded_fields"
