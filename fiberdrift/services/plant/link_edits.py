"""The one way in which the cable map is written: with its history, its trunks and its ports' names."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from baseline_store.db.bulk import claim
from baseline_store.plant.elements import record_cabling
from baseline_store.plant.link_history import add_link_events, link_events
from baseline_store.plant.links import add_links, lock_links, name_key, new_paths, update_links
from baseline_store.plant.trunks import Trunk, ensure_trunks, links_in_trunks, set_strand_counts
from baseline_store.samples.port_names import Alias, hold_port_names, set_link_ports
from detector.model.bounds import MAX_NOTE_CHARS
from detector.model.errors import InputError
from detector.model.formatting import describe_time
from detector.model.links import FieldChange, Link, Side, Stage
from detector.model.stored import LinkEvent, LinkEventKind
from fiberdrift.runtime.batch import Batch
from fiberdrift.services.plant.link_fields import Applications, changes_between, with_path_values
from fiberdrift.services.plant.measured_paths import fit_event_tables
from fiberdrift.services.retests.comparing import compare_waiting
from ingest.files.times import parse_time

PLANT = "plant"
"""The name of the lock that is taken to add baselines or to edit the cable map."""
_TRUNK_FIELDS = ("trunk", "trunk_first_strand")
_END_FIELDS = ("a_device", "a_port", "b_device", "b_port")


class Edit(Struct, frozen=True, dict=True):
    before: Link | None
    after: Link
    at: datetime
    reason: str = ""
    new_glass: bool = False
    aliases: tuple[tuple[Side, str, str], ...] = ()
    """Other devices and ports that its ends go by."""

    @cached_property
    def changes(self) -> tuple[FieldChange, ...]:
        return changes_between(self.before, self.after) if self.before else ()

    @property
    def action(self) -> LinkEventKind | None:
        """The kind of history event that this edit makes, or None where nothing changes."""
        if not self.before or self.before == self.after:
            return None if self.before else LinkEventKind.ADDED
        fields = {change.field for change in self.changes}
        actions = (
            (LinkEventKind.RECABLED, self.new_glass),
            (LinkEventKind.RETIRED, "stage" in fields and not self.after.is_live),
            (LinkEventKind.RENAMED, "link" in fields),
            (LinkEventKind.MOVED, self.before.a and fields.intersection(_END_FIELDS)),
            (LinkEventKind.STAGED, "stage" in fields),
        )
        return next((action for action, holds in actions if holds), LinkEventKind.CHANGED)


def retirement(link: Link, at: datetime, reason: str) -> Edit:
    return Edit(link, replace(link, stage=Stage.RETIRED), at, reason)


def hold_plant(batch: Batch) -> None:
    """Keeps other editors out until the commit. Call it before reading the links that are to be edited."""
    claim(batch.connection, PLANT)
    hold_port_names(batch.connection)


def check_not_ahead(at: datetime, now: datetime) -> None:
    if at > now:
        raise InputError(f"{describe_time(at, UTC)} is still to come: record it once it has happened")


def apply_edits(batch: Batch, edits: Sequence[Edit], by: str) -> list[Edit]:
    """Stores the edits with their history, and returns them in the order given, each with its link as stored."""
    connection = batch.connection
    trunks = ensure_trunks(connection, (use.name for edit in edits for use in edit.after.trunks), batch.now)
    edits = [_with_first_spelling(edit, trunks) for edit in edits]
    lock_links(connection, (e.before.id for e in edits if e.before and (e.before != e.after or e.new_glass)))
    paths = _paths_of_new_glass(batch, [edit for edit in edits if edit.new_glass])
    edits = [replace(e, after=replace(e.after, path_id=next(paths))) if e.new_glass else e for e in edits]
    update_links(connection, (edit.after for edit in edits if edit.before and edit.before != edit.after))
    added = iter(add_links(connection, [edit.after for edit in edits if not edit.before], batch.now))
    edits = [edit if edit.before else replace(edit, after=next(added)) for edit in edits]
    changed = [edit for edit in edits if edit.before != edit.after]
    add_link_events(connection, (_event(edit, action, by) for edit in changed if (action := edit.action)))
    record_cabling(connection, ((edit.after, edit.at) for edit in changed))
    _keep_strand_counts(batch, changed, {name_key(name): trunk for name, trunk in trunks.items()})

    aliases = (Alias(edit.after.id, *alias) for edit in edits for alias in edit.aliases)
    renamed = [edit.after for edit in edits if edit.before != edit.after or edit.aliases]
    batch.touch(set_link_ports(connection, renamed, batch.now, aliases, Applications.of(batch.settings).port_names))
    batch.touch(edit.after.id for edit in changed)
    fit_event_tables(connection, [e.after for e in changed if e.before and e.before.length_m != e.after.length_m])
    compare_waiting(batch, (edit.after for edit in changed if edit.before and edit.after.trunk))
    return edits


def _with_first_spelling(edit: Edit, trunks: Mapping[str, Trunk]) -> Edit:
    """Respells the edit's trunk as it was first stored."""
    if not (name := edit.after.trunk) or name == trunks[name].name:
        return edit
    return replace(edit, after=with_path_values(replace(edit.after, trunk=trunks[name].name)))


