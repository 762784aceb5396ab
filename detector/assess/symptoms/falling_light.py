"""Light that falls on its way to one receiver, or a laser that is wearing out."""

from collections.abc import Iterator
from datetime import datetime

from detector.assess.evidence.context import LinkContext
from detector.assess.indication import Symptom
from detector.model.assessment import Condition
from detector.model.drift import Signal
from detector.model.links import Side
from detector.model.reasons.symptoms import BiasRise, FarTx, LaneUnderSiblings, RxPowerFall, SymptomReason, TxPowerFall


def find_falling_light(context: LinkContext, side: Side) -> Iterator[Symptom]:
    light, sender = context.light[side], side.other
    loss, fade, gaps, is_assumed = light.loss, light.fade, light.under_siblings, light.unit_is_assumed

    def symptom(lanes: tuple[int, ...], since: datetime, reason: SymptomReason) -> Symptom:
        return Symptom(Condition.FALLING_LIGHT, reason, since, light.read_at or since, side, lanes)

    if (lanes := fade.lanes) and (since := fade.since):
        tx = TxPowerFall(context.port(sender), lanes, since, fade.worst_db, is_assumed, fade.db_per_day)
        yield symptom(lanes, since, tx)
    if drifts := context.history.learned.drifting(sender, Signal.BIAS):
        worst, since = max(drifts, key=lambda each: each.change), min(each.since for each in drifts)
        lanes, usual = tuple(each.baseline.lane for each in drifts), worst.baseline.level
        bias_ma, usual_ma = round(10 ** (usual + worst.change), 2), round(10**usual, 2)
        yield symptom(lanes, since, BiasRise(context.port(sender), lanes, since, bias_ma, usual_ma))
    if (lanes := loss.lanes) and (since := loss.since):
        far_tx: FarTx = ("fell" if fade.lanes else "steady") if light.far_is_known else None
        rx = RxPowerFall(context.device(side), lanes, since, loss.worst_db, far_tx, is_assumed, loss.db_per_day)
        yield symptom(lanes, since, rx)
    elif (lanes := gaps.lanes) and (since := loss.since):
        yield symptom(lanes, since, LaneUnderSiblings(context.device(side), lanes, gaps.worst_db))
