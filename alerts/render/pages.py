"""The page that on-call reads: both ends, the fiber, how much, where, the evidence and what to do."""

from collections.abc import Iterator, Sequence
from datetime import UTC, tzinfo
from typing import NamedTuple

from alerts.render.assessment import Wording
from alerts.render.findings import describe_budget, describe_measured
from alerts.render.plant import describe_element, describe_part, describe_rack_unit
from alerts.render.progress import describe_exit, describe_wait
from detector.model.assessment import Condition, Episode
from detector.model.formatting import counted, describe_time, listed, printable
from detector.model.incidents import FailureMode, Incident, IncidentKind, Member, MemberState, Trouble, Wait
from detector.model.shared_parts import PartKind, SharedPart

_MAX_FINDINGS = 3
_MAX_OTHER_LINKS = 8
# Slack cuts a block at 3,000 characters, and pagers sooner.
_MAX_LINE_CHARS = 700
_MAX_TITLE_CHARS = 250

_VERBS = {
    FailureMode.PAST: "had trouble",
    FailureMode.DRIFT: "drifted",
    FailureMode.OVER_BUDGET: "went over budget",
    FailureMode.FLAPPING: "began to flap",
    FailureMode.MODULE_FAULT: "reported module faults",
    FailureMode.REDUCED_RATE: "fell to a lower rate",
    FailureMode.ERRORS: "began to count errors",
    FailureMode.DOWN: "went down",
}
_CHECKS = {
    PartKind.DEVICE: "its power, its temperature and its own log",
    PartKind.RACK: "its power, its cooling and any work going on there",
    PartKind.ZONE: "its cooling and its power",
    PartKind.SITE: "power, cooling, and any rollout or restart of drivers, firmware or the subnet manager",
}


class Page(NamedTuple):
    """What on-call reads. It is plain text, and holds names from users' files."""

    title: str
    text: str


def link_text(trouble: Trouble, zone: tzinfo) -> str:
    wording = _wording(zone)
    reasons = _line(" ".join(wording.sentences(trouble.reasons)))
    lines = (
        _measured(trouble, zone),
        f"{reasons} {_line(wording.advice(trouble.action) or '')}".strip(),
        _line(" ".join(f"{end.device} is at {describe_rack_unit(end.rack, end.unit)}." for end in trouble.ends)),
        _line(f"From end A, it passes {'; '.join(map(describe_element, trouble.panels))}." if trouble.panels else ""),
    )
    return trouble.version_1_text or "\n".join(filter(None, lines))


def link_summary(trouble: Trouble, zone: tzinfo) -> str:
    """What was seen, with no advice."""
    seen = (trouble.version_1_text, _measured(trouble, zone), *_wording(zone).sentences(trouble.reasons[:1]))
    return _line(" ".join(seen))


def incident_page(incident: Incident, zone: tzinfo = UTC) -> Page:
    """Words an incident as a title and a few lines of bounded length, however many links it has."""
    if incident.version_1_page:
        return Page(*incident.version_1_page)
    members = sorted(incident.present or _last_of_each_link(incident), key=Member.rank)
    lead, others = members[0], members[1:]
    progress = _progress(incident, members, zone)
    # Advice is for trouble that stands, and a fiber's own advice misleads where equipment is at fault.
    wants_action = not incident.resolved_at and not all(map(_is_mended, members))
    advises_link = wants_action and not (others and incident.blames_equipment)
    lead_text = (link_text if advises_link else link_summary)(lead.trouble, zone)
    if lead_text and (lead.exit or lead.is_clear) and not (advises_link or lead.trouble.episodes):
        # Reasons are in the present tense, such as "which has not come back".
        lead_text = f"As last reported: {lead_text}"
    lines = [progress, *_causes(incident, members, wants_action, zone)]
    if others:
        title = f"{len(members):,} links {_where(incident.suspects)}"
        names = _first([member.title for member in others], _MAX_OTHER_LINKS)
        lines += [
            f"{_line(lead.title, _MAX_TITLE_CHARS)}: {lead_text}".rstrip(": "),
            _line(f"Also {'; '.join(names)}."),
        ]
    else:
        title = lead.title
        lines.append(lead_text)
    if not incident.blames_equipment and (repeater := next((each for each in members if each.repeat_offender), None)):
        whose, count = (
            _line(repeater.title, _MAX_TITLE_CHARS) if others else "this link",
            repeater.earlier_incidents + 1,
        )
        lines.append(f"Repeat offender: {whose} has had {count} incidents in {repeater.repeat_days:g} days.")
    return Page(_line(title, _MAX_TITLE_CHARS), "\n".join(filter(None, lines)))


def last_wait(members: Sequence[Member]) -> Wait | None:
    """Returns the wait that will end last, or None unless every link waits for something."""
    waits = [member.wait for member in members if member.wait]
    if not waits or len(waits) < len(members):
        return None
    open_ended = (wait for wait in waits if wait.reason.is_for_proof or not wait.until)
    return next(open_ended, None) or max(waits, key=lambda wait: wait.until.timestamp() if wait.until else 0)


