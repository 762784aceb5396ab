"""The sentences for an assessment's reasons and action, on the terminal, on the pages and in notices."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache

from msgspec.structs import asdict

from alerts.render.findings import describe_budget, describe_diagnosis, describe_finding, describe_loss_change
from alerts.render.plant import describe_element, describe_part
from detector.model import actions, reasons
from detector.model.assessment import Assessment, DescribedAssessment, FecMargin
from detector.model.drift import Signal
from detector.model.elements import ElementKind
from detector.model.findings import FindingKind
from detector.model.formatting import counted, describe_distance, describe_fibers, describe_time, listed
from detector.model.links import Medium
from detector.model.optics import LinkFinding

_DATELESS_FOR = timedelta(hours=18)
_DARKNESS_DB = 20.0
_QUANTITIES = {"rx": ("Receive power", "dBm"), "tx": ("Transmit power", "dBm"), "bias": ("Laser bias", "mA")}
_ACCEPT_REFERENCE = "accept it with `fiberdrift ports reference`"
_IF_CLEANING_FAILS = f" (if cleaning changes nothing, {_ACCEPT_REFERENCE})"


@dataclass(frozen=True)
class Wording:
    """How one reader is addressed."""

    zone: tzinfo
    now: datetime | None = None
    """Times shortly before this go without their date. It is None for text that may be read on another day."""
    has_forms: bool = False
    """The reader is on the web pages, and is sent to a form wherever one does a command's work."""

    def time(self, moment: datetime) -> str:
        is_recent = self.now and self.now < moment + _DATELESS_FOR
        return _time(moment, self.zone, with_date=not is_recent)

    def sentence(self, reason: reasons.Reason) -> str:
        return f"{_reason(reason, self)}."

    def sentences(self, given: Sequence[reasons.Reason]) -> tuple[str, ...]:
        return tuple(map(self.sentence, given))

    def advice(self, action: actions.RecommendedAction | None) -> str | None:
        return f"{_action(action, self)}.{_also_down(action)}" if action else None

    def fec_margin(self, margin: FecMargin) -> str:
        used = f"{margin.correctable_symbols - margin.spare_symbols} of the {margin.correctable_symbols}"
        ratio = margin.uncorrectable_ratio
        lost = "" if ratio is None else f" The bins point to a ratio of {ratio:.0e} uncorrectable codewords."
        spare = f"which leaves {margin.spare_symbols} to spare"
        return f"The worst codeword at {margin.port} had {used} symbol errors that FEC corrects, {spare}.{lost}"

    def assessment(self, assessment: Assessment) -> DescribedAssessment:
        sentences, advice = self.sentences(assessment.reasons), self.advice(assessment.action)
        return DescribedAssessment(**asdict(assessment), sentences=sentences, advice=advice)


@lru_cache(maxsize=1 << 13)
def _time(moment: datetime, zone: tzinfo, with_date: bool) -> str:
    """Cached, since all of a device's links tell of the time of the same poll."""
    return describe_time(moment, zone) if with_date else f"{moment.astimezone(zone):%H:%M %Z}"


