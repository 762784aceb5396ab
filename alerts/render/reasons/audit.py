"""The sentences for faults that a single reading shows, with no history."""

from datetime import timedelta

from alerts.render.reasons.phrases import ACCEPT_REFERENCE, describe_lanes, describe_rate, describe_receiver
from detector.model.formatting import counted
from detector.model.reasons import audit

_QUANTITIES = {"rx": ("Receive power", "dBm"), "tx": ("Transmit power", "dBm"), "bias": ("Laser bias", "mA")}


def describe_audit(reason: audit.AuditReason) -> str:
    match reason:
        case audit.PastModuleLimit(port, quantity, lanes, value, limit, is_low):
            name, unit = _QUANTITIES[quantity]
            alarm = f"the module's {'low' if is_low else 'high'} alarm at {limit:g} {unit}"
            return f"{name} on {describe_lanes(lanes)} of {port} is {value:.1f} {unit}, with {alarm}"
        case audit.WeakLane(port, quantity, lanes, gap_db):
            name, _ = _QUANTITIES[quantity]
            return f"{name} on {describe_lanes(lanes)} of {port} is {gap_db:.1f} dB under the other lanes"
        case audit.LossPastBudget(port, lanes, loss_db, budget_db):
            budget = f", with a budget of {budget_db:g} dB" if budget_db else ""
            lost = f"{loss_db:.1f} dB is lost on the way to {describe_receiver(port, lanes)}"
            return f"By the modules' own readings, {lost}{budget}"
        case audit.NoLight(port, lanes, far_end_sends):
            far = ", though the far end sends it" * far_end_sends
            return f"No light reaches {describe_receiver(port, lanes)}{far}"
        case audit.LaserOff(port, lanes):
            return f"The module in {port} sends no light{f' on {describe_lanes(lanes)}' if lanes else ''}"
        case audit.RateUnderPlan(gbps, width, planned_gbps, planned_width):
            plan = f"the cable map plans {describe_rate(planned_gbps, planned_width)}"
            return f"The link runs at {describe_rate(gbps, width)}, and {plan} (if that is meant, {ACCEPT_REFERENCE})"
        case audit.LifetimeDrops(port, count, age_s):
            age = counted(max(round(age_s / timedelta(days=1).total_seconds()), 1), "day")
            return f"{port} counted {counted(count, 'drop')} before its first sample, within {age}"
        case audit.BadSignalIntegrity(port):
            return f'The firmware of {port} reports "Bad signal integrity"'
