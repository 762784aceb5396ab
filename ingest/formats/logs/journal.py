"""The journal as `journalctl -o json` and its variants write it (systemd's JOURNAL_EXPORT_FORMATS.md)."""

import json
import re
from typing import Any

from detector.model.errors import InputError
from ingest.formats.base.reading import plain_text
from ingest.formats.base.values import parse_epoch

SIGN = '"__REALTIME_TIMESTAMP"'
# json-pretty, or an entry a line, which json-sse, json-seq and pdsh each put something before.
_ENTRY = re.compile(r'^(?:(\{\n(?:[ \t][^\n]*+\n)++\})|[^\n{"]{0,300}+(\{[^\n]*+))', re.MULTILINE)
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,252}")
_PROGRAM = re.compile(r"[A-Za-z][\w.-]{0,60}")


def as_syslog(text: str) -> str:
    """Rewrites each entry as `journalctl -o short-iso-precise --utc` would, and leaves all else as it is.

    >>> as_syslog('{"MESSAGE": "up", "_HOSTNAME": "gpu-041", "__REALTIME_TIMESTAMP": "1772420000000001"}')
    '2026-03-02T02:53:20.000001+00:00 gpu-041 journal: up'
    """
    return _ENTRY.sub(_rewrite, text) if SIGN in text else text


def _rewrite(found: re.Match[str]) -> str:
    try:
        entry = json.loads(found[1] or found[2])
        at = parse_epoch(_field(entry, "_SOURCE_REALTIME_TIMESTAMP") or _field(entry, "__REALTIME_TIMESTAMP"))
    except (ValueError, RecursionError, InputError):
        return found[0]
    host, program = _field(entry, "_HOSTNAME"), _field(entry, "SYSLOG_IDENTIFIER")
    origin = f"{host} " if _NAME.fullmatch(host) else ""
    origin += program if _PROGRAM.fullmatch(program) else "journal"
    return f"{at.isoformat()} {origin}: {_field(entry, 'MESSAGE')}"


def _field(entry: dict[str, Any], name: str) -> str:
    """A field as text. The journal has bytes if it is unprintable, null if too long, and a list if repeated."""
    value = entry.get(name)
    if isinstance(value, list) and value and not isinstance(value[0], int):
        value = value[0]
    if isinstance(value, list):
        value = plain_text(bytes(each for each in value if isinstance(each, int) and 0 < each < 256))
    # JSON can spell out what no text file gets past `plain_text`.
    return value.encode(errors="replace").decode().translate({0: None, 10: " "}) if isinstance(value, str) else ""