def _keep_strand_counts(batch: Batch, edits: Sequence[Edit], trunks: Mapping[str, Trunk]) -> None:
    """Updates trunks' strand counts. One stays when the link that gave it leaves, and goes when its cell is emptied."""

    def given(link: Link) -> dict[str, int | None]:
        return {name_key(use.name): use.cable.strands for use in link.trunks}

    edited = [(given(edit.before), given(edit.after)) for edit in edits if edit.before]
    counts: dict[str, int | None] = {key: None for was, now in edited for key in now if was.get(key) and not now[key]}
    for link in (*links_in_trunks(batch.connection, map(trunks.__getitem__, counts)), *(e.after for e in edits)):
        if link.is_live:
            counts |= {key: count for key, count in given(link).items() if count and key in trunks}
    set_strand_counts(batch.connection, {trunks[k].path_id: n for k, n in counts.items() if n != trunks[k].strands})


def _paths_of_new_glass(batch: Batch, edits: Sequence[Edit]) -> Iterator[int]:
    """A new path id for each edit, or the old one, with its baselines, if a link returns to the trunk it just left."""
    earlier = link_events(batch.connection, (edit.after.id for edit in edits), LinkEventKind.RECABLED)
    for edit, fresh in zip(edits, new_paths(batch.connection, len(edits), batch.now), strict=True):
        last = earlier[edit.after.id][-1] if earlier[edit.after.id] else None
        undone = {(field, was, now) for field, now, was in _glass_changes(edit.changes)}
        goes_back = last and undone and undone == _glass_changes(last.changes)
        yield (last.former_path_id if last and goes_back else None) or fresh


def _glass_changes(changes: Iterable[FieldChange]) -> set[tuple[str, str, str]]:
    """The changes to the trunk's columns or else to `path`, which alone shows a trunk other than the main one."""
    every = {(change.field, change.before, change.after) for change in changes}
    return {each for each in every if each[0] in _TRUNK_FIELDS} or {each for each in every if each[0] == "path"}


def _event(edit: Edit, action: LinkEventKind, by: str) -> LinkEvent:
    before, link = edit.before, edit.after
    if not before:
        ends = [FieldChange("ends", "", link.title)] if link.a else []
        return LinkEvent.of(link, action, ends, edit.at, by, edit.reason)
    return replace(
        LinkEvent.of(link, action, edit.changes, edit.at, by, edit.reason),
        former_path_id=before.path_id if edit.new_glass else None,
        former_key=name_key(before.name) if name_key(before.name) != name_key(link.name) else None,
    )


def checked_note(text: str) -> str:
    if len(text) > MAX_NOTE_CHARS or "\0" in text:
        raise InputError(f"a name or a note has at most {MAX_NOTE_CHARS:,} characters, and no NUL")
    return text


def time_of_change(typed: str | None, batch: Batch) -> datetime:
    """Reads when something was done. The default is now."""
    at = parse_time(typed, batch.settings.zone, batch.now) if typed else batch.now
    check_not_ahead(at, batch.now)
    return at
