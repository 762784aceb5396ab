"""The sentences for what points to a cause."""

from alerts.render.plant import describe_part
from alerts.render.reasons.phrases import TimeWriter
from detector.model.formatting import describe_fibers, listed
from detector.model.links import Medium
from detector.model.reasons import causes


def describe_cause(reason: causes.CauseReason, time: TimeWriter) -> str:
    match reason:
        case causes.DevicesSilent(devices, since, is_polled=True):
            verb = "has" if len(devices) == 1 else "have"
            return f"The link went down at {time(since)} with {listed(devices)}, which {verb} not come back"
        case causes.DevicesSilent(devices, since):
            return f"The link went down at {time(since)} with the other links of {listed(devices)}, which is not polled"
        case causes.CableWithoutFiber(medium):
            cable = "a copper" if medium is Medium.COPPER else "an active optical"
            return f"The link is {cable} cable, with no fiber to test"
        case causes.FailingLaser(port, may_be_off):
            return (
                f"The laser in {port} is failing{' or off' * may_be_off}: the light is low before it enters the fiber"
            )
        case causes.AgeingLaser(port, power_holds):
            how = "to hold its power" if power_holds else "and its power is falling even so"
            return f"The laser in {port} is ageing: it draws more current at the same temperature {how}"
        case causes.FailingReceiver(port):
            return f"The errors keep rising while the light holds, which points at the receiver in {port}"
        case causes.SharedLoss(element, fallen, links):
            part = describe_part(element.kind, element.name)
            return f"{fallen} of the {links} links through {part} lost light at the same time"
        case causes.OldFinding(last_seen):
            return f"The finding was last measured at {time(last_seen)}, so more may have changed since"
        case causes.CleanRetest(fibers, at, trouble_went_on):
            clean = f"A re-test of {describe_fibers(fibers)} at {time(at)} was clean"
            if trouble_went_on:
                return f"{clean} and the trouble went on, so the fiber is not to blame"
            return f"{clean}, and the next samples will tell whether the cleaning cured this"
        case causes.NoFreshTrace(fibers):
            return f"{_light_clue(reason)}With no fresh trace of {describe_fibers(fibers)}, the distance is unknown"


def _light_clue(reason: causes.NoFreshTrace) -> str:
    if reason.lane_loss_db is not None:
        return f"That lane has lost {reason.lane_loss_db:.1f} dB of light while the far end's Tx holds. "
    return {
        None: "",
        "bend": "Most lanes lost light in both directions, which points at a bend or a connector that has moved. ",
        "dirt": "Only some of the link's fibers lost light, which points at dirt on a connector. ",
        "blocked": "The far end sends light that does not arrive. ",
        "steady": "Its light is steady, which points at a module, its seating or a reflection. ",
    }[reason.light]
