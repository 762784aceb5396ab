"""A campaign's title and reasons in words: why it is in its state, why a link is on its list, what holds one up."""

from collections.abc import Collection
from datetime import UTC

from alerts.render.findings import describe_budget
from alerts.render.remarks import describe_remark
from detector.model.assessment import Condition
from detector.model.campaign_reasons import CampaignReason, Why
from detector.model.campaigns import Campaign, CampaignScope, Sensor
from detector.model.formatting import describe_fibers, describe_time, listed, some_of
from detector.model.grouping import grouped

ENDS_UNKNOWN = "its ends are not in the cable map: check what it carries before unplugging"
HOSTS_UNKNOWN = "the cable map marks no hosts: check that neither end is one before unplugging"
_CONDITIONS = {
    Condition.BREAK: "broken",
    Condition.PORT_DOWN: "port down",
    Condition.FLAPPING: "flapping",
    Condition.ERRORS: "physical errors",
    Condition.FALLING_LIGHT: "light is falling",
    Condition.RAW_BER_DRIFT: "raw BER is rising",
}
_SENTENCES = {
    Why.ASKED_FOR: "Re-test of {scope}",
    Why.COOLING_CHANGE: "Cooling change in {scope}",
    Why.TEMPERATURE_STEP: "Temperature step in {scope}",
    Why.QUEUE: "Links queued for a re-test",
    Why.OPENED: "opened campaign {0.campaign_id}",
    Why.NOTHING_QUEUED: "no link is queued for a re-test",
    Why.NOTHING_TO_TRACE: "nothing to re-test in {scope}: copper, AOC and retired links have no traces",
    Why.BUDGET_TOO_SMALL: "a budget of {0.hours:g} hours is too small for any link, or any whole host",
    Why.SETTLING: "temperatures are settling",
    Why.STEADY: "steady within {0.band_c:g} °C for {0.hours:g} h",
    Why.NO_READINGS: "{0.hours:g} h after the change, and no temperature readings",
    Why.READINGS_STOPPED: "{0.hours:g} h after the change, and the readings stopped",
    Why.UNCONFIRMED: "nobody confirmed it",
    Why.MERGED: "merged into campaign {0.campaign_id}",
    Why.ANNOUNCED: "an announced cooling change has its own campaign",
    Why.LINKS_PUT_BACK: "links were put back",
    Why.RESULT_WITHDRAWN: "a result was withdrawn",
    Why.DRIFTED_BEFORE: "has drifted before",
    Why.GROWING_LOSS: "growing by {0.db_per_year:.2f} dB a year",
    Why.HOST_DRAINED: "its host is drained",
    Why.TRACE_WITHDRAWN: "the trace of fiber {0.fibers[0]} was withdrawn",
    Why.UNTRACEABLE: "retired, or not fiber",
    Why.UNQUEUED: "no longer queued for a re-test",
    Why.BREAK: "break",
    Why.DRIFT: "drift",
    Why.OVER_LIMITS: "fails its limits",
    Why.OK: "ok",
    Why.NEW_BASELINE: "has a new baseline",
    Why.NO_BASELINE: "no baseline to compare with",
}


def describe_scope(scope: CampaignScope) -> str:
    if scope.site:
        return "the whole site"
    named = (("zone", scope.zones), ("rack", scope.racks), ("trunk", scope.trunks), ("link", scope.links))
    parts = [f"{kind}{'s' * (len(names) > 1)} {some_of(names)}" for kind, names in named if names]
    return "; ".join(parts + ["the queued links"] * scope.queued)


def describe_title(campaign: Campaign) -> str:
    return describe_reason(campaign.title_details, campaign.scope)


def describe_step(sensor: Sensor, from_c: float, to_c: float) -> str:
    return f"{sensor.place}, sensor {sensor.name}: {from_c:g} to {to_c:g} °C"


def describe_reason(reason: CampaignReason | None, scope: CampaignScope | None = None) -> str:
    if reason is None:
        return ""
    match reason.kind:
        case Why.STATED:
            return f"{reason.text} ({reason.by})" if reason.by else reason.text
        case Why.OPENED_EARLY:
            return f"opened early by {reason.by}" if reason.by else "opened early"
        case Why.NEVER_SETTLED:
            return f"temperatures had not settled after {reason.hours / 24:g} days"
        case Why.MOVED:
            parts = [] if reason.moved_db is None else [f"light moved {reason.moved_db:+.1f} dB"]
            parts += [f"raw BER rose {reason.raw_ber_rise:,.0f}-fold"] if reason.raw_ber_rise else []
            return f"{' and '.join(parts)} across the change"
        case Why.FAULTS | Why.DRIFTING:
            faults = ", ".join(_CONDITIONS[each] for each in reason.conditions) or "queued for a re-test"
            return f"{faults} ({reason.errors_per_hour:,.0f} an hour)" if reason.errors_per_hour >= 1 else faults
        case Why.THIN_MARGIN:
            return describe_budget(reason.budget_left_db)
        case Why.LAST_TRACED:
            return f"last traced {reason.at:%Y-%m-%d}" if reason.at else "never traced"
        case Why.FIBERS_TO_COME:
            return f"{describe_fibers(reason.fibers)} still to come"
        case Why.EARLY_TRACE if reason.at:
            advice = "check the OTDR's clock and the otdr_timezone setting"
            return f"the trace that came is dated {describe_time(reason.at, UTC)}, before the opening: {advice}"
        case Why.UNUSABLE_TRACES:
            told = ((fiber, verdict.replace("_", " "), describe_remark(why)) for fiber, verdict, why in reason.unusable)
            alike = grouped((f"{verdict}: {why}", fiber) for fiber, verdict, why in told)
            advice = " The replacement on record is dated after this trace, so shoot it again."
            said = " ".join(f"{describe_fibers(fibers)} {why.rstrip('.')}." for why, fibers in alike.items())
            return said + advice * reason.is_replaced_since
    return _SENTENCES[reason.kind].format(reason, scope=scope and describe_scope(scope))


def describe_collateral(twins: Collection[str], cut_off: str | None) -> str:
    """What goes down with a link: the links that share its modules, and a switch that has no other uplink."""
    if twins:
        return f"pulling its modules also takes down {listed(twins)}" + (f", and cuts off {cut_off}" if cut_off else "")
    return f"the only uplink of {cut_off}, which is cut off meanwhile" if cut_off else ""


def describe_shortage(switch: str, upward: bool, out: int, size: int, campaign_ids: Collection[int]) -> str:
    why = f"{switch} has {out} of its {size} {'uplinks' if upward else 'switch links'} out already"
    others = " and ".join(f"campaign {each}" for each in sorted(campaign_ids))
    return f"{why}, with a wave running in {others}" if others else why
