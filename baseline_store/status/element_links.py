"""The links of one panel, trunk, splitter or module. A cross-connect may have thousands, so each query is bounded."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, func, or_, select, true

from baseline_store.db.bulk import as_record
from baseline_store.plant.elements import ElementUse, element_key, use_from_row
from baseline_store.plant.links import name_key
from baseline_store.plant.tables import link_elements, links, repairs
from baseline_store.status.tables import WORST_FIRST, link_status
from detector.model.assessment import State
from detector.model.elements import ElementKind
from detector.model.stored import StoredRepair

_IS_CURRENT = link_elements.c.until.is_(None)
_OTHERS = select(link_elements.c.link_id).where(
    _IS_CURRENT,
    link_elements.c.link_id != bindparam("link_id"),
    *(link_elements.c[name] == bindparam(name) for name in ("kind", "key", "rack_key")),
)
_WORST_OTHERS = select(links.c.name, link_status.c.state, func.count().over().label("total")).join(link_status)
_WORST_OTHERS = _WORST_OTHERS.where(links.c.id.in_(_OTHERS)).order_by(*WORST_FIRST).limit(bindparam("most"))


class NamedUse(NamedTuple):
    use: ElementUse
    link: str
    state: State


def worst_others(connection: Connection, use: ElementUse, most: int) -> tuple[int, list[tuple[str, State]]]:
    """How many other links are on the element, and the names and states of the worst."""
    kind, key, rack_key = element_key(use.element)
    values = {"kind": kind.value, "key": key, "rack_key": rack_key, "link_id": use.link_id, "most": most}
    rows = connection.execute(_WORST_OTHERS, values).all()
    return rows[0].total if rows else 0, [(row.name, State(row.state)) for row in rows]


class ElementRows:
    """Queries on the links of one element. Panels in several racks may share a name, until `keep_to` picks a rack."""

    def __init__(self, connection: Connection, kind: ElementKind, name: str) -> None:
        self._connection = connection
        self._where: list[ColumnElement[bool]] = [
            link_elements.c.key == name_key(name),
            link_elements.c.kind == kind.value,
        ]

    def racks(self) -> list[str]:
        named = select(func.min(link_elements.c.rack)).where(*self._where, link_elements.c.rack_key != "")
        return sorted(self._connection.scalars(named.group_by(link_elements.c.rack_key)))

    def keep_to(self, rack: str | None) -> None:
        self._where.append(link_elements.c.rack_key == name_key(rack or ""))

    def count_links(self) -> int:
        query = select(func.count(link_elements.c.link_id.distinct())).where(*self._where, _IS_CURRENT)
        return self._connection.scalar(query) or 0

    def worst_first(self, skip: int, most: int) -> list[NamedUse]:
        return self._named(_IS_CURRENT, (*WORST_FIRST, link_elements.c.id), skip, most)

    def latest(self, most: int) -> list[NamedUse]:
        """The uses of the element that began or ended most recently."""
        changed_at = func.coalesce(link_elements.c.until, link_elements.c.since)
        return self._named(true(), (changed_at.desc(), link_elements.c.id.desc()), 0, most)

    def repairs(self, most: int) -> list[tuple[StoredRepair, str]]:
        """The latest repairs of any part of its links while they ran through it, each with its link's name."""
        meanwhile = (
            repairs.c.recorded_at >= link_elements.c.since,
            or_(_IS_CURRENT, repairs.c.at <= link_elements.c.until),
        )
        ids = select(repairs.c.id).join(link_elements, link_elements.c.link_id == repairs.c.link_id)
        query = (
            select(repairs, links.c.name)
            .join(links, links.c.id == repairs.c.link_id)
            .where(
                repairs.c.id.in_(ids.where(*self._where, *meanwhile).correlate(None)), repairs.c.withdrawal.is_(None)
            )
        )
        rows = self._connection.execute(query.order_by(repairs.c.at.desc()).limit(most))
        return [(as_record(row, StoredRepair), row.name) for row in rows]

    def _named(
        self, condition: ColumnElement[bool], order: Collection[ColumnElement[Any]], skip: int, most: int
    ) -> list[NamedUse]:
        query = select(link_elements, links.c.name.label("link"), link_status.c.state)
        query = query.select_from(link_elements.join(links).join(link_status)).where(*self._where, condition)
        rows = self._connection.execute(query.order_by(*order).offset(skip).limit(most))
        return [NamedUse(use_from_row(row), row.link, State(row.state)) for row in rows]
