"""The marks on the charts of a link's lanes: what was done to the link, and what changed around it."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from alerts.render.plant import describe_repair
from detector.model.campaigns import CoolingEvent
from detector.model.formatting import describe_fibers
from detector.model.links import Side
from detector.model.optics import Repair
from detector.model.stored import ComparedRetest


class MarkKind(StrEnum):
    REPAIR = "repair"
    SWAP = "swap"
    COOLING = "cooling"
    RETEST = "retest"


class SeriesMark(Struct, frozen=True, order=True):
    at: datetime
    kind: MarkKind
    text: str


def repair_mark(repair: Repair) -> SeriesMark:
    return SeriesMark(repair.at, MarkKind.REPAIR, describe_repair(repair))


def retest_mark(visit: Sequence[ComparedRetest]) -> SeriesMark:
    outcomes = ", ".join(sorted({each.outcome.replace("_", " ") for each in visit}))
    fibers = describe_fibers(each.fiber for each in visit)
    return SeriesMark(visit[0].at, MarkKind.RETEST, f"Re-test of {fibers}: {outcomes}")


def swap_mark(at: datetime, side: Side, old_serial: str | None = None, new_serial: str | None = None) -> SeriesMark:
    what = f"{old_serial} became {new_serial}" if new_serial else "was swapped, to judge by its lasers"
    return SeriesMark(at, MarkKind.SWAP, f"End {side}'s module {what}")


def cooling_mark(change: CoolingEvent) -> SeriesMark:
    text = f"{'Cooling change' if change.announced else 'Temperature step'} in {change.place}"
    if change.from_c is not None and change.to_c is not None:
        text += f", from {change.from_c:.3g} to {change.to_c:.3g} °C"
    return SeriesMark(change.at, MarkKind.COOLING, text)
