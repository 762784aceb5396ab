"""A port's health at a past time, from the rows of history on either side of it."""

from datetime import datetime

from msgspec.structs import replace

from detector.fabric.health import PortHealth


def health_until(then: PortHealth, after: PortHealth, until: datetime) -> PortHealth:
    """Errors are saved some minutes after they are counted, so the next row may hold some that came before."""
    saved_until = then.bursts[-1].end if then.bursts else None
    if not any(burst.start < until and (not saved_until or burst.end > saved_until) for burst in after.bursts):
        return then
    bursts = tuple(burst for burst in after.bursts if burst.start < until)
    since = after.errors_since if after.errors_since and after.errors_since <= bursts[-1].end else None
    return replace(then, bursts=bursts, errors_since=since, last_error_at=bursts[-1].end)
