"""`ibqueryerrors`. It lists only the ports that have errors, and of those only the counters that are above zero."""

import re

from detector.model.errors import InputError
from ingest.formats.base.reading import Document, ParsedFile, ReadContext
from ingest.formats.base.values import parse_guid
from ingest.formats.ports.common.counters import find_register
from ingest.formats.ports.common.draft import PortDraft, infiniband_port
from ingest.formats.ports.common.polls import build_polls

SOURCE = "ibqueryerrors"
SIGN = re.compile(r'^(?:Errors for (?:0x\w{1,16} )?"|## Summary: \d{1,9} nodes checked)', re.MULTILINE)
_NODE = re.compile(r'Errors for (?:0x\w{1,16} )?"(.*)"')
_PORT = re.compile(r"GUID (0x[0-9a-fA-F]{1,16}) port (\d{1,3}):(.*)")
_COUNT = re.compile(r"\[(\w{1,60}) == (\d{1,20})( \()?")
"""A counter's name and value. A 64-bit counter has a rounded copy after it, in brackets."""
_HIDDEN = re.compile(r"^(?:## Thresholds|## Suppressed|Suppressing):(.*)", re.MULTILINE)
_ALWAYS_CHECKED = (
    "SymbolErrorCounter",
    "LinkErrorRecoveryCounter",
    "LinkDownedCounter",
    "PortRcvErrors",
    "LocalLinkIntegrityErrors",
)


def read_ibqueryerrors(document: Document, context: ReadContext) -> ParsedFile:
    zeros = _zero_if_unlisted(document.text)
    drafts: dict[tuple[str, str], PortDraft] = {}
    description = ""
    for line in map(str.strip, document.text.split("\n")):
        if node := _NODE.match(line):
            description = node[1]
        # Port 0 is a switch's own management port, which has no cable.
        elif (port := _PORT.match(line)) and int(port[2]):
            draft = infiniband_port(SOURCE, description, parse_guid(port[1]), int(port[2]), context.time)
            if drafts.setdefault((port[1], port[2]), draft) is not draft:
                raise InputError(f"lists port {port[2]} of {port[1]} twice: save one file for each run")
            for name, count, rounded in (*_COUNT.findall(port[3]), *((name, "0", "") for name in zeros)):
                draft.count(name, count, wide=bool(rounded))
    notes = () if drafts else (f"{document.name}: lists no port with errors, so it shows nothing about any link",)
    return ParsedFile(document.name, SOURCE, build_polls(drafts.values()), notes)


def _zero_if_unlisted(text: str) -> list[str]:
    """The counters whose absence means zero: those that the closing lines neither suppress nor give a threshold."""
    lines = _HIDDEN.findall(text)
    hidden = {find_register(name) for line in lines for name in re.findall(r"\w+", line)}
    return [name for name in _ALWAYS_CHECKED if find_register(name) not in hidden] if len(lines) > 1 else []
