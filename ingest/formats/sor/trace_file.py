"""A SOR file as a message."""

import re
from pathlib import PurePath

from msgspec import UNSET

from detector.model.bounds import MAX_NAME_CHARS
from detector.model.errors import InputError
from ingest.formats.base.reading import Document, ReadContext
from ingest.formats.sor.blocks import is_sor
from ingest.formats.sor.names import name_to_match, parse_trace_name
from ingest.formats.sor.reader import read_sor
from ingest.wire.messages import Message, TraceMessage, fit_text

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def is_trace(document: Document) -> bool:
    """Whether it is a trace by content or by name. The name counts so that a damaged trace gets the right error."""
    return is_sor(document.data[:64]) or document.name.lower().endswith(".sor")


def read_trace_file(document: Document, context: ReadContext) -> list[Message]:
    trace = read_sor(document.data)
    file_name = fit_text(PurePath(document.name).name)
    named = parse_trace_name(document.name, context.name_pattern)
    if not named.link.strip() or len(named.link) > MAX_NAME_CHARS or _CONTROL.search(named.link):
        raise InputError(f"a trace's file name gives its link, in 1 to {MAX_NAME_CHARS} printable characters")
    message = TraceMessage(
        link=named.link,
        fiber=named.fiber,
        direction=named.direction,
        wavelength_nm=named.wavelength_nm or trace.wavelength_nm,
        file_name=file_name,
        data=document.data,
        sent_at=context.now,
        at=context.at,
        instrument_at=trace.acquired_at,
        launch_m=context.launch_m,
        temperature_c=context.temperature_c,
        name_to_match=name_to_match(fit_text(document.name), context.name_pattern) or UNSET,
    )
    return [message]
