"""The fleet's totals, and the links that stand out."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import Connection

from alerts.incidents.settings import AlertSettings
from alerts.metrics.catalog import Metric, Samples
from alerts.render.findings import describe_connector
from baseline_store.maintenance.windows import count_in_maintenance
from baseline_store.status.connectors import drifting_connectors
from baseline_store.status.totals import LinkGroup, NotableLink, link_groups, notable_links, rack_states
from detector.model.assessment import Cause, Condition, State
from detector.model.links import Stage

_CONNECTORS = 25
_STAGES = [stage for stage in Stage if stage is not Stage.RETIRED]


def fleet_samples(connection: Connection, settings: AlertSettings, now: datetime) -> Samples:
    groups = link_groups(connection, now - timedelta(days=settings.retest_due_days))
    yield from _totals(groups)
    yield from _coverage(groups, now)
    yield Metric.LINKS_IN_MAINTENANCE.of(count_in_maintenance(connection, now))
    yield from _racks(rack_states(connection), settings.series_cap)
    shown = notable_links(connection, settings.series_cap)
    for place, link in enumerate(shown, 1):
        yield Metric.LINK_RANK.of(place, link.name)
        yield from _link(link, now)
    worst = drifting_connectors(connection, min(_CONNECTORS, settings.series_cap))
    # Two places on one link may have the same words, and a scrape must not repeat a series.
    losses_db = {(describe_connector(found), links[0].name): found.added_loss_db for found, links in reversed(worst)}
    yield from (Metric.CONNECTOR_ADDED_LOSS.of(loss_db, *labels) for labels, loss_db in losses_db.items())
    notable = sum(group.links for group in groups if group.has_findings or group.state != State.HEALTHY)
    yield Metric.OMITTED.of(max(0, notable - len(shown)), "links")


def _totals(groups: Sequence[LinkGroup]) -> Samples:
    for stage in _STAGES:
        staged = [group for group in groups if group.stage == stage]
        for state in State:
            yield Metric.LINKS.of(sum(group.links for group in staged if group.state == state), stage, state)
        for condition in Condition:
            count = sum(group.links for group in staged if condition in group.conditions.split(","))
            yield Metric.LINKS_BY_CONDITION.of(count, stage, condition)
    for cause in Cause:
        yield Metric.LINKS_BY_CAUSE.of(sum(group.links for group in groups if group.cause == cause), cause)
    yield Metric.LINKS_AWAITING_RETEST.of(sum(group.links for group in groups if group.needs_retest))


def _coverage(groups: Sequence[LinkGroup], now: datetime) -> Samples:
    fiber = [group for group in groups if group.is_fiber]
    for stage in _STAGES:
        missing = sum(group.links - group.with_baseline for group in fiber if group.stage == stage)
        yield Metric.LINKS_WITHOUT_BASELINE.of(missing, stage)
    if fiber:
        yield Metric.BASELINE_COVERAGE.of(sum(each.with_baseline for each in fiber) / sum(each.links for each in fiber))
    serving = [group for group in fiber if group.stage == Stage.IN_SERVICE]
    yield Metric.LINKS_RETEST_OVERDUE.of(sum(group.overdue for group in serving))
    oldest = min((group.oldest_trace_at for group in serving if group.oldest_trace_at), default=None)
    yield Metric.OLDEST_TRACE_AGE.of(_age_s(oldest, now))


def _racks(counts: Counter[tuple[str, str]], cap: int) -> Samples:
    racks = sorted({rack for rack, _ in counts}, key=lambda rack: ([-counts[rack, state] for state in State], rack))
    for rack in racks[:cap]:
        for state in State:
            yield Metric.RACK_LINKS.of(counts[rack, state] or None, rack, state)
    yield Metric.OMITTED.of(len(racks[cap:]), "racks")


def _link(link: NotableLink, now: datetime) -> Samples:
    name, assessment, last_trace_at = link
    optics = assessment.optics
    yield Metric.LINK_STATE.of(1, name, assessment.state, assessment.cause or "")
    for condition in set(assessment.conditions):
        yield Metric.LINK_CONDITION.of(1, name, condition)
    if optics.findings:
        worst = optics.findings[0]
        yield Metric.LINK_ADDED_LOSS.of(worst.added_loss_db, name)
        yield Metric.LINK_FAULT_DISTANCE.of(worst.distance_m, name)
        yield Metric.LINK_REFLECTANCE.of(worst.reflectance_db, name)
        yield Metric.LINK_REFLECTANCE_CHANGE.of(worst.reflectance_change_db, name)
    elif optics.loss_changes:
        yield Metric.LINK_ADDED_LOSS.of(max(change.added_loss_db for change in optics.loss_changes), name)
    if assessment.days_left:
        for bound, days in zip(("earliest", "latest"), assessment.days_left, strict=True):
            yield Metric.LINK_TIME_LEFT.of(round(timedelta(days=days).total_seconds()), name, bound)
    yield Metric.LINK_MARGIN.of(optics.budget_left_db, name)
    yield Metric.LINK_LIGHT_LOSS.of(assessment.light_loss_db, name)
    yield Metric.LINK_ERRORS.of(assessment.errors_per_hour and assessment.errors_per_hour / 3600, name)
    yield Metric.LINK_RAW_BER.of(assessment.raw_ber, name)
    yield Metric.LINK_TRACE_AGE.of(_age_s(last_trace_at, now), name)


def _age_s(at: datetime | None, now: datetime) -> float | None:
    return None if at is None else max(0, round((now - at).total_seconds()))
