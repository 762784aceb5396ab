"""The sentences of `explain`. The `Described` records are its JSON output, so their fields must not change."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, tzinfo

from msgspec import field
from msgspec.structs import asdict

from alerts.render.assessment import Wording
from detector.model.assessment import Cause
from detector.model.explanation import DataGap, Explanation, JobScope, JobVerdict, LogGap, MissingData, Suspect
from detector.model.formatting import capitalized, counted, describe_time, listed
from detector.model.samples import LogEvent

_MOST_NAMES = 5
_MOST_LOG_HOSTS = 3
_BLAME = {
    Cause.FIBER: "Fiber is the likely cause",
    Cause.TRANSCEIVER: "A transceiver is the likely cause, not the fiber",
    Cause.NOT_OPTICAL: "The likely cause is not optical",
}
_MISSING = {
    MissingData.COUNTERS: "no counters",
    MissingData.COUNTERS_AT_THAT_TIME: "no counters at that time",
    MissingData.COUNTERS_FROM_A: "no counters from end A",
    MissingData.COUNTERS_FROM_B: "no counters from end B",
    MissingData.STUCK_COUNTER: "a stuck counter",
    MissingData.BASELINE: "no baseline",
}
_UNCOUNTED = frozenset({MissingData.COUNTERS, MissingData.COUNTERS_AT_THAT_TIME})
_NO_FAILURE = "The log has no NCCL, PyTorch or kernel line that tells of a failure"
_JUST_ENDED = "is taken to have just ended. If it did not, give the time."
_LOG_GAPS = {
    LogGap.NO_FAILURE: f"{_NO_FAILURE}.",
    LogGap.NO_FAILURE_OR_TIME: f"{_NO_FAILURE}, so the job {_JUST_ENDED}",
    LogGap.NO_TIMES: f"The log's lines have no times, so it {_JUST_ENDED}",
}


class DescribedSuspect(Suspect, frozen=True, kw_only=True):
    evidence: tuple[str, ...]
    advice: str | None = field(name="action")


class DescribedGap(DataGap, frozen=True):
    reason: str


class DescribedExplanation(JobScope, frozen=True, kw_only=True):
    verdict: str
    verdict_kind: JobVerdict
    timezone: str
    """The zone that was assumed for times that gave none."""
    suspects: list[DescribedSuspect]
    background: list[DescribedSuspect]
    log_points_to: list[str]
    also: list[str]
    lacking_data: list[DescribedGap]


def describe_explanation(answer: Explanation, zone: tzinfo, now: datetime) -> DescribedExplanation:
    # The heading gives the failure's date, so times near it go without one.
    wording = Wording(zone, min(answer.end, now))

    def described(suspect: Suspect) -> DescribedSuspect:
        evidence, advice = wording.evidence(suspect), wording.advice(suspect.action)
        return DescribedSuspect(**asdict(suspect), evidence=evidence, advice=advice)

    return DescribedExplanation(
        **{name: getattr(answer, name) for name in JobScope.__struct_fields__},
        verdict=_verdict(answer),
        verdict_kind=answer.verdict,
        timezone=str(zone),
        suspects=list(map(described, answer.suspects)),
        background=list(map(described, answer.background)),
        log_points_to=list(_log_lines(answer.log_lines, zone)),
        also=list(_notes(answer, zone)),
        lacking_data=[
            DescribedGap(gap.link, gap.missing, listed([_MISSING[each] for each in gap.missing])) for gap in answer.gaps
        ],
    )


def _verdict(answer: Explanation) -> str:
    match answer.verdict, answer.logged_cause:
        case JobVerdict.LINK, _:
            first = answer.suspects[0]
            lead = _BLAME.get(first.cause or Cause.UNDETERMINED, "The first suspect, with its cause undetermined")
            return f"{lead}: {first.title}."
        case JobVerdict.LOGGED_CAUSE, LogEvent(host=host, points_to=points_to):
            return f"The likely cause is {f'on {host}' if host else 'in the job'}, by the logs: {points_to}."
        case JobVerdict.NO_LINK_CHECKED, _:
            no_host = "the log names no host, so give the job's hosts"
            why = "none of the hosts is in the cable map" if answer.hosts else no_host
            return f"There is no optical evidence, but no link was checked: {why}."
    uncounted = sum(not _UNCOUNTED.isdisjoint(gap.missing) for gap in answer.gaps)
    blind = f", but {uncounted:,} of them had no counters" if uncounted else ""
    return f"There is no optical evidence on the {counted(answer.links_checked, 'link')} checked{blind}."


def _log_lines(groups: Iterable[Sequence[LogEvent]], zone: tzinfo) -> Iterator[str]:
    """A sentence for each group of lines that point to one thing."""
    for group in groups:
        first, points_to = group[0], group[0].points_to or ""
        places = list(dict.fromkeys(":".join(filter(None, (each.host, each.device))) for each in group if each.host))
        where = f" on {_some(places, _MOST_LOG_HOSTS)}" if places else ""
        when = "" if first.at_is_assumed else f", from {first.at.astimezone(zone):%H:%M:%S %Z}"
        yield f"{capitalized(points_to)} ({counted(len(group), f'{first.kind} line')}{where}{when})."


def _notes(answer: Explanation, zone: tzinfo) -> Iterator[str]:
    if job := answer.job:
        end = f"ended at {describe_time(job.ended_at, zone)} as {job.state}" if job.ended_at else f"is {job.state}"
        yield f"Slurm's job {job.id} started at {describe_time(job.started_at, zone)}, and {end}."
    if answer.log_gap:
        yield _LOG_GAPS[answer.log_gap]
    yield from (f"In the hosts' stored logs: {line}" for line in _log_lines(answer.other_stored_lines, zone))
    if answer.restarted_devices:
        yield f"{_some(answer.restarted_devices)} restarted or went off at about that time."
    if congested := answer.congested_links:
        yield f"Congestion showed in that hour on {counted(len(congested), 'link')}: {_some(congested)}."


def _some(names: Sequence[str], most: int = _MOST_NAMES) -> str:
    return listed(names if len(names) <= most else [*names[:most], f"{len(names) - most:,} more"])
