"""The time at the start of a log line, as NCCL, PyTorch, launchers, syslog, journalctl and dmesg write it."""

import re
from datetime import UTC, datetime, timedelta

from ingest.files.dates import MONTHS, parse_date
from ingest.formats.base.reading import ReadContext

_CLOCK = r"(?P<clock>\d\d:\d\d:\d\d)(?:[.,](?P<fraction>\d{1,9}))?"
_YEAR = r"(?P<year>(?:19[6-9]|2[01]\d)\d)"
ISO = re.compile(
    rf"(?<!\d){_YEAR}[-/](?P<month>\d\d)[-/](?P<day>\d\d)[T _]{_CLOCK}(?: ?(?P<zone>Z\b|UTC\b|[+-]\d\d:?\d\d(?!\d)))?"
)
SYSLOG = re.compile(rf"\b(?P<month>(?i:{'|'.join(MONTHS)})) {{1,2}}(?P<day>\d\d?) {_CLOCK}(?: {_YEAR}\b(?!:))?")
DMESG_MINUTE = re.compile(rf"\[(?P<month>(?i:{'|'.join(MONTHS)})) ?(?P<day>\d\d?) (?P<clock>\d\d:\d\d)\] ")
"""`dmesg -H` stamps the first line of each minute."""
_GLOG = re.compile(rf"\b[IWEF]{_YEAR}?(?P<month>\d\d?)(?P<day>\d\d) {_CLOCK}")
_EPOCH = re.compile(r"(?:^|\[)(1\d{9}\.\d{3,9})[\] ]")
_UPTIME = re.compile(r"\[ {0,8}(\d{1,9}\.\d{6})\]")
_CLOCK_SKEW = timedelta(days=1)
"""A date with no year is the latest one that is not further ahead than this."""


def stated_time(prefix: str, context: ReadContext) -> datetime | None:
    """The time in a line's prefix. A stamp with a zone wins over NCCL's own, which is in some container's zone."""
    stamps = [stamp for shape in (ISO, SYSLOG, _GLOG, DMESG_MINUTE) for stamp in shape.finditer(prefix)]
    for stamp in sorted(stamps, key=lambda stamp: not stamp.groupdict().get("zone")):
        if moment := _moment(stamp.groupdict(), context):
            return moment
    epoch = _EPOCH.search(prefix)
    return parse_date(epoch[1], UTC) if epoch else None


def uptime_s(prefix: str) -> float | None:
    found = _UPTIME.search(prefix)
    return float(found[1]) if found else None


def _moment(parts: dict[str, str], context: ReadContext) -> datetime | None:
    month = int(parts["month"]) if parts["month"].isdigit() else MONTHS.index(parts["month"].lower()) + 1
    zone = (parts.get("zone") or "").replace("UTC", "Z")
    clock = f"{parts['clock']}.{parts['fraction']}" if parts.get("fraction") else parts["clock"]
    rest = f"{month:02}-{int(parts['day']):02}T{clock}{zone}"
    # 29 February may lie four years back.
    for year in [int(parts["year"])] if parts.get("year") else range(context.time.year + 1, context.time.year - 5, -1):
        try:
            moment = parse_date(f"{year}-{rest}", context.zone).astimezone(UTC)
        except ValueError:
            continue
        if parts.get("year") or moment <= context.time + _CLOCK_SKEW:
            return moment
    return None