def _reason(reason: reasons.Reason, wording: Wording) -> str:
    time = wording.time
    match reason:
        # Cases are tried in turn, so those come first that a whole site may have at once.
        case reasons.PortSilent(port, since, only_counters):
            return f"No {'error counter' if only_counters else 'sample'} has come from {port} since {time(since)}"
        case reasons.NoBaseline():
            return "The link has no baseline, and its ports have reported nothing to judge it by"
        case reasons.NoCounters():
            return "Its counters have not shown yet whether it is well"
        case reasons.SymptomReason(job_log=line):
            return _symptom(reason, wording) + (f"; {_job_log(line, wording)}" if line else "")
        case reasons.JobLogLine(port=port):
            return _job_log(reason, wording) + ("" if port else ", and did not name the port")
        case reasons.LinkRetired():
            return "The link is retired"
        case reasons.OutOfDate(error_type):
            why = f"assessing it met a bug ({error_type})" if error_type else "it was last assessed before an upgrade"
            return f"Its state may be out of date: {why}"

        case reasons.PastModuleLimit(port, quantity, lanes, value, limit, is_low):
            name, unit = _QUANTITIES[quantity]
            alarm = f"the module's {'low' if is_low else 'high'} alarm at {limit:g} {unit}"
            return f"{name} on {_lanes(lanes)} of {port} is {value:.1f} {unit}, with {alarm}"
        case reasons.WeakLane(port, quantity, lanes, gap_db):
            return f"{_QUANTITIES[quantity][0]} on {_lanes(lanes)} of {port} is {gap_db:.1f} dB under the other lanes"
        case reasons.LossPastBudget(port, lanes, loss_db, budget_db):
            budget = f", with a budget of {budget_db:g} dB" if budget_db else ""
            return (
                f"By the modules' own readings, {loss_db:.1f} dB is lost on the way to {_receiver(port, lanes)}{budget}"
            )
        case reasons.NoLight(port, lanes, far_end_sends):
            far = ", though the far end sends it" * far_end_sends
            return f"No light reaches {_receiver(port, lanes)}{far}"
        case reasons.LaserOff(port, lanes):
            return f"The module in {port} sends no light{f' on {_lanes(lanes)}' if lanes else ''}"
        case reasons.RateUnderPlan(gbps, width, planned_gbps, planned_width):
            plan = f"the cable map plans {_rate(planned_gbps, planned_width)}"
            return f"The link runs at {_rate(gbps, width)}, and {plan} (if that is meant, {_ACCEPT_REFERENCE})"
        case reasons.LifetimeDrops(port, count, age_s):
            age = counted(max(round(age_s / timedelta(days=1).total_seconds()), 1), "day")
            return f"{port} counted {counted(count, 'drop')} before its first sample, within {age}"
        case reasons.BadSignalIntegrity(port):
            return f'The firmware of {port} reports "Bad signal integrity"'

        case reasons.WentDown(at, maintenance_ends_at=datetime() as ends_at):
            return f"The link went down at {time(at)}, in a maintenance window that ends at {time(ends_at)}"
        case reasons.WentDown(at, restarting_device=str(device)):
            return f"The link went down at {time(at)} with {device}, which seems to be restarting"
        case reasons.WentDown(at):
            return f"The link went down at {time(at)}"
        case reasons.DevicesSilent(devices, since, is_polled=True):
            verb = "has" if len(devices) == 1 else "have"
            return f"The link went down at {time(since)} with {listed(devices)}, which {verb} not come back"
        case reasons.DevicesSilent(devices, since):
            return f"The link went down at {time(since)} with the other links of {listed(devices)}, which is not polled"
        case reasons.StoppedAfterWork(port, at, was_retest):
            stopped = f"The {f'errors at {port}' if port else 'drops'} stopped with"
            if was_retest:
                return f"{stopped} the clean re-test at {time(at)}, so the cleaning cleared them"
            return f"{stopped} the repair at {time(at)}"

        case reasons.CableWithoutFiber(medium):
            cable = "a copper" if medium is Medium.COPPER else "an active optical"
            return f"The link is {cable} cable, with no fiber to test"
        case reasons.FailingLaser(port, may_be_off):
            return (
                f"The laser in {port} is failing{' or off' * may_be_off}: the light is low before it enters the fiber"
            )
        case reasons.AgeingLaser(port, power_holds):
            how = "to hold its power" if power_holds else "and its power is falling even so"
            return f"The laser in {port} is ageing: it draws more current at the same temperature {how}"
        case reasons.FailingReceiver(port):
            return f"The errors keep rising while the light holds, which points at the receiver in {port}"
        case reasons.SharedLoss(element, fallen, links):
            return f"{fallen} of the {links} links through {element.kind} {element.name} lost light at the same time"
        case reasons.OldFinding(last_seen):
            return f"The finding was last measured at {time(last_seen)}, so more may have changed since"
        case reasons.CleanRetest(fibers, at, trouble_went_on):
            clean = f"A re-test of {describe_fibers(fibers)} at {time(at)} was clean"
            if trouble_went_on:
                return f"{clean} and the trouble went on, so the fiber is not to blame"
            return f"{clean}, and the next samples will tell whether the cleaning cured this"
        case reasons.NoFreshTrace(fibers):
            return f"{_light_clue(reason)}With no fresh trace of {describe_fibers(fibers)}, the distance is unknown"

        case reasons.ErrorsExpected(port, earliest, latest, limit_ber):
            return f"At this pace, raw BER at {port} reaches {limit_ber:.0e} {describe_days_left(earliest, latest)}"
        case reasons.AfterWork():
            return _after_swap(reason, wording) if reason.swapped_port else _after_repair(reason, wording)
        case reasons.TraceBesideLight():
            return _trace_beside_light(reason)

        case reasons.MeasuredChange(finding, change, left_db):
            text = describe_finding(finding) if finding else describe_loss_change(change) if change else ""
            return text[:1].upper() + text[1:] + ("" if left_db is None else f". {describe_budget(left_db)}")
        case reasons.BaselineWaived():
            return "Its baseline was accepted by force, though it fails its limits"
        case reasons.ChangeOnUnlitFibers(fibers):
            return f"No light runs on {describe_fibers(fibers)}, so the change there does not affect traffic"
        case reasons.UnusableRetest(fibers, detail):
            return f"The last re-test of {describe_fibers(fibers)} could not be used: {detail.rstrip('.')}"
        case reasons.NoReceiveCord(fibers):
            retest = f"The last re-test of {describe_fibers(fibers)}"
            return f"{retest} shows no receive cord, so its last connector is unmeasured"
        case reasons.RetestAwaitsBaseline(fibers):
            return f"A re-test of {describe_fibers(fibers)} is waiting for its baseline"
        case reasons.NewGlass(grade, fibers):
            how = "as the baseline on the link's page" if wording.has_forms else "with `fiberdrift baseline accept`"
            on = f"on {describe_fibers(fibers)}"
            return {
                "pass": f"The new glass {on} is within its limits: take its trace {how}",
                "marginal": f"The new glass is marginal against its limits {on}: if that will do, take its trace {how}",
                "fail": f"The new glass {on} fails its limits, so its trace is no fit baseline",
                "over_budget": "The new glass is over the link's budget",
            }[grade]
        case reasons.ReplacementUnmeasured(fibers, replaced_at):
            return f"Nothing has measured {_fibers_or_link(fibers)} since the replacement at {time(replaced_at)}"

        case reasons.PollsRefused(source, device, port, since, is_ahead):
            why = "dated over an hour ahead" if is_ahead else "older than its newest sample"
            refused = f"The {source} polls of {device} have been refused since {time(since)}"
            return f"{refused}, being {why}, so errors at {port} cannot be seen"
        case reasons.ErrorsOfUnknownPort(reported_port, port):
            return f"{reported_port} has errors and matches no link, and it may be {port}, which has sent no sample"
        case reasons.CountersStuck(port, (counter,)):
            return f"The {counter} counter of {port} is stuck at its maximum, so new errors cannot be seen"
        case reasons.CountersStuck(port, counters):
            return f"The {listed(counters)} counters of {port} are stuck at their maximum, so new errors cannot be seen"
        case reasons.UndatedErrors(port, errors):
            shows = f"The only sample of {port} shows {counted(errors, 'physical error')} of unknown age"
            return f"{shows}; a second will tell whether they go on"
        case reasons.PowerUnitUnknown(source, device, quantity, lane, if_mw_db, if_dbm_db):
            direction = "receive" if quantity == "rx" else "transmit"
            return (
                f"The light levels from {source} state no unit, and their values fit both: {direction} lane {lane} "
                f"of {device} is down by {if_mw_db:.1f} dB if they are mW, and by {if_dbm_db:.1f} dB if they are dBm"
            )
    raise NotImplementedError(reason)