def _wording(zone: tzinfo) -> Wording:
    """A page's wording: with dates, as it is read on later days, and pointing to forms, as it is read on a phone."""
    return Wording(zone, has_forms=True)


def _describe_episode(episode: Episode, zone: tzinfo) -> str:
    errors = counted(episode.errors, "physical error") if episode.errors else "a BER past its limit"
    amount = errors if episode.condition is Condition.ERRORS else counted(episode.drops, "drop")
    return f"{amount} from {describe_time(episode.since, zone)} to {describe_time(episode.until, zone)}"


def _progress(incident: Incident, members: Sequence[Member], zone: tzinfo) -> str:
    if incident.resolved_at and (exit := incident.history[-1].exit):
        return f"Resolved at {describe_time(incident.resolved_at, zone)}. {describe_exit(exit)}"
    if wait := last_wait(members):
        return describe_wait(wait, zone)
    back = sum(member.is_clear for member in members)
    return f"{back:,} of these {len(members):,} links {'is' if back == 1 else 'are'} back." if back else ""


def _causes(incident: Incident, members: Sequence[Member], wants_action: bool, zone: tzinfo) -> Iterator[str]:
    if not incident.suspects:
        return
    first, is_group = incident.suspects[0], len(members) > 1
    # An audit finds a fault that was there already, so nothing is known of when or how it began.
    is_audit = all(member.trouble.kind is IncidentKind.OUT_OF_SPEC for member in members)
    if first.changed_at:
        changed = f"the cooling change in {first.name} at {describe_time(first.changed_at, zone)}"
        verb = f"{'were' if is_group else 'was'} found out of spec" if is_audit else "drifted"
        yield _line(f"{'They' if is_group else 'It'} {verb} after {changed}.")
    elif is_group and is_audit and first.kind is PartKind.SITE:
        yield "They were found out of spec at the same time, and may each have a cause of their own: see their pages."
    elif is_group and first.kind.is_equipment:
        verb = "were found out of spec" if is_audit else _VERBS[incident.mode]
        began = f"They {verb} together, from {describe_time(min(each.since for each in members), zone)}"
        check = f", so look at {_names(incident.suspects)} and not at the fibers: check {_CHECKS[first.kind]}"
        yield _line(f"{began}{check if wants_action else ''}.")
    elif is_group and first.kind is PartKind.MODULE and wants_action:
        links = listed([member.link for member in members])
        yield _line(f"They share {_names(incident.suspects)}, so start there. Pulling the module takes down {links}.")
    elif is_group and incident.alert.is_page and wants_action:
        yield _line(f"They failed together, so look at {_names(incident.suspects)} first.")


def _is_mended(member: Member) -> bool:
    """Whether the link shows no trouble, or its repair is on record."""
    is_held = member.state is MemberState.SUPPRESSED
    return not is_held and (member.is_clear or bool(member.wait and member.wait.reason.is_for_proof))


def _last_of_each_link(incident: Incident) -> list[Member]:
    """Each link's last membership, without the links that moved to another incident unless all did."""
    last = list({member.link_id: member for member in incident.members}.values())
    return [member for member in last if member.exit and not member.has_moved] or last


def _where(suspects: Sequence[SharedPart]) -> str:
    if not suspects:
        return ""
    match suspects[0].kind:
        case PartKind.SITE:
            return "across the site"
        case PartKind.COOLING_CHANGE:
            return f"after the cooling change in {suspects[0].name}"
        case PartKind.RACK | PartKind.ZONE:
            return f"in {_names(suspects)}"
        case _:
            return f"on {_names(suspects)}"


def _names(suspects: Sequence[SharedPart]) -> str:
    def named(part: SharedPart) -> str:
        if part.kind is PartKind.SITE:
            return "the site"
        return part.name if part.kind is PartKind.DEVICE else describe_part(part.kind, part.name)

    return " or ".join(map(named, suspects))


def _measured(trouble: Trouble, zone: tzinfo) -> str:
    optics, changes = trouble.optics, describe_measured(trouble.optics)
    measured = [f"{'; '.join(_first(changes, _MAX_FINDINGS))}."] if changes else []
    if optics.budget_left_db is not None and (changes or optics.is_over_budget):
        measured.append(f"{describe_budget(optics.budget_left_db)}.")
    if trouble.episodes:
        episodes = _first([_describe_episode(each, zone) for each in trouble.episodes], _MAX_FINDINGS)
        measured.append(f"The link had {'; '.join(episodes)}. Its samples arrived after that was over.")
    return _line(" ".join(measured))


def _first(items: Sequence[str], most: int) -> list[str]:
    return [*items[:most], f"and {len(items) - most:,} more"] if len(items) > most else list(items)


def _line(text: str, most_chars: int = _MAX_LINE_CHARS) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= most_chars else f"{line[: most_chars - 1]}…"
