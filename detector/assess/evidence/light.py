"""In-service loss: the change in far Tx minus near Rx, since a module's own figures are good only to ±3 dB."""

from collections.abc import Iterable, Mapping
from datetime import timedelta

from detector.assess.evidence import readings
from detector.assess.evidence.context import Fall, Light, LinkContext
from detector.assess.evidence.readings import Reading, beyond_scatter, is_whole, lanes_past, lit_lanes
from detector.model.drift import LIGHT_SIGNALS, Drift, LaneBaseline, Signal
from detector.model.links import Side
from detector.model.port_health import Levels
from detector.ports.gauges import LIGHT_STEPS, is_dark

WORTH_TELLING_DB = 0.5
"""The least loss of light that is compared with a trace, or reported after a repair."""
_SAME_ROUND = timedelta(seconds=60)
_LEAST_SIBLINGS = 3


NO_LIGHT_READ = Light()
"""The result for a receiver with no readings. It is shared, since most switches report no light."""


def light_into(context: LinkContext, receiver: Side) -> Light:
    fabric, learned, settings, sender = context.fabric, context.history.learned, context.settings, receiver.other
    rx, tx = readings.newest(fabric.ports, receiver, "rx"), readings.newest(fabric.ports, sender, "tx")
    if not (rx or tx or learned.drifts):
        return NO_LIGHT_READ
    rx_usual = learned.by_lane(receiver, rx.port.source, *LIGHT_SIGNALS) if rx else {}
    tx_usual = learned.by_lane(sender, tx.port.source, Signal.TX) if tx else {}

    loss_db, fade_db = _losses(rx, tx, *_baselines_dbm(context, rx, tx, rx_usual, tx_usual))
    fade_db = beyond_scatter(fade_db, tx_usual, settings.tx_fall_db)
    fade = _fall(context, tx, fade_db, tx_usual, learned.drifting(sender, Signal.TX), settings.tx_fall_db)
    loss_db = beyond_scatter(loss_db, rx_usual, settings.light_loss_db)
    loss_db, across_repair_db = _across_repairs(context, rx, tx, loss_db)
    # Rx alone also falls when the far laser does.
    drifts = learned.drifting(receiver, *LIGHT_SIGNALS)
    drifts = [each for each in drifts if each.baseline.signal is Signal.LOSS or each.baseline.lane not in fade.lanes]
    loss = _fall(context, rx, loss_db, rx_usual, drifts, settings.light_loss_db)

    is_assumed = bool((rx and rx.unit_is_assumed) or (tx and tx.unit_is_assumed))
    step_db = readings.PAST_ONE_STEP_DB if rx and is_whole(rx.gauge.levels) else LIGHT_STEPS.large_db
    return Light(
        loss,
        fade,
        under_siblings=_under_siblings(context, rx, tx) if rx and context.swapped_port and not is_assumed else Fall(),
        far_is_known=bool(rx and tx and fade_db and _is_read_after(tx, rx))
        or any(each.baseline.signal is Signal.LOSS for each in loss.drifts),
        read_at=rx.port.light_at if rx else None,
        unit_is_assumed=is_assumed,
        across_repair_db=across_repair_db,
        blind_db=max([step_db, *(each.limit for each in rx_usual.values())]),
    )


def _baselines_dbm(
    context: LinkContext,
    rx: Reading | None,
    tx: Reading | None,
    rx_usual: Mapping[int, LaneBaseline],
    tx_usual: Mapping[int, LaneBaseline],
) -> tuple[Levels, Levels]:
    tx_dbm = {lane: -each.level for lane, each in tx_usual.items()}
    rx_dbm = {
        lane: sent - each.level
        for lane, each in rx_usual.items()
        if (sent := 0.0 if each.signal is Signal.RX else tx_dbm.get(lane)) is not None
    }
    is_same_module = not context.history.learned.has_unnamed_swap
    first_rx, first_tx = (each.first_levels if each and is_same_module else () for each in (rx, tx))
    return readings.baseline_levels(rx_dbm, first_rx), readings.baseline_levels(tx_dbm, first_tx)


def _losses(
    rx: Reading | None, tx: Reading | None, rx_before: Levels, tx_before: Levels
) -> tuple[dict[int, float], dict[int, float]]:
    """By lane, the light lost on the way and the fall in the far end's Tx."""
    rx_falls, tx_falls = rx.falls_db(rx_before) if rx else {}, tx.falls_db(tx_before) if tx else {}
    if rx and tx and rx.port.light_at and rx.port.light_at < tx.gauge.moved_at:
        # Rx has not been read since Tx rose, so the rise cannot be called a loss yet.
        tx_falls = {lane: max(fall, 0.0) for lane, fall in tx_falls.items()}
    return {lane: round(fall - tx_falls.get(lane, 0.0), 2) for lane, fall in rx_falls.items()}, tx_falls