def _symptom(reason: reasons.SymptomReason, wording: Wording) -> str:
    time = wording.time
    match reason:
        case reasons.PortDown(port, since, was_up, unplugged_port):
            pulled = f", when the module was pulled from {unplugged_port}" if unplugged_port else ""
            return f"{port} has been down since {'' if was_up else 'its first sample, at '}{time(since)}{pulled}"
        case reasons.LinkDrops(1, since):
            return f"The link dropped at {time(since)}"
        case reasons.LinkDrops(count, since):
            return f"The link has dropped {counted(count, 'time')} since {time(since)}"
        case reasons.ReceiveErrors(device, port, lanes, since):
            subject = f"Receive {_lanes(lanes)} of {device}" if lanes else f"The receiver of {port}"
            verb = "have" if len(lanes) > 1 else "has"
            return f"{subject} {verb} had errors since {time(since)} ({_error_amount(reason, wording)})"
        case reasons.RateReduced(since, gbps, width, best_gbps, best_width):
            return (
                f"The link has run at {_rate(gbps, width)} since {time(since)}, "
                f"down from {_rate(best_gbps, best_width)} (if that is meant, {_ACCEPT_REFERENCE})"
            )
        case reasons.ModuleOverheated(port, since, peak_c, alarm_c):
            heat = f"up to {peak_c:.0f} °C, with its alarm at {alarm_c:.0f} °C"
            return f"The module in {port} has been overheated since {time(since)} ({heat})"
        case reasons.ModuleFaultLogged(device, port, at, is_heat):
            what = f"reported {'that it was overheated' if is_heat else 'a fault'} at {time(at)}"
            if port:
                return f"The module in {port} {what}"
            return f"A module in {device} {what}, in a line that names no port"
        case reasons.RawBerRise(device, port, lanes, since, ber, reference_ber, predates_swap, days):
            change = f"has been {ber:.0e} since {time(since)}, up from {reference_ber:.0e}"
            if days:
                pace = f"and is rising tenfold every {round(days, 1):g} days"
                change = f"has risen from {reference_ber:.0e} to {ber:.0e} since {time(since)}, {pace}"
            swap = f" before the module swap{_IF_CLEANING_FAILS}" if predates_swap else ""
            return f"Raw BER on {_receiver(device if lanes else port, lanes)} {change}{swap}"
        case reasons.RawBerHigh(device, port, lanes, ber, warning_ber):
            where = _receiver(device if lanes else port, lanes)
            return f"Raw BER on {where} is {ber:.0e}, past the warning level of {warning_ber:.0e}"
        case reasons.MarginalFec(port, since):
            return f"FEC on {port} has been correcting close to its limit since {time(since)}"
        case reasons.TxPowerFall(port, lanes, since, fall_db, is_assumed, db_per_day):
            subject = f"Transmit power on {_lanes(lanes)} of {port}"
            return f"{subject} has {_fall(fall_db)} since {time(since)}{_pace(db_per_day)}{_if_mw(is_assumed)}"
        case reasons.BiasRise(port, lanes, since, bias_ma, usual_ma):
            rise = f"from {usual_ma:.1f} to {bias_ma:.1f} mA"
            return f"Laser bias on {_lanes(lanes)} of {port} has risen {rise} since {time(since)}"
        case reasons.RxPowerFall(device, lanes, since, fall_db, far_tx, is_assumed, db_per_day):
            far = {
                "steady": " while the far end's Tx holds",
                "fell": " beyond any change in the far end's Tx",
                None: "",
            }
            fall = f"{_fall(fall_db)} since {time(since)}{far[far_tx]}{_pace(db_per_day)}"
            return f"Light on {_receiver(device, lanes)} has {fall}{_if_mw(is_assumed)}"
        case reasons.LaneUnderSiblings(device, lanes, gap_db):
            gap = f"{gap_db:.1f} dB under its sibling lanes"
            return f"Since the module swap, light on {_receiver(device, lanes)} is {gap}{_IF_CLEANING_FAILS}"
    raise NotImplementedError(reason)


