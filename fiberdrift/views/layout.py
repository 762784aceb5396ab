"""Tables and lists, as the views hand them to the terminal, the pages and paper."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

_MOST_LINES = 25


class Table(NamedTuple):
    """Rows of text under headers. A front end colors each cell that holds a state or a verdict."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""


def titled_list(title: str, lines: Sequence[str], rest: str = "--json lists") -> Iterator[str]:
    if lines:
        yield f"\n{title} ({len(lines):,}):"
        yield from (f"  {line}" for line in lines[:_MOST_LINES])
    if len(lines) > _MOST_LINES:
        yield f"  and {len(lines) - _MOST_LINES:,} more, which {rest}"
