"""The sentences for a link's symptoms, and for the lines that jobs logged."""

from alerts.render.reasons.phrases import ACCEPT_REFERENCE, TimeWriter, describe_lanes, describe_rate, describe_receiver
from detector.model.formatting import counted
from detector.model.reasons import symptoms

_DARKNESS_DB = 20.0
_IF_CLEANING_FAILS = f" (if cleaning changes nothing, {ACCEPT_REFERENCE})"


def describe_symptom(reason: symptoms.SymptomReason | symptoms.JobLogLine, time: TimeWriter) -> str:
    if isinstance(reason, symptoms.JobLogLine):
        return _job_log(reason, time) + ("" if reason.port else ", and did not name the port")
    return _symptom(reason, time) + (f"; {_job_log(reason.job_log, time)}" if reason.job_log else "")


def _symptom(reason: symptoms.SymptomReason, time: TimeWriter) -> str:
    match reason:
        case symptoms.PortDown(port, since, was_up, unplugged_port):
            pulled = f", when the module was pulled from {unplugged_port}" if unplugged_port else ""
            return f"{port} has been down since {'' if was_up else 'its first sample, at '}{time(since)}{pulled}"
        case symptoms.LinkDrops(1, since):
            return f"The link dropped at {time(since)}"
        case symptoms.LinkDrops(count, since):
            return f"The link has dropped {counted(count, 'time')} since {time(since)}"
        case symptoms.ReceiveErrors(device, port, lanes, since):
            subject = f"Receive {describe_lanes(lanes)} of {device}" if lanes else f"The receiver of {port}"
            verb = "have" if len(lanes) > 1 else "has"
            return f"{subject} {verb} had errors since {time(since)} ({_error_amount(reason, time)})"
        case symptoms.RateReduced(since, gbps, width, best_gbps, best_width):
            return (
                f"The link has run at {describe_rate(gbps, width)} since {time(since)}, "
                f"down from {describe_rate(best_gbps, best_width)} (if that is meant, {ACCEPT_REFERENCE})"
            )
        case symptoms.ModuleOverheated(port, since, peak_c, alarm_c):
            heat = f"up to {peak_c:.0f} °C, with its alarm at {alarm_c:.0f} °C"
            return f"The module in {port} has been overheated since {time(since)} ({heat})"
        case symptoms.ModuleFaultLogged(device, port, at, is_heat):
            what = f"reported {'that it was overheated' if is_heat else 'a fault'} at {time(at)}"
            if port:
                return f"The module in {port} {what}"
            return f"A module in {device} {what}, in a line that names no port"
        case symptoms.RawBerRise(device, port, lanes, since, ber, reference_ber, predates_swap, days):
            change = f"has been {ber:.0e} since {time(since)}, up from {reference_ber:.0e}"
            if days:
                pace = f"and is rising tenfold every {round(days, 1):g} days"
                change = f"has risen from {reference_ber:.0e} to {ber:.0e} since {time(since)}, {pace}"
            swap = f" before the module swap{_IF_CLEANING_FAILS}" if predates_swap else ""
            return f"Raw BER on {describe_receiver(device if lanes else port, lanes)} {change}{swap}"
        case symptoms.RawBerHigh(device, port, lanes, ber, warning_ber):
            where = describe_receiver(device if lanes else port, lanes)
            return f"Raw BER on {where} is {ber:.0e}, past the warning level of {warning_ber:.0e}"
        case symptoms.MarginalFec(port, since):
            return f"FEC on {port} has been correcting close to its limit since {time(since)}"
        case symptoms.TxPowerFall(port, lanes, since, fall_db, is_assumed, db_per_day):
            subject = f"Transmit power on {describe_lanes(lanes)} of {port}"
            return f"{subject} has {_fall(fall_db)} since {time(since)}{_pace(db_per_day)}{_if_mw(is_assumed)}"
        case symptoms.BiasRise(port, lanes, since, bias_ma, usual_ma):
            rise = f"from {usual_ma:.1f} to {bias_ma:.1f} mA"
            return f"Laser bias on {describe_lanes(lanes)} of {port} has risen {rise} since {time(since)}"
        case symptoms.RxPowerFall(device, lanes, since, fall_db, far_tx, is_assumed, db_per_day):
            far = {
                "steady": " while the far end's Tx holds",
                "fell": " beyond any change in the far end's Tx",
                None: "",
            }
            fall = f"{_fall(fall_db)} since {time(since)}{far[far_tx]}{_pace(db_per_day)}"
            return f"Light on {describe_receiver(device, lanes)} has {fall}{_if_mw(is_assumed)}"
        case symptoms.LaneUnderSiblings(device, lanes, gap_db):
            gap = f"{gap_db:.1f} dB under its sibling lanes"
            return f"Since the module swap, light on {describe_receiver(device, lanes)} is {gap}{_IF_CLEANING_FAILS}"


def _job_log(line: symptoms.JobLogLine, time: TimeWriter) -> str:
    what = "a port error" if line.is_port_error else "that retries ran out"
    place = "there" if line.is_at_receiver else f"on {line.port or line.device}"
    library = {"ucx": "UCX", "mooncake": "Mooncake"}.get(line.library, "NCCL")
    return f"{library} logged {what} {place} at {time(line.at)}"


def _error_amount(reason: symptoms.ReceiveErrors, time: TimeWriter) -> str:
    if not reason.errors:
        return f"BER {reason.effective_ber:.0e} after FEC" if reason.effective_ber else f"raw BER {reason.raw_ber:.0e}"
    amount = counted(reason.errors, "physical error")
    if reason.counted_from:
        return f"{amount} after {time(reason.counted_from)}"
    return f"{amount} in the last {reason.window_s / 60:.0f} minutes" if reason.window_s else amount


def _fall(fall_db: float) -> str:
    return "gone dark" if fall_db >= _DARKNESS_DB else f"fallen by {fall_db:.1f} dB"


def _pace(db_per_day: float | None) -> str:
    return f", and is falling by {db_per_day:.2g} dB a day" if db_per_day else ""


def _if_mw(unit_is_assumed: bool) -> str:
    return ", if the values are mW and not dBm" if unit_is_assumed else ""