def _action(action: actions.RecommendedAction, wording: Wording) -> str:
    match action:
        case actions.ImportBaseline() if wording.has_forms:
            return "Upload its commissioning traces on the link's page, and accept them there as its baselines"
        case actions.ImportBaseline():
            return "Import its commissioning traces with `fiberdrift baseline import`"
        case actions.RepairFinding(finding):
            return _repair_of(finding)
        case actions.CleanAllConnectors(port, landmarks, far_port, hosts, first):
            places = (port, *(f"{each.name} ({describe_distance(each.distance_m)})" for each in landmarks), far_port)
            between = "" if landmarks else ", and any panel between them"
            clean = f"{_drain(hosts, 'inspect')} and clean the connectors at {listed(places)}{between}, and re-test"
            return f"{clean}. Start with the open finding: {_uncapitalized(_repair_of(first))}" if first else clean
        case actions.InspectRoute(element):
            where = f"{element.kind} {element.name}" if element else "the cable's route"
            return f"Inspect {where} for a tight bend, a pinch or a connector that has moved, and re-test to place it"
        case actions.ReseatCable(hosts):
            return f"{_drain(hosts, 'reseat')} both ends of the cable, and replace it if the trouble goes on"
        case actions.ReseatModule(port, hosts):
            return f"{_drain(hosts, 'reseat')} the module in {port}, and replace it if the fault comes back"
        case actions.ReplaceModule(port, hosts):
            return f"{_drain(hosts, 'replace')} the module in {port}"
        case actions.TryEachModule(port, far_port, hosts):
            return f"{_drain(hosts, 'reseat')} or replace the module in {port}; if that fails, the one in {far_port}"
        case actions.EnablePort(port):
            return f"Check that {port} is enabled and accepts its module, and replace the module if it stays dark"
        case actions.CheckOpticsMatch(port):
            return f"Check that the far module is of the same type as the one in {port}, or fit an attenuator"
        case actions.CheckCooling(port):
            return f"Check the airflow and fans at {port}, and the module's seating; replace the module if it stays hot"
        case actions.CheckDevices(devices, may_be_cut):
            check = f"Check that {listed(devices)} {'has power and is' if len(devices) == 1 else 'have power and are'}"
            return f"{check} running{', then look for a cut in the cabling' * may_be_cut}"
        case actions.CheckClock(device):
            return f"Check the clock and time zone of {device}"
        case actions.CheckCollector(source, device):
            return f"Check what collects {source} from {device}"
        case actions.NamePort(device, port):
            alias = f"Say which link {device}:{port} is an end of with `fiberdrift ports alias`"
            return f"{alias}, or list {device} in `alerts.unmapped_devices`"
        case actions.ClearCounters(port):
            return f"Clear the counters of {port}"
        case actions.AwaitSamples(stuck_port):
            return f"{f'Clear the counters of {stuck_port}, then wait' if stuck_port else 'Wait'} for the next samples"
        case actions.ReadPowerUnit(port):
            return f"Read {port} with `mlxlink -m`, which states its unit"
        case actions.RetestFibers(fibers):
            return f"Re-test {_fibers_or_link(fibers)}"
        case actions.LocateLoss(()):
            return "Place the loss with an OTDR"
        case actions.LocateLoss(fibers):
            return f"Re-test {describe_fibers(fibers)} with an OTDR to place the loss"
        case actions.MendReplacement():
            return "See why with `fiberdrift baseline offers`, mend that, and test again"
    raise NotImplementedError(action)


