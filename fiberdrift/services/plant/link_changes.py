"""Moving, renaming, retiring and staging links, one command at a time."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection

from baseline_store.plant.link_history import link_events
from baseline_store.plant.links import links_by_id, links_by_name, select_links
from baseline_store.plant.trunks import links_in_trunks, trunks_by_name, trunks_of
from baseline_store.samples.port_names import mapped_ports
from detector.model.bounds import MAX_NAME_CHARS
from detector.model.cabling import Cable
from detector.model.errors import InputError
from detector.model.links import End, Link, Origin, Stage
from detector.model.port_names import device_key, leg_label, same_device, spelling
from detector.model.stored import LinkEvent
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.lookup.scope import one_link, select_scope
from fiberdrift.services.plant.cable_map import on_other_glass
from fiberdrift.services.plant.link_edits import Edit, apply_edits, hold_plant, time_of_change
from fiberdrift.services.plant.link_fields import Applications, with_path_values
from fiberdrift.services.plant.strand_plan import overrun, trunk_notes
from ingest.formats.cable_map.records import is_host_port


class Move(NamedTuple):
    """What is new about a link. An end is written DEVICE:PORT."""

    a: str | None = None
    b: str | None = None
    a_rack: str | None = None
    b_rack: str | None = None
    name: str | None = None
    trunk: str | None = None
    first_strand: int | None = None
    new_glass: bool = False


def move_link(
    monitor: Monitor, link: str, move: Move, *, at: str | None = None, by: str, reason: str = ""
) -> tuple[Edit, list[str]]:
    """Moves or renames a link, and returns the edit and notes on its trunk. Only new glass loses the baselines."""
    with monitor.batch() as batch:
        hold_plant(batch)
        connection = batch.connection
        before = one_link(connection, link)
        after = Applications.of(batch.settings).with_aliases(_moved(before, move))
        new_glass = move.new_glass or on_other_glass(before, after)
        edit = Edit(before, after, time_of_change(at, batch), reason, new_glass)
        _check_move(connection, before, after)
        (edit,) = apply_edits(batch, [edit], by)
        moved_in = trunks_of(connection, [edit.after] if move.trunk or move.first_strand else [])
        return edit, trunk_notes(links_in_trunks(connection, moved_in))


def _moved(before: Link, move: Move) -> Link:
    keeps_trunk = not move.trunk or move.trunk.casefold() == (before.trunk or "").casefold()
    after = replace(
        before,
        name=_checked_name(move.name) if move.name else before.name,
        origin=Origin.PLAN if move.a and not before.a else before.origin,
        a=_moved_end(before.a, move.a, move.a_rack),
        b=_moved_end(before.b, move.b, move.b_rack),
        trunk=_checked_name(move.trunk) if move.trunk else before.trunk,
        trunk_first_strand=move.first_strand or (None if move.trunk else before.trunk_first_strand),
        trunk_strands=before.trunk_strands if keeps_trunk else None,
    )
    return with_path_values(_on_named_leg(before, after))


def _on_named_leg(before: Link, after: Link) -> Link:
    """Sets a splitter's leg number where its common end moves from a whole port to one of that port's legs."""

    def numbered(cable: Cable) -> Cable:
        was, now = (before.a, after.a) if cable.leg and cable.leg.common_at_a else (before.b, after.b)
        if not (cable.leg and was and now):
            return cable
        numbers = {leg_label(was.port, number, cable.leg.of): number for number in range(1, cable.leg.of + 1)}
        return replace(cable, leg=replace(cable.leg, number=numbers.get(now.port, cable.leg.number)))

    cabling = after.cabling
    return replace(after, cabling=cabling and replace(cabling, cables=tuple(map(numbered, cabling.cables))))


def stage_links(
    monitor: Monitor, names: Sequence[str], stage: Stage, *, at: str | None = None, by: str, reason: str = ""
) -> list[Edit]:
    with monitor.batch() as batch:
        hold_plant(batch)
        scope = select_scope(batch.connection, names)
        links = scope.links or links_in_trunks(batch.connection, scope.trunks)
        staged_at, pairs = time_of_change(at, batch), [(link, replace(link, stage=stage)) for link in links]
        _check_ports_are_free(batch.connection, pairs)
        return apply_edits(batch, [Edit(before, after, staged_at, reason) for before, after in pairs], by)


def mapped_links(monitor: Monitor) -> list[Link]:
    with monitor.database.read() as connection:
        return select_links(connection)


def history_of_link(monitor: Monitor, name: str) -> tuple[Link, list[LinkEvent]]:
    with monitor.database.read() as connection:
        link = one_link(connection, name)
        return link, link_events(connection, [link.id])[link.id]


def _checked_name(text: str) -> str:
    name = " ".join(text.split())
    if not 0 < len(name) <= MAX_NAME_CHARS or not name.isprintable():
        raise InputError(f"a name has 1 to {MAX_NAME_CHARS} printable characters")
    return name


def _moved_end(before: End | None, typed: str | None, rack: str | None) -> End | None:
    """The end after a move to `typed`, which is DEVICE:PORT. It keeps its rack only if it keeps its device."""
    end = before
    if typed:
        device, _, port = typed.strip().partition(":" if ":" in typed else " ")
        if not device.strip() or not port.strip():
            raise InputError(f"{typed!r} is not an end: write it like leaf-08:1/23")
        end = End(_checked_name(device), _checked_name(port), is_host=is_host_port(port.strip()))
        if before and same_device(before.device, end.device):
            end = replace(before, port=end.port)
    return replace(end, rack=_checked_name(rack)) if end and rack else end


def _check_move(connection: Connection, before: Link, after: Link) -> None:
    if bool(after.a) != bool(after.b):
        raise InputError(f"{before.name} has no ends yet: give both --a and --b")
    if after.a and after.b and str(after.a).casefold() == str(after.b).casefold():
        raise InputError(f"both ends would be {after.a}")
    other = links_by_name(connection, [after.name]).get(after.name)
    if other and other.id != before.id:
        raise InputError(f"the name {after.name} is taken, by {other.title}")
    _check_ports_are_free(connection, [(before, after)])
    trunks = trunks_by_name(connection, (use.name for use in after.trunks))
    for use in after.trunks:
        if use.name in trunks and use.cable.first_strand and (fault := overrun(use, trunks[use.name].strands)):
            raise InputError(fault)


def _check_ports_are_free(connection: Connection, pairs: Sequence[tuple[Link, Link]]) -> None:
    wanted = {
        (device_key(end.device), spelling(end.port)): (end, after.id)
        for before, after in pairs
        for end in after.ends
        if after.is_live and not (before.is_live and str(end) in map(str, before.ends))
    }
    for port in mapped_ports(connection, {device for device, _ in wanted}):
        end, link_id = wanted.get((device_key(port.device), spelling(port.port)), (None, 0))
        if end and not port.retired and port.link_id != link_id and same_device(port.device, end.device):
            owner = links_by_id(connection, [port.link_id])[port.link_id]
            advice = "move or retire that first, or import both changes at once"
            raise InputError(f"{end} is an end of {owner.name}: {advice}")
