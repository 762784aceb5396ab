"""Numbers and names as the fabric's tools spell them."""

import math
import re
from datetime import UTC, datetime

from detector.model.bounds import MAX_NAME_CHARS
from detector.model.errors import InputError
from detector.model.samples import MAX_COUNT, MAX_PORT_NUMBER
from ingest.wire.messages import fit_text

_NOT_SUPPORTED = 2**64 - 1
_ABSENT = re.compile(r"(n/?a\b.*|nan|none|null|-+|)", re.IGNORECASE)
_ADAPTER = re.compile(r"(\S+)(?:\s+|\.)(mlx\d_\w+|hca-\d+|hfi1_\d+|qib\d+|ib[a-z]*\d\w*)", re.IGNORECASE)
_MANAGED_SWITCH = re.compile(r"MF0;([^:]+):.*")
_FACTORY_NAME = re.compile(r"mellanox technologies|^nvidia |^$", re.IGNORECASE)
_EPOCH_S = (1e8, 7e9)


def is_absent(value: object) -> bool:
    return bool(_ABSENT.fullmatch(str(value).strip()))


def parse_number(value: object) -> float | None:
    if is_absent(value):
        return None
    try:
        number = float(str(value).replace("−", "-"))
    except ValueError:
        raise InputError(f"{str(value)[:40]!r} is not a number") from None
    return None if math.isnan(number) else number


def parse_count(value: object) -> int | None:
    """None where the tool has no value, which some write as -1 or as 64 ones.

    >>> parse_count("4.294967295e+09"), parse_count("N/A (no PMA)"), parse_count("0x1f")
    (4294967295, None, 31)
    """
    text = str(value).strip()
    if len(text) < 19 and text.isdecimal():
        return int(text)
    try:
        count: float | None = int(text, 16 if text.startswith("0x") else 10)
    except ValueError:
        count = parse_number(text)
    if count is None or count == -1 or _NOT_SUPPORTED <= count <= _NOT_SUPPORTED + 1:
        return None
    if not 0 <= count < math.inf or count != int(count):
        raise InputError(f"{text[:40]!r} is not a count")
    return wrap_count(int(count))


def wrap_count(count: int) -> int:
    """Wraps a count at 2^63, which a 400G port's bits reach in 8 months. The wrap reads as one reset."""
    return count & MAX_COUNT


def parse_port_number(value: object) -> int:
    number = parse_count(value)
    if number is None or number > MAX_PORT_NUMBER:
        raise InputError(f"{str(value)[:40]!r} is not a port number")
    return number


def parse_epoch(value: object) -> datetime:
    """Parses Unix seconds, milliseconds, microseconds or nanoseconds. Only one of them gives a plausible date.

    >>> parse_epoch(1709652347161873).isoformat()
    '2024-03-05T15:25:47.161873+00:00'
    """
    stamp = parse_number(value) or 0.0
    for per_second in (1, 1e3, 1e6, 1e9):
        if _EPOCH_S[0] < stamp / per_second < _EPOCH_S[1]:
            return datetime.fromtimestamp(stamp / per_second, UTC)
    raise InputError(f"{str(value)[:40]!r} is not a timestamp")


def parse_guid(value: object) -> str | None:
    """
    >>> parse_guid("0002:C903:0000:0001") == parse_guid("0x2c90300000001") == "0002c90300000001"
    True
    """
    digits = re.sub(r"^0x|[:-]", "", str(value).strip().lower())
    return digits.zfill(16) if re.fullmatch(r"[0-9a-f]{1,16}", digits) and int(digits, 16) else None


def parse_serial(value: object) -> str | None:
    """The serial number, or None for a placeholder such as `<redacted>`, which would make modules look like one."""
    serial = clip(value)
    return None if is_absent(serial) or serial.startswith("<") else serial


def clip(value: object) -> str:
    return fit_text(str(value).strip()[:MAX_NAME_CHARS])


def split_description(description: str) -> tuple[str | None, str | None]:
    """A node description's device and adapter. One left as the factory set it names nothing.

    >>> split_description("gpu-041 HCA-3"), split_description("MF0;leaf-08:MQM9700/U1")
    (('gpu-041', 'HCA-3'), ('leaf-08', None))
    """
    text = clip(description).strip("'\"")
    if adapter := _ADAPTER.fullmatch(text):
        return adapter[1], adapter[2]
    if switch := _MANAGED_SWITCH.fullmatch(text):
        return switch[1], None
    return (None if _FACTORY_NAME.search(text) or is_absent(text) else text), None


def adapter_port(adapter: str, number: int) -> str:
    """A port's name as in NCCL_IB_HCA. Port 1, the only one of nearly every adapter, has the adapter's name."""
    return adapter if number == 1 else f"{adapter}:{number}"