def _repair_of(finding: LinkFinding) -> str:
    place, element = f"{describe_distance(finding.distance_m)} from end {finding.measured_from}", finding.element
    landmark = None if finding.landmark_offset_m else finding.landmark
    is_dirty = finding.kind is FindingKind.CONNECTOR and finding.reflective and not finding.follows_temperature
    if element and element.kind is not ElementKind.PANEL:
        place += f", in {describe_part(element.kind, element.name)}"
    elif element and (element.rack or element.unit or element.port):
        landmark = "the connector at " * is_dirty + describe_element(element)
    if is_dirty:
        return f"Inspect and clean {landmark or f'the connector at {place}'}"
    _, remedy = describe_diagnosis(finding)
    return f"At {landmark or place}: {_uncapitalized(remedy.rstrip('.') or 'inspect the fiber')}"


def _uncapitalized(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def _also_down(action: actions.RecommendedAction) -> str:
    match action:
        case actions.ReseatModule() | actions.ReplaceModule() | actions.CheckCooling() if action.also_down:
            return f" Pulling it also takes down {listed(action.also_down)}."
        case actions.TryEachModule() | actions.ReseatCable() if action.also_down:
            return f" Pulling them also takes down {listed(action.also_down)}."
    return ""


def _job_log(line: reasons.JobLogLine, wording: Wording) -> str:
    what = "a port error" if line.is_port_error else "that retries ran out"
    place = "there" if line.is_at_receiver else f"on {line.port or line.device}"
    library = {"ucx": "UCX", "mooncake": "Mooncake"}.get(line.library, "NCCL")
    return f"{library} logged {what} {place} at {wording.time(line.at)}"


def _error_amount(reason: reasons.ReceiveErrors, wording: Wording) -> str:
    if not reason.errors:
        return f"BER {reason.effective_ber:.0e} after FEC" if reason.effective_ber else f"raw BER {reason.raw_ber:.0e}"
    amount = counted(reason.errors, "physical error")
    if reason.counted_from:
        return f"{amount} after {wording.time(reason.counted_from)}"
    return f"{amount} in the last {reason.window_s / 60:.0f} minutes" if reason.window_s else amount


def _light_clue(reason: reasons.NoFreshTrace) -> str:
    if reason.lane_loss_db is not None:
        return f"That lane has lost {reason.lane_loss_db:.1f} dB of light while the far end's Tx holds. "
    return {
        None: "",
        "bend": "Most lanes lost light in both directions, which points at a bend or a connector that has moved. ",
        "dirt": "Only some of the link's fibers lost light, which points at dirt on a connector. ",
        "blocked": "The far end sends light that does not arrive. ",
        "steady": "Its light is steady, which points at a module, its seating or a reflection. ",
    }[reason.light]


def describe_days_left(earliest: float, latest: float) -> str:
    """
    >>> describe_days_left(4.5, 16.2), describe_days_left(0.4, 1.5)
    ('in 4 to 17 days', 'within 2 days')
    """
    last = counted(math.ceil(latest), "day")
    return f"in {math.floor(earliest)} to {last}" if earliest >= 1 else f"within {last}"


def _pace(db_per_day: float | None) -> str:
    return f", and is falling by {db_per_day:.2g} dB a day" if db_per_day else ""


def _after_repair(reason: reasons.AfterWork, wording: Wording) -> str:
    effect, level = reason.effect, reason.effect.level
    repair = f"The repair at {wording.time(effect.at)} {'worked' if effect.worked else 'did not cure it'}"
    if level.signal is Signal.BER:
        return f"{repair}: raw BER at {reason.port} was {10**level.before:.0e} before, and {10**level.after:.0e} after"
    before_db, after_db = (round(each - level.usual, 2) for each in (level.before, level.after))
    subject = f"{'transmit' if level.signal is Signal.TX else 'receive'} lane {level.lane} of {reason.port}"
    after = f"{after_db:.1f} dB under it" if after_db >= 0.05 else "back at it"
    return f"{repair}: {subject} was {before_db:.1f} dB under its baseline before, and {after} after"


def _after_swap(reason: reasons.AfterWork, wording: Wording) -> str:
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
        f"The module in {reason.swapped_port} was swapped at {wording.time(effect.at)}{outcome}: "
        f"{subject} {reason.port} was {before} before, and {after} after"
    )


