"""Lists in the reports of imports."""

from collections.abc import Sequence

_MOST_LINES = 25


def print_some(title: str, lines: Sequence[str], rest: str = "--json lists") -> None:
    if lines:
        print(f"\n{title} ({len(lines):,}):", *(f"  {line}" for line in lines[:_MOST_LINES]), sep="\n")
    if len(lines) > _MOST_LINES:
        print(f"  and {len(lines) - _MOST_LINES:,} more, which {rest}")
