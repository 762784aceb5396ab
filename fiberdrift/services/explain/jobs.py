"""Which links, if any, are behind a job's failure. It only reads, and answers for any time that history covers."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from operator import itemgetter
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection

from baseline_store.db.bulk import chunked
from baseline_store.samples.evidence import load_fabric_evidence
from baseline_store.samples.job_links import JobLinks, job_links
from baseline_store.samples.log_events import events_on_hosts
from baseline_store.samples.port_names import mapped_ports, match_unstored
from baseline_store.samples.series import congested_links
from baseline_store.status.assessments import assessments_by_id
from baseline_store.traces.evidence import load_optical_evidence
from detector.assess.evidence.context import Evidence
from detector.assess.jobs.logs import LOOK_BACK, failure_span, group_lines, other_cause, rules_out_links, span_around
from detector.assess.jobs.score import DECISIVE, FailureSpan
from detector.assess.jobs.suspects import is_marked, judge_suspect, missing_data, moments_to_judge, optics_until
from detector.assess.link import link_context
from detector.model.errors import InputError
from detector.model.explanation import DataGap, Explanation, LogGap, MissingData, Suspect
from detector.model.fabric_evidence import FabricEvidence, LoggedEvent, bears_on_links
from detector.model.formatting import describe_time
from detector.model.links import Link
from detector.model.port_names import device_key
from detector.model.samples import CLOCKS_DIFFER, LogEvent
from detector.ports.matching import LOG_SOURCE, SeenPort
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.runtime.settings import Settings
from ingest.formats.base.reading import ParsedFile
from ingest.wire.messages import LogEvents

_LINKS_AT_ONCE = 2000


class _LinkReview(NamedTuple):
    link: str
    missing: tuple[MissingData, ...]
    is_congested: bool
    suspect: Suspect | None
    restarted: set[str]


def explain_logs(
    monitor: Monitor,
    readings: Sequence[ParsedFile],
    hosts: Sequence[str] = (),
    at: datetime | None = None,
    look_back: timedelta | None = None,
) -> Explanation:
    """Explains a job's failure from logs read with `preview=True`. `hosts` adds to the hosts that they name."""
    now, settings = monitor.clock(), monitor.settings
    events = [event for reading in readings for event in _events_of(reading)]
    named = (*hosts, *(host for reading in readings for host in reading.hosts), *(event.host for event in events))
    hosts = list({device_key(host): host for host in reversed(named) if host}.values())[::-1]
    if not hosts and not readings:
        raise InputError("give a job's log, or its hosts")
    span, log_gap = _span(events, at, look_back, now, settings)
    if span.at > now + CLOCKS_DIFFER:
        # No counter has reported from then, which would read as "no optical evidence".
        when = describe_time(span.at, settings.zone)
        cure = "give the time with its zone" if at else "the log may be in another zone, so give the time too"
        raise InputError(f"{when} is still to come (time zone assumed: {settings.zone}): {cure}")
    if readings and not events:
        log_gap = LogGap.NO_FAILURE if at else LogGap.NO_FAILURE_OR_TIME
    events = [replace(event, at=span.at) if event.at_is_assumed else event for event in events]
    with monitor.database.read() as connection:
        hosts += _mapped_peers(connection, events, hosts)
        scope = job_links(connection, hosts)
        placed, until = _place_events(connection, scope, events), min(span.end, now)
        reviews = [
            review
            for links in chunked(scope.links, _LINKS_AT_ONCE)
            for review in _review_links(connection, links, placed, span, until, settings)
        ]
        stored = events_on_hosts(connection, map(device_key, hosts), span.start, span.end)
    # A stored line of NCCL's may be another job's, while the kernel's hold for every job on the host.
    given = _distinct(event for event in events if span.holds(event.at))
    given_lines = {event.line for event in given}
    stored = _distinct(event for event in stored if event.line not in given_lines)
    kernel = [event for event in stored if event.source == "kernel" and span.could_stop_job(event.at)]
    cause = other_cause([each for each in (given if readings else stored) if span.could_stop_job(each.at)], kernel)
    is_ruled_out = cause and cause in (*given, *kernel) and rules_out_links(cause, given)
    restarted = sorted({device for each in reviews for device in each.restarted})
    least = math.inf if is_ruled_out else DECISIVE if cause or restarted else 0.1
    ranked = sorted((each.suspect for each in reviews if each.suspect), key=lambda each: (-each.score, each.link))
    suspects = [each for each in ranked if each.score >= least]
    return Explanation(
        at=span.at,
        start=span.start,
        end=span.end,
        hosts=tuple(hosts),
        unknown_hosts=tuple(host for host in hosts if host not in scope.host_ends),
        links_checked=len(scope.links),
        suspects=tuple(suspects),
        background=tuple(ranked[len(suspects) :]),
        gaps=tuple(DataGap(each.link, each.missing) for each in sorted(reviews, key=itemgetter(0)) if each.missing),
        logged_cause=cause,
        log_lines=group_lines(given if readings else stored),
        other_stored_lines=group_lines(stored) if readings else [],
        log_gap=log_gap,
        restarted_devices=tuple(restarted),
        congested_links=tuple(each.link for each in reviews if each.is_congested),
    )


