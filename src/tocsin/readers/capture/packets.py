"""Turns frames into packets: the innermost IP packet of each, keyed by its flow."""

from tocsin.compiled import Array, Bytes, Record, entry_point, inlined, prefetch
from tocsin.readers.capture import fragments, headers, keys, links
from tocsin.readers.capture.fragments import Fragments
from tocsin.records import limits
from tocsin.records.flows import UDP

SKIP_REASONS = (
    "packets that are neither IP nor ARP",
    "packets with cut-off or malformed headers",
    "packets of an unsupported link type",
)
_NOT_IP, MALFORMED, _UNKNOWN_LINK, _READ = range(4)
_NOWHERE = -1
_LOOKAHEAD = 8
_HEADERS_BYTES = 63  # most packets are read no further


@entry_point
def read_packets(
    data: Bytes,
    frames: Array,
    source: int,
    packets_before: int,
    pieces: Fragments,
    packets: Array,
    skipped: Array,
) -> int:
    """Fills `packets` and returns how many. No frames at all releases the waiting fragments.

    `packets` must be `fragments.WAITING_ROOM` longer than `frames`. `skipped` is added to, in the
    order of `SKIP_REASONS`.
    """
    count, counts = 0, pieces.counts[0]
    if len(frames) == 0:
        count = fragments.release(pieces, packets, count, True)
    for index in range(len(frames)):
        ahead = frames[min(index + _LOOKAHEAD, len(frames) - 1)].start
        prefetch(data, ahead)
        prefetch(data, ahead + _HEADERS_BYTES)
        frame, packet = frames[index], packets[count]
        counts.packets += 1
        packet.time, packet.source, packet.number = frame.time, source, packets_before + index + 1
        verdict = _dissect(data[frame.start : frame.end], frame, pieces, packet)
        if verdict != _READ:
            skipped[verdict] += 1
        elif not packet.is_later_fragment or fragments.join_or_hold(pieces, packet):
            packet.payload_start += frame.start
            packet.payload_end += frame.start
            count += 1
        count = fragments.release(pieces, packets, count, False)
    for packet in packets[:count]:
        packet.side = keys.put_in_order(packet.key)
    return count


@inlined
def _dissect(data: Bytes, frame: Record, pieces: Fragments, packet: Record) -> int:
    """Each layer overwrites the last, so a tunnel that cannot be opened is a flow itself."""
    kind, at = links.after_link_header(data, frame.link)
    end = max(min(frame.wire_size, limits.PACKET_BYTES), len(data))
    outer_first, verdict = _NOWHERE, MALFORMED
    for _ in range(limits.TUNNEL_DEPTH + 1):
        kind, at = links.network_header(data, kind, at)
        if kind == links.IPV4:
            ip = headers.read_ipv4(data, at, end)
        elif kind == links.IPV6:
            ip = headers.read_ipv6(data, at, end)
        elif verdict == _READ or kind == links.ARP:
            is_arp = kind == links.ARP and headers.read_arp(data, at, packet)
            return _READ if is_arp else verdict
        else:
            is_unknown = kind == links.UNKNOWN_LINK
            return _NOT_IP if kind == links.OTHER else _UNKNOWN_LINK if is_unknown else MALFORMED
        # The rest of a packet in a fragmented tunnel is counted when its fragments come.
        end = ip.end if outer_first == _NOWHERE else min(ip.end, end)
        if ip.part == headers.MALFORMED or not headers.read_transport(data, ip, end, packet):
            break
        verdict = _READ
        if outer_first != _NOWHERE:
            fragments.assign(pieces.firsts[outer_first], packet, True)
        if ip.part != headers.WHOLE:
            headers.read_addresses(data, ip, pieces.datagram)
            pieces.datagram[keys.TAG] |= keys.IS_ONE_WAY | ip.fragment_id
            if ip.part == headers.LATER_FRAGMENT:
                break
            first = fragments.remember_first(pieces, packet.time)
            fragments.assign(pieces.firsts[first], packet, False)
            outer_first = first if outer_first == _NOWHERE else outer_first
        data = data[: packet.payload_end]
        if ip.protocol == UDP:
            kind, at = links.inside_udp_tunnel(data, keys.port(packet.key, 1), ip.body + 8)
        else:
            kind, at = links.inside_ip_tunnel(data, ip.protocol, ip.body)
        if kind == links.OTHER:
            break
    return verdict
