"""Splitting a result's name into the cable's label and the fiber, wavelength and direction that instruments add."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TypeVar

from msgspec import UNSET
from msgspec.structs import replace
from sqlalchemy import Connection

from baseline_store.plant.links import links_by_name
from baseline_store.plant.trunks import Trunk, trunks_by_name
from detector.model.errors import InputError
from detector.model.links import Direction, Link
from detector.model.records import FiberRecord, LossTest
from ingest.formats.records.fibers import MAX_FIBERS_IN_A_CELL
from ingest.formats.sor.names import LabelSplit, parse_trace_name, split_label
from ingest.wire.messages import MeasuredLoss, TraceMessage

FindLabel = Callable[[str], Link | Trunk | None]
Result = TypeVar("Result", bound=FiberRecord | MeasuredLoss)


def match_label(name: str, find: FindLabel) -> LabelSplit | None:
    """The way to split the name that starts with a known label. Raises InputError where two fit."""
    named = parse_trace_name(f"{name}.sor")
    if named.fits and find(named.link):
        # The error below tells users to rename a file to this form, so it must always be taken as it is.
        return LabelSplit(named.link, named.fiber, named.direction, named.wavelength_nm)
    fitting: dict[str, LabelSplit] = {}
    for split in split_label(name):
        if (found := find(split.label)) and _fits(split, found):
            if isinstance(found, Link) and not found.a and split.label == name:
                # An earlier file of this name made the link, and its baselines are there.
                return split
            fitting.setdefault(found.name, split)
    if len(fitting) > 1:
        (one, first), (other, second), *_ = fitting.items()
        raise InputError(
            f"its name fits both {one} and {other}: which is it? "
            f"Name it {first.label}-Fiber{first.fiber or 1} or {second.label}-Fiber{second.fiber or 1}"
        )
    return next(iter(fitting.values()), None)


def _fits(split: LabelSplit, found: Link | Trunk) -> bool:
    """Whether the split is plausible. A bare number at the end may be a fiber, or a part of another cable's label."""
    if not split.is_bare_number or not isinstance(found, Link):
        return True
    # With no cable map, L1-2 is as likely to be a new link as a fiber of L1.
    is_told_apart = found.a or split.direction or split.wavelength_nm
    return bool(is_told_apart) and (split.fiber or 1) <= MAX_FIBERS_IN_A_CELL


def stored_labels(connection: Connection, names: Iterable[str]) -> FindLabel:
    """Looks up at once every label that these names may start with."""
    labels = {split.label for name in names for split in split_label(name)}
    links, trunks = links_by_name(connection, labels), trunks_by_name(connection, labels)
    mapped = {label: link for label, link in links.items() if link.a}
    found: dict[str, Link | Trunk] = {**links, **trunks, **mapped}
    return found.get


def trace_labels(connection: Connection, traces: Sequence[TraceMessage]) -> FindLabel:
    return stored_labels(connection, (trace.name_to_match for trace in traces if trace.name_to_match))


def label_trace(trace: TraceMessage, find: FindLabel, needs_fiber: bool = True) -> TraceMessage:
    """Settles the link and the strand that a sender could only guess from the file's name. Raises InputError."""
    if not trace.name_to_match:
        return trace
    if not (split := match_label(trace.name_to_match, find)) or split.label == trace.name_to_match:
        return replace(trace, name_to_match=UNSET)
    if needs_fiber:
        require_fiber(split, find(split.label))
    return replace(
        trace,
        link=split.label,
        fiber=split.fiber or 1,
        direction=split.direction or Direction.AB,
        wavelength_nm=split.wavelength_nm or trace.wavelength_nm,
        name_to_match=UNSET,
    )


def labelled_fibers(connection: Connection, traces: Sequence[TraceMessage]) -> set[tuple[str, int]]:
    """The link and the fiber of each trace whose name settles them."""
    find, fibers = trace_labels(connection, traces), set()
    for trace in traces:
        with suppress(InputError):
            labelled = label_trace(trace, find)
            fibers.add((labelled.link, labelled.fiber))
    return fibers


def require_fiber(split: LabelSplit, found: Link | Trunk | None) -> None:
    if split.fiber is None and not (isinstance(found, Link) and len(found.lit_fibers) <= 1):
        raise InputError(f"its name does not say which fiber of {split.label} it is of: add one, as in _F3")


def label_result(result: Result, split: LabelSplit) -> Result:
    """Gives a sheet's result the fiber and direction that its name carries. The sheet itself names no fiber."""
    if split.fiber:
        result = replace(result, fiber=split.fiber)
    if split.direction is Direction.BA and isinstance(result, LossTest | MeasuredLoss):
        return replace(result, direction=Direction.BA)
    return result
