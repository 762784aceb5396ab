"""What every reader is given, and what it gives back."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import cached_property
from pathlib import Path

from detector.model.bounds import MAX_NAME_CHARS
from detector.model.errors import InputError, Option, OptionWording, as_flag
from detector.model.links import Link
from ingest.files.sheets.cells import SheetOptions
from ingest.wire.messages import COLDEST_C, HOTTEST_C, MAX_LAUNCH_M, Message

_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]{0,32}[ -/]?[@-~]|\][^\x07\x1b\n]{0,256}\x07|\(B)")
_HEAD_BYTES = 256 * 1024
_HOST_AND_PORT = re.compile(r"([^:]+):([^:].*)")


@dataclass(frozen=True)
class ReadContext:
    """What the sender knows and a file may not say."""

    now: datetime
    zone: tzinfo
    """The zone of times that state none."""
    host: str | None = None
    """A host or a switch. `gpu-041:mlx5_2` gives the port as well."""
    at: datetime | None = None
    port: str | None = None
    launch_m: float | None = None
    temperature_c: float | None = None
    name_pattern: str | None = None
    preview: bool = False
    """The result is only shown, so it need not say which device it is from."""
    expects_logs: bool = False
    """A file that is empty or of no known format is taken for a job's log, which may have no telling line."""
    date_order: str | None = None
    decimal: str | None = None
    limits_dir: Path | None = None
    option_wording: OptionWording = as_flag
    """How notes and refusals name the option that would settle them, for this sender."""

    def __post_init__(self) -> None:
        if any(len(name) > MAX_NAME_CHARS or not name.isprintable() for name in (self.host, self.port) if name):
            raise InputError(f"a host's or port's name has at most {MAX_NAME_CHARS} characters, all printable")
        if not 0 <= (self.launch_m or 0) <= MAX_LAUNCH_M:
            raise InputError(f"a launch cord is from 0 to {MAX_LAUNCH_M:,} m long")
        if not COLDEST_C <= (self.temperature_c or 0) <= HOTTEST_C:
            raise InputError(f"a temperature must be from {COLDEST_C} to {HOTTEST_C} °C")
        if not self.port and "::" not in (self.host or "") and (both := _HOST_AND_PORT.fullmatch(self.host or "")):
            object.__setattr__(self, "host", both[1])
            object.__setattr__(self, "port", both[2])

    @property
    def time(self) -> datetime:
        """The time of readings that carry none of their own."""
        return self.at or self.now

    @property
    def sheet_options(self) -> SheetOptions:
        return SheetOptions(self.zone, self.date_order, self.decimal)

    def device(self, hint: str | None = None) -> str:
        """The device for a file that names none: the sender's, or else `hint`, which may come from a shell prompt."""
        name = self.host or hint
        if not name and not self.preview:
            raise InputError("does not say which host or switch it is from", Option("host"))
        return name or ""


@dataclass(frozen=True)
class Document:
    name: str
    data: bytes

    @cached_property
    def text(self) -> str:
        return plain_text(self.data)

    @cached_property
    def head(self) -> str:
        """Enough of the text to tell its format."""
        return plain_text(self.data[:_HEAD_BYTES])


@dataclass(frozen=True)
class ParsedFile:
    name: str
    format: str
    messages: Sequence[Message]
    notes: tuple[str, ...] = ()
    """What the user should know about a file that was read all the same."""
    hosts: tuple[str, ...] = ()
    """In a preview of a job's log, every host that it names."""
    links: tuple[Link, ...] = ()
    """The links, in a preview of a cable map."""


def plain_text(data: bytes) -> str:
    r"""UTF-8 or UTF-16, with one kind of line end and no colours.

    >>> plain_text("State : \x1b[32mActive\x1b[0m\r\n".encode("utf-16"))
    'State : Active\n'
    """
    text = data.decode(json.detect_encoding(data), "replace")
    return _TERMINAL_CODE.sub("", text).replace("\r\n", "\n").replace("\r", "\n").replace("\0", "").replace("\xa0", " ")
