"""The parts of the plant, and the work that was done on them, in words."""

from detector.model.elements import Element, ElementKind
from detector.model.formatting import describe_distance
from detector.model.optics import Repair
from detector.model.segments import TRUNK

_WITHIN = {
    ElementKind.PANEL: "port",
    ElementKind.TRUNK: "from strand",
    ElementKind.SPLITTER: "leg",
    ElementKind.MODULE: "in",
}


def describe_element(element: Element) -> str:
    """Says where to find it, from the outside in.

    >>> describe_element(Element(ElementKind.PANEL, "PP-3", "N1", "40", "7"))
    'rack N1, U40, panel PP-3, port 7'
    """
    named = describe_part(element.kind, element.name)
    within = element.port and f"{_WITHIN[element.kind]} {element.port}"
    return ", ".join(filter(None, (describe_rack_unit(element.rack, element.unit), named, within)))


def describe_part(kind: str, name: str) -> str:
    """The part's kind and name, or the name alone where it has the kind in it, as "panel PP-3" does."""
    return name if kind in name.casefold() else f"{kind} {name}"


def describe_rack_unit(rack: str | None, unit: str | None) -> str:
    return ", ".join(
        filter(None, (rack and f"rack {rack}", unit and f"U{unit}" if (unit or "")[:1].isdigit() else unit))
    )


def describe_cables(name: str) -> str:
    """
    >>> describe_cables("cord_a"), describe_cables("cable_3")
    ('cord at end A', 'cable 3')
    """
    return f"cord at end {name[-1].upper()}" if name.startswith("cord") else name.replace("_", " ")


def describe_work(repair: Repair) -> str:
    text = repair.action.replace("_", " ") + (f" at end {repair.end}" if repair.end else "")
    # A path of three cables has one trunk, which needs no name.
    return f"{text} at {repair.element.name}" if repair.element and not repair.end and repair.cables != TRUNK else text


def describe_repair(repair: Repair) -> str:
    text = describe_work(repair)
    if repair.span_m and repair.span_m[0] == repair.span_m[1]:
        place = describe_distance(repair.span_m[0])
        text += f" ({place})" if repair.element or repair.end else f" at {place}"
    text += f" by {repair.by}" if repair.by else ""
    return f"{text} ({repair.note})" if repair.note else text
