"""The sentences for the gaps in a link's evidence."""

from alerts.render.reasons.phrases import TimeWriter, describe_fibers_or_link
from alerts.render.remarks import describe_remark
from detector.model.formatting import counted, describe_fibers, listed
from detector.model.reasons import gaps


def describe_gap(reason: gaps.GapReason, time: TimeWriter) -> str:
    match reason:
        case gaps.PortSilent(port, since, only_counters):
            return f"No {'error counter' if only_counters else 'sample'} has come from {port} since {time(since)}"
        case gaps.NoBaseline():
            return "The link has no baseline, and its ports have reported nothing to judge it by"
        case gaps.NoCounters():
            return "Its counters have not shown yet whether it is well"
        case gaps.LinkRetired():
            return "The link is retired"
        case gaps.OutOfDate(error_type):
            why = f"assessing it met a bug ({error_type})" if error_type else "it was last assessed before an upgrade"
            return f"Its state may be out of date: {why}"
        case gaps.PollsRefused(source, device, port, since, is_ahead):
            why = "dated over an hour ahead" if is_ahead else "older than its newest sample"
            refused = f"The {source} polls of {device} have been refused since {time(since)}"
            return f"{refused}, being {why}, so errors at {port} cannot be seen"
        case gaps.ErrorsOfUnknownPort(reported_port, port):
            return f"{reported_port} has errors and matches no link, and it may be {port}, which has sent no sample"
        case gaps.CountersStuck(port, (counter,)):
            return f"The {counter} counter of {port} is stuck at its maximum, so new errors cannot be seen"
        case gaps.CountersStuck(port, counters):
            return f"The {listed(counters)} counters of {port} are stuck at their maximum, so new errors cannot be seen"
        case gaps.UndatedErrors(port, errors):
            shows = f"The only sample of {port} shows {counted(errors, 'physical error')} of unknown age"
            return f"{shows}; a second will tell whether they go on"
        case gaps.PowerUnitUnknown(source, device, quantity, lane, if_mw_db, if_dbm_db):
            direction = "receive" if quantity == "rx" else "transmit"
            return (
                f"The light levels from {source} state no unit, and their values fit both: {direction} lane {lane} "
                f"of {device} is down by {if_mw_db:.1f} dB if they are mW, and by {if_dbm_db:.1f} dB if they are dBm"
            )
        case gaps.UnusableRetest(fibers, detail):
            why = describe_remark(detail).rstrip(".")
            return f"The last re-test of {describe_fibers(fibers)} could not be used: {why}"
        case gaps.NoReceiveCord(fibers):
            retest = f"The last re-test of {describe_fibers(fibers)}"
            return f"{retest} shows no receive cord, so its last connector is unmeasured"
        case gaps.RetestAwaitsBaseline(fibers):
            return f"A re-test of {describe_fibers(fibers)} is waiting for its baseline"
        case gaps.ReplacementUnmeasured(fibers, replaced_at):
            return (
                f"Nothing has measured {describe_fibers_or_link(fibers)} since the replacement at {time(replaced_at)}"
            )
