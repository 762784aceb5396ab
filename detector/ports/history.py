"""What rows of a port's history say: its health at a past time, and the reading that it is compared with."""

from datetime import datetime

from msgspec.structs import replace

from detector.model.port_health import Gauge, Moment, PortHealth
from detector.ports.gauges import is_dark


def needs_anchor(health: PortHealth, moment: datetime) -> bool:
    """Whether a reference predates this end of burn-in or swap, so that a row of history from then must replace it."""
    return any(gauge and gauge.reference_at < moment for gauge in (health.rx, health.tx, health.lane_quality))


def choose_anchor(rows: list[Moment], moment: datetime, is_swap: bool) -> Moment | None:
    """The row to use as the reference: the first with light, starting at the one that was in force at that moment."""
    if is_swap:
        # The far module's light shows here only at this port's next reading, which may come much later.
        rows = [row for row in rows if _first_read_after(row[1].rx, moment)][:1] + rows
    return next((row for row in rows if row[1].up is not False and not (row[1].rx and is_dark(row[1].rx))), None)


def _first_read_after(gauge: Gauge | None, moment: datetime) -> bool:
    return bool(gauge and gauge.read_before and gauge.read_before < moment < gauge.moved_at)


def health_until(then: PortHealth, after: PortHealth, until: datetime, is_only_source: bool) -> PortHealth:
    """The health `then`, with the errors up to `until` that were saved minutes later, in the row `after`.

    Errors that were counted after that time, in an interval that holds it, count only where no other source can tell.
    """
    bursts = tuple(each for each in after.bursts if (each.start < until if is_only_source else each.end <= until))
    if not bursts or (then.bursts and bursts[-1].end <= then.bursts[-1].end):
        return then
    since = after.errors_since if after.errors_since and after.errors_since <= bursts[-1].end else None
    return replace(then, bursts=bursts, errors_since=since, last_error_at=bursts[-1].end)
