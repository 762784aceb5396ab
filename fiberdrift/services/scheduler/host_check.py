"""Whether a host's links are fit for a new job. It reads what was last assessed, and changes nothing in the fabric."""

from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import Connection

from alerts.render.host_check import describe_host_reason
from baseline_store.incidents.hosts import count_hosts, paged_hosts
from baseline_store.incidents.records import open_incidents
from baseline_store.maintenance.windows import windows_by_link
from baseline_store.samples.job_links import job_links
from baseline_store.status.assessments import assessed_links
from baseline_store.stream.heartbeat import read_heartbeat
from detector.model.assessment import HURT_TRAFFIC, Assessment, Condition, State
from detector.model.bounds import MAX_NAME_CHARS
from detector.model.errors import InputError
from detector.model.host_check import HostCheck
from detector.model.host_reasons import HostGround, HostReason
from detector.model.incidents import Incident, Member, MemberState
from detector.model.links import Link
from detector.model.port_names import full_device, same_device
from detector.model.shared_parts import PartKind
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.incidents.alerting import catch_up
from fiberdrift.services.upkeep.self_check import monitor_faults


def check_host(monitor: Monitor, host: str, max_unfit_percent: int | None = None) -> HostCheck:
    reason = judge_host(monitor, host, max_unfit_percent)
    return HostCheck(host.strip(), reason.ground.fitness, describe_host_reason(reason, host.strip()), reason.incident)


def check_host_now(monitor: Monitor, host: str, max_unfit_percent: int | None = None) -> HostCheck:
    """As `check_host`, but it first updates the incidents where no `serve` has ever run to do that."""
    with monitor.database.read() as connection:
        was_served = read_heartbeat(connection) is not None
    if not was_served:
        catch_up(monitor)
    return check_host(monitor, host, max_unfit_percent)


def judge_host(monitor: Monitor, host: str, max_unfit_percent: int | None = None) -> HostReason:
    """Why a host is fit or not. With a limit, it is `held` beyond that share of hosts, or in site or zone trouble."""
    if not host.strip() or len(host) > MAX_NAME_CHARS or not host.isprintable():
        raise InputError(f"a host's name is plain text of 1 to {MAX_NAME_CHARS} characters")
    if faults := monitor_faults(monitor):
        return HostReason(HostGround.MONITOR_FAULT, fault=faults[0].fault)
    host, now = host.strip(), monitor.clock()
    with monitor.database.read() as connection:
        link_ids = {link_id for link_id, _ in job_links(connection, [host]).host_ends.get(host, ())}
        assessed = assessed_links(connection, link_ids)
        own = [end for link, _ in assessed for end in link.ends if same_device(end.device, host)]
        if not any(end.is_host for end in own):
            return HostReason(HostGround.NO_SUCH_HOST)
        names = sorted({full_device(end.device) for end in own}, key=len)
        if not all(same_device(name, names[-1]) for name in names):
            return HostReason(HostGround.SEVERAL_DOMAINS)
        incidents = open_incidents(connection, link_ids)
        members = [(each, member) for each in incidents for member in each.present if member.link_id in link_ids]
        if paged := [(incident, member) for incident, member in members if member.is_paged]:
            return _judge_paged(connection, names[-1], paged, max_unfit_percent)
        # Someone may be about to unplug it, and `fit` would lift its drain.
        if any(each.covers(now) for windows in windows_by_link(connection, link_ids, now).values() for each in windows):
            return HostReason(HostGround.IN_MAINTENANCE)
    return _judge_unpaged(assessed, {member.link_id for _, member in members if member.is_paging})


def _judge_paged(
    connection: Connection, host: str, paged: Sequence[tuple[Incident, Member]], max_percent: int | None
) -> HostReason:
    incident, worst = min(paged, key=lambda pair: pair[1].rank())
    reason = HostReason(
        HostGround.PAGED,
        link=worst.title,
        incident=incident.id,
        trouble=worst.trouble.kind,
        is_recovering=worst.state is MemberState.RECOVERING,
        more_links=len(paged) - 1,
    )
    if not max_percent:
        return reason
    if (part := incident.suspected_part.part) in (PartKind.SITE, PartKind.ZONE):
        return replace(reason, ground=HostGround.WIDE_TROUBLE, part=part)
    # Every host gets its place from one order, so hosts that ask at the same moment cannot pass the limit.
    hosts, total = paged_hosts(connection), count_hosts(connection)
    if any(same_device(each, host) for each in hosts[: max(1, total * max_percent // 100)]):
        return reason
    return replace(reason, ground=HostGround.OVER_LIMIT, count=len(hosts), total=total, max_percent=max_percent)


def _judge_unpaged(assessed: Sequence[tuple[Link, Assessment]], failing_ids: set[int]) -> HostReason:
    """Judges a host that has no page. It is `fit` only on evidence, since that answer lifts a drain."""
    for link, assessment in assessed:
        is_failing = assessment.state is State.DOWN or assessment.is_dark or HURT_TRAFFIC & {*assessment.conditions}
        if is_failing or link.id in failing_ids:
            return HostReason(HostGround.UNPAGED_TROUBLE, link=link.title)
        if Condition.STALE_FEED in assessment.conditions:
            return HostReason(HostGround.STALE_FEED, link=link.title)
    measured = sum(each.has_counters or each.state is not State.UNKNOWN for _, each in assessed)
    return HostReason(HostGround.NO_PAGE if measured else HostGround.UNMEASURED, count=measured, total=len(assessed))
