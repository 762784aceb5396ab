"""What a comparison or an event table says beside its figures, in words."""

from alerts.render.limit_checks import describe_check, describe_grade
from detector.model.events import EventTable
from detector.model.findings import Comparison
from detector.model.formatting import describe_distance
from detector.model.limit_checks import LimitCheck
from detector.model.remarks import MOST_PEAKS, About, Remark, Unusable

_MOST_LISTED = 4
_ENDS = "first", "last"
_CHECK_THE_FIBER = (
    "Check the port, the strand and the file's name. If the link was re-cabled, record that and accept a new baseline."
)
_CORD_LOSS = "cord has lost {:.2f} dB at {:,.1f} m. That is outside the link."
_DARK = (
    "No backscatter shows past the last connector, {}. It may be blocking the light: "
    "inspect and clean it, and test again with a sound receive cord."
)
_OTHER_END = "The re-test was shot from the other end. Its findings are placed from the baseline's end."
_TOO_NOISY = "The traces are too noisy to show a loss under {:.2f} dB. Average longer, or use a longer pulse"
_UNUSABLE = {
    Unusable.EMPTY: ("holds no measurement", "Let the acquisition finish, and save it again."),
    Unusable.NO_FIBER: (
        "shows no fiber past the front panel",
        "Check that the cord is plugged into the instrument, and test again; average longer if it was.",
    ),
    Unusable.TOO_MANY_PEAKS: (
        f"has more than the limit of {MOST_PEAKS:,} reflections",
        "Check that no transmitter is lighting the fiber, and test again.",
    ),
}
_SENTENCES = {
    About.OTHER_WAVELENGTH: "The baseline is at {0:.0f} nm and the re-test at {1:.0f} nm. Re-test at {0:.0f} nm.",
    About.NO_LINK_IN_BASELINE: (
        "The baseline shows no link past its launch cord. Check that cord's length; if the link is very short, take "
        "a new baseline with a shorter pulse."
    ),
    About.ENDS_IN_LAUNCH_CORD: (
        "The re-test ends inside the launch cord. Check the cord and its declared length, and test again."
    ),
    About.ENDS_AT_FIRST_CONNECTOR: (
        "The re-test ends where the link begins. Check that the launch cord is plugged into the link, and test "
        "again; if it was, the fiber is broken at its first connector."
    ),
    About.LINK_END_UNKNOWN: (
        "The fiber ends at {:,.1f} m and did at {:,.1f} m, but the connectors are too faint to tell the link from "
        "the test cords. Give the link's length and the launch cord's, or re-test with the baseline's cords."
    ),
    About.SAME_FALL: (
        "Both traces fall by about {:.0f} dB at {:,.1f} m, and only one is clean enough to show anything beyond. Re-"
        "test with the baseline's pulse, and average at least as long."
    ),
    About.RETEST_FADES: (
        "The re-test sinks into noise at {:,.0f} m of {:,.0f} m. Average longer, or use a longer pulse."
    ),
    About.RETEST_CUT_OFF: "The re-test stops at {:,.0f} m of {:,.0f} m. Re-test with a range of at least {:,.0f} m.",
    About.ENDS_IN_RECEIVE_CORD: (
        "The re-test ends abruptly at {:,.1f} m, in what looks like the receive cord. Test again with a sound cord; "
        "if there is none, give the link's length, to report the break."
    ),
    About.MAY_END_IN_A_BREAK: "The re-test ends at {:,.1f} m, where a break may be. Test again with a receive cord.",
    About.WITHIN_DEAD_ZONES: (
        "The link lies within the dead zones of this pulse. Re-test with a shorter pulse and a launch cord."
    ),
    About.TOO_NOISY: f"{_TOO_NOISY}.",
    About.BASELINE_TOO_NOISY: f"{_TOO_NOISY}, for a new baseline: it is the noisier of the two.",
    About.DARK_BUT_REFLECTS: _DARK.format("though something behind it still reflects"),
    About.DARK_WITH_RECEIVE_CORD: _DARK.format("though a receive cord was plugged in"),
    About.DARK_AS_WHEN_MATED: _DARK.format("though it reflects as it did when mated"),
    About.DARK_AND_NO_OPEN_END: _DARK.format("though it does not reflect as an open end does"),
    About.DARK_OR_NO_CORD: _DARK.format("and nothing shows that the receive cord was left off"),
    About.IS_THE_BASELINE: "This trace became the baseline, so it is no re-test of it.",
    About.SHOWS_NO_FIBER: "It shows no fiber.",
    About.SHOWS_NO_END: "The re-test shows no end.",
    About.RUNS_ON: f"The fiber runs on past {{:,.1f}} m, where the baseline's link ends. {_CHECK_THE_FIBER}",
    About.FROM_OTHER_END: (
        f"{_OTHER_END} A connector reads differently from its two sides, so a change of a few tenths of a dB there "
        "may not show."
    ),
    About.WITH_OPPOSITE_BASELINE: f"{_OTHER_END} It was compared with the baseline from that end.",
    About.TRUNK_ONLY: "Only the trunk was compared: its baseline was taken before the patch cords were there.",
    About.NO_LAUNCH_CORD: "Without a launch cord in both tests, the loss of the first connector cannot be compared.",
    About.LONGER_LAUNCH_CORD: "The re-test's launch cord is {:,.1f} m longer.",
    About.SHORTER_LAUNCH_CORD: "The re-test's launch cord is {:,.1f} m shorter.",
    About.BASELINE_STOPS_SHORT: "The baseline shows the fiber only as far as {:,.0f} m.",
    About.OTHER_RECEIVE_CORD: "The re-test's receive cord is {:,.1f} m long, and the baseline's {:,.1f} m.",
    About.NO_RECEIVE_CORD: (
        "The re-test has no receive cord, so the loss of the last connector cannot be compared. If one was plugged "
        "in, that connector passes no light."
    ),
    About.LAUNCH_CORD_LOSS: f"The launch {_CORD_LOSS}",
    About.RECEIVE_CORD_LOSS: f"The receive {_CORD_LOSS}",
    About.LAST_SECTION_LOSS: f"The receive {_CORD_LOSS} If no receive cord was used, give the link's length.",
    About.ENDS_BEFORE_THE_LINK: "The trace ends before the link begins.",
    About.LAUNCH_CORD_UNDECLARED: "No launch cord is declared, so the loss of the first connector is not measured.",
    About.TAKEN_AS_RECEIVE_CORD: "The last {:,.1f} m is taken as a receive cord.",
    About.TRACE_CUT_OFF: "The trace stops before the fiber ends. Use a longer range.",
    About.TRACE_FADES: "The trace sinks into noise before the fiber ends. Average longer, or use a longer pulse.",
}


