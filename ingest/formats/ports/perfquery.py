"""`perfquery`, plain or with `-x`. It names a node only by its LID, which the subnet manager may change."""

import re
from pathlib import PurePath

from detector.model.errors import InputError
from ingest.formats.base.reading import Document, ReadContext
from ingest.formats.base.values import adapter_port, parse_guid
from ingest.formats.ports.common.counters import find_register
from ingest.formats.ports.common.draft import PortDraft
from ingest.formats.ports.common.transcript import Run, labelled_values, split_runs

SIGN = re.compile(r"# Port (extended )?counters: ([^\n]{1,100}?) port (\d{1,3})\b", re.IGNORECASE)
_GUID = re.compile(r"0x[0-9a-f]{12,16}(?![0-9a-f])", re.IGNORECASE)
_ALL_PORTS = 255
_CAPABILITIES_2 = re.compile(r"[^\n]{0,60}CapMask2: 0x([0-9a-f]{1,8})", re.IGNORECASE)
_HAS_EXTENDED_ERRORS = 0x2
"""IsAdditionalPortCountersExtendedSupported, in the performance agent's CapabilityMask2."""


def read_ports(document: Document, context: ReadContext) -> list[PortDraft]:
    drafts: dict[tuple[str, str], PortDraft] = {}
    nodes: dict[tuple[str, str | None], str] = {}
    has_counters = False
    for run in split_runs(document.text, "perfquery", SIGN):
        parts = SIGN.split(run.output)
        for extended, node, number, body in zip(parts[1::4], parts[2::4], parts[3::4], parts[4::4], strict=True):
            if int(number) == _ALL_PORTS:
                raise InputError("sums all of a switch's ports: run perfquery with -l, for a block a port")
            new = _identify(run, int(number), document.name, context)
            if nodes.setdefault((new.device, _adapter(run, context)), node) != node:
                raise InputError("holds the counters of several LIDs: save one file for each switch or adapter")
            draft = drafts.setdefault((new.device, new.port), new)
            values = {name: value.lstrip(".") for name, value in labelled_values(body) if find_register(name)}
            has_counters |= bool(values)
            if not (extended and _are_placeholders(body, values)):
                draft.read_counters(values, wide=bool(extended))
    if not has_counters:
        raise InputError("has no error counters: on this device, run perfquery without -x")
    if context.port and len({draft.number for draft in drafts.values()}) == 1:
        for draft in drafts.values():
            draft.port = context.port
    return list(drafts.values())


def _are_placeholders(body: str, values: dict[str, str]) -> bool:
    """Whether the 64-bit counters are the zeros that some versions print for a device that has none."""
    mask = _CAPABILITIES_2.match(body)
    return mask is not None and not int(mask[1], 16) & _HAS_EXTENDED_ERRORS and set(values.values()) <= {"0"}


def _is_local(run: Run) -> bool:
    """Whether perfquery asked its own host. With a LID or a GUID among its arguments, it asks another node."""
    return not re.search(r"(?:^|\s)\d", re.sub(r"(?:-P|--Port|-t|--timeout)[ =]\d+", "", run.arguments))


def _adapter(run: Run, context: ReadContext) -> str | None:
    return context.port or (run.option("-C", "--Ca") if _is_local(run) else None)


def _identify(run: Run, number: int, file_name: str, context: ReadContext) -> PortDraft:
    named = _GUID.search(run.arguments) or _GUID.search(PurePath(file_name).name)
    guid = parse_guid(named[0]) if named else None
    device = context.device(guid or (run.host if _is_local(run) else None))
    adapter = _adapter(run, context)
    port = adapter_port(adapter, number) if adapter else str(number)
    return PortDraft("perfquery", device, port, context.time, number, guid)