def _events_of(reading: ParsedFile) -> list[LogEvent]:
    if not reading.format.endswith("_log"):
        raise InputError(f"{reading.name}: holds {reading.format} data, and is no job or kernel log")
    return [event for message in reading.messages if isinstance(message, LogEvents) for event in message.events]


def _distinct(events: Iterable[LogEvent]) -> list[LogEvent]:
    return list({event.line or event: event for event in events}.values())


def _mapped_peers(connection: Connection, events: Sequence[LogEvent], hosts: Sequence[str]) -> list[str]:
    """The logged peers that the cable map has and `hosts` lacks. A host that died may have logged nothing itself."""
    # Most peers are addresses, which no cable map has.
    peers = {device_key(event.peer): event.peer for event in events if event.peer}
    mapped = mapped_ports(connection, peers.keys() - set(map(device_key, hosts)))
    return sorted({peers[key] for each in mapped if (key := device_key(each.device)) in peers and not each.retired})


def _span(
    events: Sequence[LogEvent], at: datetime | None, look_back: timedelta | None, now: datetime, settings: Settings
) -> tuple[FailureSpan, LogGap | None]:
    span = failure_span(events)
    # Where the given time is that of the log's own failure, the log says more exactly when the job stalled.
    if span and (not at or span.at <= at <= span.end):
        return (dataclasses.replace(span, start=span.at - look_back) if look_back else span), None
    if at or not events:
        return span_around(at or now, look_back or LOOK_BACK), None
    return span_around(now, look_back or timedelta(seconds=settings.fabric.error_window_s)), LogGap.NO_TIMES


def _place_events(connection: Connection, scope: JobLinks, events: Sequence[LogEvent]) -> dict[int, list[LoggedEvent]]:
    bearing = [(event.host, event.device or "", event) for event in events if event.host and bears_on_links(event)]
    names = sorted({(host, port) for host, port, _ in bearing})
    matches = dict(zip(names, match_unstored(connection, [SeenPort(LOG_SOURCE, *name) for name in names]), strict=True))
    host_ends = {device_key(host): ends for host, ends in scope.host_ends.items()}
    placed = defaultdict(list)
    for host, port, event in bearing:
        if (match := matches[host, port]).link_id and match.side:
            placed[match.link_id].append(LoggedEvent(match.side, event))
        else:
            for link_id, side in host_ends.get(device_key(host), ()):
                placed[link_id].append(LoggedEvent(side, event, names_port=False))
    return placed


def _review_links(
    connection: Connection,
    links: Sequence[Link],
    placed: Mapping[int, list[LoggedEvent]],
    span: FailureSpan,
    until: datetime,
    settings: Settings,
) -> Iterator[_LinkReview]:
    def load_fabric(times: Mapping[int, datetime]) -> dict[int, FabricEvidence]:
        found = load_fabric_evidence(connection, [link for link in links if link.id in times], until, times)
        for link_id in placed.keys() & found.keys():
            events = sorted(dict.fromkeys((*found[link_id].events, *placed[link_id])), key=lambda each: each.event.at)
            found[link_id] = replace(found[link_id], events=tuple(events))
        return found

    fabric = load_fabric({link.id: until for link in links})
    assessed, congested = assessments_by_id(connection, fabric), congested_links(connection, fabric, until)
    # Traces are the costly part, and most links of a large job show nothing at all.
    marked = [link for link in links if is_marked(fabric[link.id], assessed.get(link.id), span)]
    optical = load_optical_evidence(connection, marked)
    moments = {id_: moments_to_judge(optical[id_], fabric[id_], span, until) for id_ in optical}
    contexts, limits = defaultdict(list), (settings.detector, settings.fabric, settings.alerts.recovered_within_db)
    # Each turn loads every link's next moment at once.
    for turn in range(max(map(len, moments.values()), default=0)):
        times = {link_id: own[turn] for link_id, own in moments.items() if turn < len(own)}
        earlier = load_fabric({link_id: at for link_id, at in times.items() if at < until})
        for link in (each for each in marked if each.id in times):
            as_of, then = times[link.id], earlier.get(link.id, fabric[link.id])
            evidence = Evidence(link, optics_until(optical[link.id], span, as_of), then)
            contexts[link.id].append(link_context(evidence, as_of, *limits))
    for link in links:
        missing = missing_data(link, fabric[link.id], assessed.get(link.id), span, settings.fabric)
        is_congested = link.id in congested or any(port.health.congested for port in fabric[link.id].ports)
        yield _LinkReview(link.name, missing, is_congested, *judge_suspect(contexts[link.id], span))