def _across_repairs(
    context: LinkContext, rx: Reading | None, tx: Reading | None, loss_db: dict[int, float]
) -> tuple[dict[int, float], dict[int, tuple[float, float]]]:
    """Returns the loss by lane, and the loss just before and just after the last repair.

    The loss, counted from any repair that left the light clearly above its reference, and that across the last.
    """
    across_db: dict[int, tuple[float, float]] = {}
    for at in sorted({each.at for each in context.history.repairs}):
        starts = (context.fabric.reference_at, *(port.health.swapped_at for port in context.fabric.ports))
        if any(start and start >= at for start in starts):
            continue
        levels = (each.around_repair(context.history.repairs, at) if each else ((), ()) for each in (rx, tx))
        since_before_db, since_after_db = (_losses(rx, tx, *then)[0] for then in zip(*levels, strict=True))
        for since_db in (since_before_db, since_after_db):
            loss_db = loss_db | {
                lane: db for lane, db in since_db.items() if db - loss_db.get(lane, db) >= LIGHT_STEPS.low_db
            }
        across_db = {
            lane: (db - since_before_db[lane], db - max(since_after_db.get(lane, 0.0), 0.0))
            for lane, db in loss_db.items()
            if lane in since_before_db
        }
    return loss_db, across_db


def _fall(
    context: LinkContext,
    reading: Reading | None,
    falls_db: dict[int, float],
    usual: Mapping[int, LaneBaseline],
    drifts: Iterable[Drift],
    limit_db: float,
) -> Fall:
    """Joins what the gauge shows now with what its history shows."""
    since, doubted = None, set[int]()
    if reading:
        gauge, port, reference_at = reading.gauge, reading.port, context.fabric.reference_at
        is_accepted = gauge.low_since and reference_at and gauge.low_since < reference_at
        since = (not is_accepted and gauge.low_since) or gauge.moved_at
        if usual and port.health.up is not False and readings.is_single_reading(gauge, port.light_at):
            doubted = usual.keys() & set(lanes_past(falls_db, limit_db))
    falls_db = falls_db | {lane: round(usual[lane].change, 2) for lane in doubted}
    lanes, lasting = set(lanes_past(falls_db, limit_db)), []
    for drift in drifts:
        lane = drift.baseline.lane
        # The series take hours to show that a gauge has jumped back.
        if falls_db.get(lane, drift.change) > min(drift.change - LIGHT_STEPS.large_db, limit_db / 2):
            lanes.add(lane)
            lasting.append(drift)
            # A day's readings size a fall better than the last one does, unless it has since fallen much further.
            if falls_db.get(lane, 0.0) < drift.change + LIGHT_STEPS.low_db:
                falls_db[lane] = round(drift.change, 2)
    since = min(each.since for each in lasting) if lasting else since
    return Fall(falls_db, tuple(sorted(lanes)), since, tuple(lasting), bool(doubted))


def _is_read_after(tx: Reading, rx: Reading) -> bool:
    """Whether far Tx was read since Rx moved. A dark Rx gets no slack, as the far end may have just lost power."""
    slack = timedelta(0) if is_dark(rx.gauge) else _SAME_ROUND
    return tx.port.light_at is not None and tx.port.light_at >= rx.gauge.moved_at - slack


def _under_siblings(context: LinkContext, rx: Reading, tx: Reading | None) -> Fall:
    """How much more each lane loses than the others. They run through the same connectors, so should lose alike."""
    received = lit_lanes(rx.gauge.levels)
    has_each_lane = tx and len(tx.gauge.levels) >= len(rx.gauge.levels)
    sent = lit_lanes(tx.gauge.levels) if tx and has_each_lane else dict.fromkeys(received, 0.0)
    gains_db = {lane: dbm - sent[lane] for lane, dbm in received.items() if lane in sent}
    gaps_db = readings.sibling_gaps_db(gains_db, 2) if len(gains_db) >= _LEAST_SIBLINGS else {}
    if is_whole(rx.gauge.levels):
        # Rx and Tx may each be a step apart on lanes that lose alike.
        gaps_db = {lane: gap if gap > 2 else 0.0 for lane, gap in gaps_db.items()}
    return Fall(gaps_db, lanes_past(gaps_db, context.settings.sibling_gap_db))
