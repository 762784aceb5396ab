"""In-service loss: the change in far Tx minus near Rx, since a module's own figures are good only to ±3 dB."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import median

from detector.fabric.case import Case
from detector.fabric.evidence import PortEvidence, last_swap
from detector.fabric.gauges import falls_db, is_dark
from detector.fabric.health import DARK_DBM, Gauge, Levels, PortHealth
from detector.links import Side

_SAME_ROUND = timedelta(seconds=60)
_LEAST_SIBLINGS = 3


@dataclass(frozen=True)
class Light:
    """What reaches one receiver. Lanes count from 1."""

    loss_db: dict[int, float]
    """The fall in Rx, less the fall in far Tx where that is known."""
    tx_fall_db: dict[int, float]
    far_is_known: bool
    """The far end has been read since Rx last moved."""
    sibling_gap_db: dict[int, float]
    """Only while the reference is provisional."""
    rx_since: datetime | None
    tx_since: datetime | None
    read_at: datetime | None


def light_into(case: Case, receiver: Side) -> Light:
    near = _newest(port for port in case.fabric.at(receiver) if port.health.rx)
    far = _newest(port for port in case.fabric.at(receiver.other) if port.health.tx)
    rx, tx = near.health.rx if near else None, far.health.tx if far else None
    rx_falls, tx_falls = _falls(near, lambda health: health.rx), _falls(far, lambda health: health.tx)
    # A far end that has just lost power was lit at its last reading, so darkness needs one from after it.
    slack = timedelta(0) if rx and is_dark(rx) else _SAME_ROUND
    far_is_known = bool(rx and tx_falls and far and far.light_at and far.light_at >= rx.moved_at - slack)
    if near and near.light_at and tx and near.light_at < tx.moved_at:
        # Rx has not been read since Tx rose, so the rise cannot be called a loss yet.
        tx_falls = {lane: max(fall, 0.0) for lane, fall in tx_falls.items()}
    swap = last_swap(case.fabric.ports, case.fabric.reference_at)
    return Light(
        loss_db={lane: round(fall - tx_falls.get(lane, 0.0), 2) for lane, fall in rx_falls.items()},
        tx_fall_db=tx_falls,
        far_is_known=far_is_known,
        sibling_gap_db=_sibling_gaps(rx.levels, tx.levels if tx else ()) if rx and swap else {},
        rx_since=_since(rx, case) if rx else None,
        tx_since=_since(tx, case) if tx else None,
        read_at=near.light_at if near else None,
    )


def reference_of(port: PortEvidence, pick: Callable[[PortHealth], Gauge | None]) -> Levels:
    gauge, anchored = pick(port.health), port.anchor and pick(port.anchor)
    if gauge and anchored and anchored.levels and anchored.reference_at == gauge.reference_at:
        return anchored.levels
    return gauge.reference if gauge else ()


def _falls(port: PortEvidence | None, pick: Callable[[PortHealth], Gauge | None]) -> dict[int, float]:
    gauge = port and pick(port.health)
    return falls_db(reference_of(port, pick), gauge.levels) if port and gauge else {}


def _since(gauge: Gauge, case: Case) -> datetime:
    reference_at = case.fabric.reference_at
    return (
        gauge.low_since if gauge.low_since and not (reference_at and gauge.low_since < reference_at) else gauge.moved_at
    )


def _newest(ports: Iterable[PortEvidence]) -> PortEvidence | None:
    return max(ports, key=lambda port: port.light_at or port.seen_at, default=None)


def _sibling_gaps(rx: Levels, tx: Levels) -> dict[int, float]:
    """A new module has no past, but its lanes run through the same connectors and should lose alike."""
    sent = tx if len(tx) >= len(rx) else (0.0,) * len(rx)
    losses = {
        lane: out - into
        for lane, (out, into) in enumerate(zip(sent, rx, strict=False), 1)
        if out is not None and into is not None and min(out, into) > DARK_DBM
    }
    if len(losses) < _LEAST_SIBLINGS:
        return {}
    return {
        lane: round(loss - median(losses[other] for other in losses if other != lane), 2)
        for lane, loss in losses.items()
    }