def describe_remark(remark: Remark | str) -> str:
    """Returns the remark's sentence. A string is a sentence that version 1 stored, and is returned as it is."""
    match remark:
        case str():
            return remark
        case Remark(from_other_end=True):
            sentence = describe_remark(Remark(remark.about, remark.facts))
            return f"Seen from the other end, {sentence[0].lower()}{sentence[1:]}"
        case Remark(About.BASELINE_UNUSABLE, [Unusable() as why]):
            return f"The baseline {_UNUSABLE[why][0]}. Take a new baseline."
        case Remark(About.RETEST_UNUSABLE, [Unusable() as why]):
            return "The re-test {}. {}".format(*_UNUSABLE[why])
        case Remark(About.TRACE_UNUSABLE, [Unusable() as why]):
            return f"The trace {_UNUSABLE[why][0]}."
        case Remark(About.FAILED_CHECK, [LimitCheck() as check]):
            return describe_check(check)
        case Remark(About.OTHER_CONNECTORS, [tuple(gone_m), tuple(new_m)]):
            changes = [f"no connector at {_listed(gone_m)}"] if gone_m else []
            changes += [f"a connector at {_listed(new_m)} that the baseline lacks"] if new_m else []
            return f"The re-test shows another layout: {', and '.join(changes)}. {_CHECK_THE_FIBER}"
        case Remark(About.OTHER_STEPS, [tuple(at_m)]):
            return f"The re-test has another length, and steps have come or gone at {_listed(at_m)}. {_CHECK_THE_FIBER}"
        case Remark(About.MAY_BE_THE_CORD, [end, loss_db]):
            return (
                f"The {_ENDS[bool(end)]} connector reads {loss_db:.2f} dB more, which another test cord alone can "
                "cause. To be sure, re-test with the baseline's cords."
            )
        case Remark(About.PUT_DOWN_TO_THE_CORD, [end, loss_db]):
            return (
                f"Other traces with these test cords read {loss_db:.2f} dB more at the {_ENDS[bool(end)]} connector "
                "too, so that much is put down to the cord."
            )
        case Remark(About.DIMMED, [float(at_m)]):
            ends = f"The fiber seems to end at {describe_distance(at_m)}"
            return f"{ends}, but light comes back from beyond: a loss of 3 dB or more is there."
    return _SENTENCES[remark.about].format(*remark.facts)


def _listed(distances_m: tuple[float, ...]) -> str:
    shown = ", ".join(f"{distance_m:,.1f}" for distance_m in distances_m[:_MOST_LISTED])
    return f"{shown} m{' and more' if len(distances_m) > _MOST_LISTED else ''}"


def describe_doubt(comparison: Comparison) -> str | None:
    """Why the verdict is `inconclusive` or `wrong_fiber`, and what to do."""
    return describe_remark(comparison.why) if comparison.why else None


def describe_notes(record: Comparison | EventTable) -> tuple[str, ...]:
    # A record that has its words already, as version 1 stored them, keeps them.
    if record.notes:
        return record.notes
    notes = tuple(map(describe_remark, record.remarks))
    if isinstance(record, Comparison) and (new := record.new_glass):
        if new.is_partly_compared and Remark(About.TRUNK_ONLY) not in record.remarks:
            notes += ("Only the glass that was not replaced was compared.",)
        notes += (f"It shows new glass. Against the {new.profile} limits, {describe_grade(new.worst)}.",)
    return notes
