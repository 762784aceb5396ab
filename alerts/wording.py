"""The page that on-call reads: both ends, the fiber, how much, where, the evidence and what to do."""

from collections.abc import Sequence
from urllib.parse import quote

from detector.assessment import Assessment
from detector.incidents import Incident, Member, Page, Part, Suspect
from detector.links import Link
from detector.wording import describe_budget, describe_finding, describe_loss_change

_MAX_FINDINGS = 3
_MAX_REASONS = 3
_MAX_OTHER_LINKS = 8
# Slack cuts a block at 3,000 characters, and pagers sooner.
_MAX_LINE_CHARS = 700
_MAX_TITLE_CHARS = 250


def link_page(link: Link, assessment: Assessment) -> Page:
    optics = assessment.optics
    changes = [*map(describe_finding, optics.findings), *map(describe_loss_change, optics.loss_changes)]
    measured = [f"{'; '.join(_first(changes, _MAX_FINDINGS))}."] if changes else []
    if optics.budget_left_db is not None and (changes or optics.is_over_budget):
        measured.append(f"{describe_budget(optics.budget_left_db)}.")
    evidence = _line(" ".join(assessment.reasons[:_MAX_REASONS]))
    lines = (_line(" ".join(measured)), f"{evidence} {_line(assessment.action or '')}".strip())
    return Page(_line(link.title, _MAX_TITLE_CHARS), "\n".join(filter(None, lines)))


def incident_page(incident: Incident, members: Sequence[Member], repeat_days: float) -> Page:
    """`members` are those to tell of, worst first."""
    lead, others = members[0], members[1:]
    title, lines = lead.page.title, [lead.page.text]
    if others:
        shared = describe_suspects(incident.suspects)
        title = _line(f"{len(members):,} links on {shared}" if shared else f"{len(members):,} links", _MAX_TITLE_CHARS)
        names = _first([member.page.title for member in others], _MAX_OTHER_LINKS)
        lines = [f"{lead.page.title}: {lead.page.text}", _line(f"Also {'; '.join(names)}.")]
        if shared and incident.impact:
            lines.insert(0, _line(f"They failed together, so look at {shared} first."))
    if repeater := next((member for member in members if member.repeat_offender), None):
        whose = repeater.page.title if others else "this link"
        lines.append(
            f"Repeat offender: {whose} has had {repeater.earlier_incidents + 1} incidents in {repeat_days:g} days."
        )
    return Page(title, "\n".join(filter(None, lines)))


def describe_suspects(suspects: Sequence[Suspect]) -> str:
    names = {part: [each.name for each in suspects if each.part is part] for part in Part}
    is_placed = any(each.part is Part.PANEL and each.along_m is not None for each in suspects)
    if is_placed or not (names[Part.TRUNK] or names[Part.DEVICE]):
        return " or ".join(_named(Part.PANEL, name) for name in names[Part.PANEL])
    return " or ".join((*(_named(Part.TRUNK, name) for name in names[Part.TRUNK]), *names[Part.DEVICE]))


def incident_path(incident_id: int) -> str:
    return f"/incidents/{incident_id}"


def link_path(name: str) -> str:
    return f"/links/{quote(name, safe='')}"


def _named(part: Part, name: str) -> str:
    return name if part in name.casefold() else f"{part} {name}"


def _first(items: Sequence[str], most: int) -> list[str]:
    return [*items[:most], f"and {len(items) - most:,} more"] if len(items) > most else list(items)


def _line(text: str, most_chars: int = _MAX_LINE_CHARS) -> str:
    """A name from a user's file can neither start a line of its own nor carry a terminal's control codes."""
    line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    return line if len(line) <= most_chars else f"{line[: most_chars - 1]}…"
