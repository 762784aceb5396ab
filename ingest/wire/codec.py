"""Messages as bytes: one JSON object with a `type` and a `version`, so that any program can write one."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

import msgspec

from detector.model.errors import InputError
from ingest.wire.messages import (
    PACKED_VERSION,
    VERSION,
    YEARS,
    CoolingChange,
    LogEvents,
    LossReadings,
    Message,
    PackedPoll,
    PortPoll,
    SourceReport,
    Temperature,
    TraceMessage,
    Unreadable,
    Versioned,
)

MAX_MESSAGE_BYTES = 12 * 1024 * 1024
"""Room for the largest trace in base64."""
MAX_RECORD_BYTES = MAX_MESSAGE_BYTES + 64 * 1024
"""A message with its key and Kafka's framing."""

_encoder = msgspec.json.Encoder()
_decoder: msgspec.json.Decoder[Message] = msgspec.json.Decoder(Message)
_version_decoder = msgspec.json.Decoder(Versioned)


class MalformedMessage(InputError):
    pass


class NewerMessage(InputError):
    def __init__(self, version: int) -> None:
        super().__init__(
            f"a version {version} message, and this fiberdrift reads up to {VERSION}: upgrade, then replay"
        )


class Address(NamedTuple):
    topic: str
    key: str
    """Messages with one key stay in order, on one worker."""


def encode(message: Message) -> bytes:
    return _encoder.encode(message)


def packed(poll: PortPoll) -> PackedPoll:
    # numpy takes a tenth of a second to import, which commands that send no poll should not pay.
    from detector.model.columns import pack, to_columns

    columns = pack(to_columns(poll.ports))
    return PackedPoll(device=poll.device, source=poll.source, at=poll.at, columns=columns, backfill=poll.backfill)


def decode(payload: bytes) -> Message:
    if len(payload) > MAX_MESSAGE_BYTES:
        raise MalformedMessage(f"a message of {len(payload):,} bytes is over the limit of {MAX_MESSAGE_BYTES:,}")
    try:
        try:
            message = _decoder.decode(payload)
        except msgspec.ValidationError:
            _check_version(_version_decoder.decode(payload))
            raise
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise MalformedMessage(f"not a fiberdrift message: {error}") from error
    _check_version(message)
    _check_values(message, payload)
    return message


def type_name(message: Message) -> str:
    return "poll" if isinstance(message, PackedPoll) else str(message.__struct_config__.tag)


def address(message: Message) -> Address:
    """A message's topic and key. Traces have a topic to themselves, so that a burst of them delays nothing else."""
    match message:
        case TraceMessage():
            return Address("traces", message.link.casefold())
        case Unreadable():
            return Address("traces", message.file_name)
        case PortPoll() | PackedPoll():
            return Address("counters", message.device)
        case LossReadings():
            return Address("events", message.link.casefold())
        case LogEvents():
            return Address("events", next((event.host for event in message.events if event.host), "log"))
        case CoolingChange() | Temperature():
            return Address("events", message.rack or message.zone or "cooling")
        case SourceReport():
            return Address("events", message.collector)


def _check_values(message: Message, payload: bytes) -> None:
    """The limits that the types cannot state. PostgreSQL takes no NUL in text, and JSON has one spelling for it."""
    if b"\\" in payload and rb"\u0000" in payload.replace(rb"\\", b""):
        raise MalformedMessage("a message's text may not hold a NUL character")
    for time in _times(message):
        if time and time.year not in YEARS:
            raise MalformedMessage(f"the time {time.isoformat()} is outside the years {YEARS[0]} to {YEARS[-1]}")


def _times(message: Message) -> Iterable[datetime | None]:
    match message:
        case TraceMessage():
            return message.sent_at, message.at, message.instrument_at
        case Unreadable():
            return (message.sent_at,)
        case LogEvents():
            return (event.at for event in message.events)
        case LossReadings():
            return (reading.at for reading in message.readings)
        case _:
            return (message.at,)


def _check_version(message: Versioned) -> None:
    if message.version > (PACKED_VERSION if isinstance(message, PackedPoll) else VERSION):
        raise NewerMessage(message.version)
