"""A repair, what to do after it, and a re-test that is dated too early to prove it, in words."""

from collections.abc import Sequence
from datetime import tzinfo

from alerts.render.plant import describe_work
from detector.model.errors import Option, OptionWording, as_flag
from detector.model.formatting import describe_distance, describe_fibers, describe_time
from detector.model.stored import StoredRepair
from fiberdrift.services.repairs.record import NextStep
from fiberdrift.services.retests.backdated import Backdated

_TRACE = "Now `send` a trace of the new glass. It is held against the limits, and listed by `baseline offers`."


_WORDS = {
    NextStep.WATCH: "Its counters will show whether that helped.",
    NextStep.RETEST: "Findings stand until a re-test shows them gone: `send` one.",
    NextStep.TRACE: _TRACE,
    NextStep.TRACED_ALREADY: (
        "That explains the last traces, so it is dated just before them. `baseline offers` lists the new glass."
    ),
    NextStep.STILL_A_BREAK: (
        "The last trace shows a break, so it is taken to be of the old cord. If it is of the new one, "
        f"test again{{or_backdate}}.\n{_TRACE}"
    ),
}


def describe_next_step(step: NextStep, option_wording: OptionWording = as_flag) -> str:
    """What to do after a repair, for the command line and the API. The link's page words it for its own forms."""
    return _WORDS[step].format(or_backdate=option_wording(Option("at", clause=", or record this with an {} before it")))


def describe_recorded_repair(done: StoredRepair) -> str:
    places = " to ".join(map(describe_distance, dict.fromkeys(done.span_m or ())))
    return describe_work(done) + (f" ({places})" if places else "")


def describe_backdated(
    backdated: Sequence[Backdated], zone: tzinfo, option_wording: OptionWording = as_flag
) -> list[str]:
    """Warns of re-tests dated too early to count: one message for the clean ones, and one for those with a fault."""
    messages = []
    with_time = option_wording(Option("at", clause=" with {}"))
    for is_clean, wording in (
        (True, "The clean re-test of {} is dated {}, before the fault ({}), so it does not clear it."),
        (False, "The re-test of {} that shows a fault is dated {}, before a clean one ({}), so it does not count."),
    ):
        if group := [each for each in backdated if each.is_clean is is_clean]:
            last = max(group, key=lambda each: each.at)
            times = (describe_time(at, zone) for at in (last.at, last.overruled_at))
            said = wording.format(describe_fibers(each.fiber for each in group), *times)
            messages.append(f"{said} If that date is wrong, send the same file again{with_time}.")
    return messages