def _reading(signal: Signal, value: float) -> str:
    if signal in (Signal.BER, Signal.BIAS):
        return f"{10**value:.0e}" if signal is Signal.BER else f"{10**value:.1f} mA"
    return f"{value:z.1f} dB" if signal is Signal.LOSS else f"{-value:z.1f} dBm"


def _trace_beside_light(reason: reasons.TraceBesideLight) -> str:
    both = (
        f"The trace of fiber {reason.fiber} shows {reason.traced_db:.1f} dB of added loss, and "
        f"{_receiver(reason.device, [reason.lane])} has lost {max(reason.light_db, 0.0):.1f} dB of light"
    )
    if reason.agree:
        return both
    if reason.light_db > reason.traced_db:
        return (
            f"{both}. They disagree: the rest is lost where the trace does not look, at a module or its own connector"
        )
    return f"{both}. They disagree: the loss may be at the test cord, or older than the light's baseline"


def _lanes(lanes: Sequence[int]) -> str:
    return f"lane{'s' * (len(lanes) != 1)} {listed(lanes)}"


def _receiver(name: str, lanes: Sequence[int]) -> str:
    return f"receive {_lanes(lanes)} of {name}" if lanes else name


def _fibers_or_link(fibers: Sequence[int]) -> str:
    return describe_fibers(fibers) if fibers else "the link"


def _rate(gbps: float | None, width: int | None) -> str:
    return " on ".join(filter(None, (f"{gbps:g} Gb/s" if gbps else "", counted(width, "lane") if width else "")))


def _fall(fall_db: float) -> str:
    return "gone dark" if fall_db >= _DARKNESS_DB else f"fallen by {fall_db:.1f} dB"


def _if_mw(unit_is_assumed: bool) -> str:
    return ", if the values are mW and not dBm" if unit_is_assumed else ""


def _drain(hosts: Sequence[str], verb: str) -> str:
    return f"Drain {listed(hosts)}, then {verb}" if hosts else verb.capitalize()
