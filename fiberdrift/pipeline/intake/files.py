"""From files to the messages that stand for them, readable or not."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from fiberdrift.runtime.settings import Settings
from ingest.files.times import parse_time
from ingest.formats.base.reading import ParsedFile, ReadContext, Refusal
from ingest.formats.reader import as_unreadable
from ingest.wire.messages import Message


def read_context(settings: Settings, now: datetime, at: str | None = None, **stated: Any) -> ReadContext:
    """What the settings say, with a time as it was typed, and with the other fields that the sender has stated."""
    taken_at = parse_time(at, settings.zone, now) if at else None
    return ReadContext(now, settings.zone, at=taken_at, name_pattern=settings.commissioning.name_pattern, **stated)


def messages_of(result: ParsedFile | Refusal, now: datetime) -> Sequence[Message]:
    """A file that could not be read becomes a message too, so that it is kept and counted."""
    return result.messages if isinstance(result, ParsedFile) else [as_unreadable(result, now)]
