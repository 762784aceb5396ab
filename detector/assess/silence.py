"""A healthy link whose feeds go silent. Silence is no symptom, so it adds a gap and changes nothing else.

A collector that stops does this to a whole site at once, and loading every link's evidence would take far longer.
"""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from detector.model.actions import Action, ActionKind
from detector.model.assessment import Assessment, Condition, State
from detector.model.fabric_evidence import LastPoll
from detector.model.links import End, Side
from detector.model.reasons.gaps import PortSilent


def after_silence(last: Assessment, ends: Mapping[Side, End], polls: Sequence[LastPoll]) -> Assessment | None:
    """What `assess` would now give, or None where that cannot be known without loading the link's evidence."""
    if last.state is not State.HEALTHY or last.reasons or last.look_again_at or last.awaits_samples:
        return None
    silent = sorted([each for each in polls if each.is_stale])
    live = {each.side for each in polls if not each.is_stale}
    # A live feed has to be judged afresh where it may have read the light, or now speaks for its end alone.
    if live and (last.light_loss_db is not None or any(each.side in live for each in silent)):
        return None
    if not (newest := list({each.side: each for each in silent}.values())):
        return None
    return replace(
        last,
        state=State.UNKNOWN,
        conditions=(*last.conditions, Condition.STALE_FEED),
        reasons=tuple([PortSilent(str(ends[each.side]), each.at, only_counters=False) for each in newest]),
        action=Action(ActionKind.CHECK_COLLECTOR, devices=(ends[newest[0].side].device,), source=newest[0].source),
        light_loss_db=None,
    )
