"""Gathers ports into one message for each device and time."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import chain

from detector.model.errors import Option
from detector.model.power_units import surest_unit
from detector.model.samples import PowerUnit
from ingest.formats.base.reading import ReadContext
from ingest.formats.base.values import parse_guid
from ingest.formats.ports.common.draft import PortDraft
from ingest.wire.messages import Message, PortPoll

MAX_PORTS_A_MESSAGE = 256
"""With the longest names and the most lanes that are accepted, a message stays under 4 MiB."""
_ONE_SWEEP = timedelta(seconds=2)
"""UFM stamps each port of a switch apart, milliseconds from the next."""
_LONGEST_DELAY = timedelta(days=1)
"""A file with more of a port's past than this is history. A shorter one may be a feed that comes a day at a time."""


def name_lone_node(drafts: list[PortDraft], context: ReadContext) -> list[PortDraft]:
    """Where a file holds one device and knows it only by its GUID, the sender may say which it is."""
    devices = {draft.device for draft in drafts}
    if context.host and len(devices) == 1 and all(parse_guid(device) == device for device in devices):
        port = context.port if len({(draft.port, draft.guid) for draft in drafts}) == 1 else None
        for draft in drafts:
            draft.device, draft.port = context.host, port or draft.port
    return drafts


def build_polls(drafts: Iterable[PortDraft]) -> list[Message]:
    by_device = defaultdict(list)
    for draft in drafts:
        by_device[draft.device, draft.source].append(draft)
    # One file or page comes from one collector, whose unit of optical power is the same for every device.
    power_unit = surest_unit(draft.power_unit for ports in by_device.values() for draft in ports)
    polls: list[Message] = []
    for (device, source), ports in sorted(by_device.items()):
        sweeps = _sweeps(ports)
        is_history = len(sweeps) > 1 and _spans_history(sweeps)
        for sweep in sweeps:
            sweep.sort(key=lambda draft: (len(draft.port), draft.port))
            samples, at = tuple(draft.sample(power_unit) for draft in sweep), max(draft.at for draft in sweep)
            polls.append(PortPoll(device=device, source=source, at=at, ports=samples, backfill=is_history))
    return polls


def _spans_history(sweeps: list[list[PortDraft]]) -> bool:
    """Whether one port's readings span over a day. A live page may keep an old time for a port that has gone."""
    first_at: dict[tuple[str, str | None], datetime] = {}
    spans = (each.at - first_at.setdefault((each.port, each.guid), each.at) for each in chain(*sweeps))
    return max(spans) > _LONGEST_DELAY


def _sweeps(drafts: list[PortDraft]) -> list[list[PortDraft]]:
    sweeps: list[list[PortDraft]] = []
    seen: set[tuple[str, str | None]] = set()
    for draft in sorted(drafts, key=lambda draft: draft.at):
        key = (draft.port, draft.guid)
        if not sweeps or key in seen or len(seen) == MAX_PORTS_A_MESSAGE or draft.at - sweeps[-1][0].at > _ONE_SWEEP:
            sweeps.append([])
            seen.clear()
        sweeps[-1].append(draft)
        seen.add(key)
    return sweeps


def poll_notes(name: str, messages: list[Message], context: ReadContext) -> tuple[str, ...]:
    polls = [message for message in messages if isinstance(message, PortPoll)]
    unnamed = (
        f"{name}: names no port, so it matches a link only if {poll.device} has just one"
        + context.option_wording(Option("port"))
        for poll in polls
        if poll.device and not all(sample.port for sample in poll.ports)
    )
    uncounted = (
        f"{name}: {poll.device or 'the device'} has no 64-bit error counters: run perfquery without -x"
        for poll in polls
        if poll.source == "perfquery" and not all(sample.counters for sample in poll.ports)
    )
    is_unitless = any(sample.power_unit is PowerUnit.ASSUMED_MW for poll in polls for sample in poll.ports)
    unitless = f"{name}: its light levels state no unit and fit both mW and dBm: read as mW until the feed shows which"
    return (*unnamed, *uncounted, *[unitless] * is_unitless)
