"""The sentences for the notes on a link."""

import math
from datetime import datetime

from alerts.render.reasons.phrases import (
    TimeWriter,
    describe_receiver,
)
from detector.model.drift import Signal
from detector.model.formatting import counted, describe_fibers
from detector.model.reasons import notes


def describe_note(reason: notes.NoteReason, time: TimeWriter, has_forms: bool) -> str:
    match reason:
        case notes.WentDown(at, maintenance_ends_at=datetime() as ends_at):
            return f"The link went down at {time(at)}, in a maintenance window that ends at {time(ends_at)}"
        case notes.WentDown(at, restarting_device=str(device)):
            return f"The link went down at {time(at)} with {device}, which seems to be restarting"
        case notes.WentDown(at):
            return f"The link went down at {time(at)}"
        case notes.StoppedAfterWork(port, at, was_retest):
            stopped = f"The {f'errors at {port}' if port else 'drops'} stopped with"
            if was_retest:
                return f"{stopped} the clean re-test at {time(at)}, so the cleaning cleared them"
            return f"{stopped} the repair at {time(at)}"
        case notes.AfterWork():
            return _after_swap(reason, time) if reason.swapped_port else _after_repair(reason, time)
        case notes.ErrorsExpected(port, earliest, latest, limit_ber):
            return f"At this pace, raw BER at {port} reaches {limit_ber:.0e} {describe_days_left(earliest, latest)}"
        case notes.TraceBesideLight():
            return _trace_beside_light(reason)
        case notes.BaselineWaived():
            return "Its baseline was accepted by force, though it fails its limits"
        case notes.ChangeOnUnlitFibers(fibers):
            return f"No light runs on {describe_fibers(fibers)}, so the change there does not affect traffic"
        case notes.NewGlass(grade, fibers):
            how = "as the baseline on the link's page" if has_forms else "with `fiberdrift baseline accept`"
            on = f"on {describe_fibers(fibers)}"
            return {
                "pass": f"The new glass {on} is within its limits: take its trace {how}",
                "marginal": f"The new glass is marginal against its limits {on}: if that will do, take its trace {how}",
                "fail": f"The new glass {on} fails its limits, so its trace is no fit baseline",
                "over_budget": "The new glass is over the link's budget",
            }[grade]


def describe_days_left(earliest: float, latest: float) -> str:
    """
    >>> describe_days_left(4.5, 16.2), describe_days_left(0.4, 1.5)
    ('in 4 to 17 days', 'within 2 days')
    """
    last = counted(math.ceil(latest), "day")
    return f"in {math.floor(earliest)} to {last}" if earliest >= 1 else f"within {last}"


def _after_repair(reason: notes.AfterWork, time: TimeWriter) -> str:
    effect, level = reason.effect, reason.effect.level
    repair = f"The repair at {time(effect.at)} {'worked' if effect.worked else 'did not cure it'}"
    if level.signal is Signal.BER:
        return f"{repair}: raw BER at {reason.port} was {10**level.before:.0e} before, and {10**level.after:.0e} after"
    before_db, after_db = (round(each - level.usual, 2) for each in (level.before, level.after))
    subject = f"{'transmit' if level.signal is Signal.TX else 'receive'} lane {level.lane} of {reason.port}"
    after = f"{after_db:.1f} dB under it" if after_db >= 0.05 else "back at it"
    return f"{repair}: {subject} was {before_db:.1f} dB under its baseline before, and {after} after"


def _after_swap(reason: notes.AfterWork, time: TimeWriter) -> str:
    effect, level = reason.effect, reason.effect.level
    subject = {
        Signal.BER: "raw BER at",
        Signal.LOSS: f"the loss into lane {level.lane} of",
        Signal.RX: f"receive lane {level.lane} of",
        Signal.TX: f"transmit lane {level.lane} of",
        Signal.BIAS: f"the bias of lane {level.lane} of",
    }[level.signal]
    before, after = (_reading(level.signal, each) for each in (level.before, level.after))
    outcome = {True: ", which worked", False: ", which did not cure it", None: ""}[effect.worked]
    return (
        f"The module in {reason.swapped_port} was swapped at {time(effect.at)}{outcome}: "
        f"{subject} {reason.port} was {before} before, and {after} after"
    )


def _reading(signal: Signal, value: float) -> str:
    if signal in (Signal.BER, Signal.BIAS):
        return f"{10**value:.0e}" if signal is Signal.BER else f"{10**value:.1f} mA"
    return f"{value:z.1f} dB" if signal is Signal.LOSS else f"{-value:z.1f} dBm"


def _trace_beside_light(reason: notes.TraceBesideLight) -> str:
    both = (
        f"The trace of fiber {reason.fiber} shows {reason.traced_db:.1f} dB of added loss, and "
        f"{describe_receiver(reason.device, [reason.lane])} has lost {max(reason.light_db, 0.0):.1f} dB of light"
    )
    if reason.agree:
        return both
    if reason.light_db > reason.traced_db:
        return (
            f"{both}. They disagree: the rest is lost where the trace does not look, at a module or its own connector"
        )
    return f"{both}. They disagree: the loss may be at the test cord, or older than the light's baseline"
