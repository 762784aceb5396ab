"""How commands print: results on stdout, and progress and errors on stderr."""

import io
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, TypeVar

import msgspec
import typer

from alerts.render.findings import with_words
from fiberdrift.views.layout import Table

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

T = TypeVar("T")

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]

STYLES = {
    **dict.fromkeys(("down", "break", "critical", "fail", "no-go"), "bold red"),
    **dict.fromkeys(("degraded", "drift", "warning", "wrong_fiber"), "dark_orange"),
    **dict.fromkeys(("watch", "marginal", "inconclusive", "worse"), "yellow"),
    **dict.fromkeys(("healthy", "ok", "pass", "go", "improved"), "green"),
    "unknown": "dim",
}
_PIPED_WIDTH = 240
LOG_PROGRESS_EVERY_S = 10.0
"""Off a terminal, progress is a line this often, so a short run prints none."""


def encode_any_text() -> None:
    """Sets stdout to UTF-8 for files and pipes. A terminal keeps its encoding, with `?` for what that lacks."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")


def print_json(record: object) -> None:
    sys.stdout.write(msgspec.json.encode(with_words(record)).decode() + "\n")


def print_json_lines(records: Iterable[object]) -> None:
    """Prints one JSON object a line, in a single write, since containers often run Python unbuffered."""
    sys.stdout.write(msgspec.json.Encoder().encode_lines(map(with_words, records)).decode())


def print_result(as_json: bool, record: object, *parts: str | Table) -> None:
    """Prints the record for a program, or else the lines and tables for a person."""
    print_results(as_json, [record], parts)


def print_results(as_json: bool, records: Iterable[object], parts: Iterable[str | Table], empty: str = "") -> None:
    """Prints the records as JSON, or else the parts for a person. With no records, `empty` replaces the parts."""
    if as_json:
        print_json_lines(records)
    else:
        print_parts(*([empty] if empty and not records else parts))


def print_parts(*parts: str | Table) -> None:
    for part in parts:
        if isinstance(part, Table):
            console().print(grid(part.headers, (map(colored, row) for row in part.rows), part.title))
        else:
            print(part)


def print_error(error: object) -> None:
    print(f"fiberdrift: {error}", file=sys.stderr)


def console() -> "Console":
    """Returns a Rich console with markup off, so that brackets in users' names stay text. Style with `Text`."""
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else _PIPED_WIDTH)


def styled(word: str, width: int = 0) -> str:
    """A state or a verdict, padded and in its color, for output that is too long to lay out with Rich."""
    padding = " " * (width - len(word))
    if not sys.stdout.isatty():
        return word + padding
    terminal = console()
    with terminal.capture() as capture:
        terminal.print(word, style=STYLES.get(word), end="")
    return capture.get() + padding


def colored(word: str) -> "Text":
    from rich.text import Text

    return Text(word, STYLES.get(word, ""))


def grid(headers: Sequence[str], rows: Iterable[Iterable["str | Text"]], title: str = "") -> "Grid":
    """Builds a Rich table, for cells that have styles of their own. `print_parts` prints any other table."""
    from rich import box, table

    columns = (table.Column(header, overflow="fold") for header in headers)
    made = table.Table(
        *columns, title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False
    )
    for row in rows:
        made.add_row(*row)
    return made


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    if not sys.stderr.isatty():
        yield from _logged(items, description, total)
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        yield from bar.track(items, total=total, description=description)


def _logged(items: Iterable[T], description: str, total: int | None) -> Iterator[T]:
    due_s = time.monotonic() + LOG_PROGRESS_EVERY_S
    for done, item in enumerate(items):
        if time.monotonic() >= due_s:
            print(f"{description}: {done:,}" + (f" of {total:,}" if total else ""), file=sys.stderr, flush=True)
            due_s = time.monotonic() + LOG_PROGRESS_EVERY_S
        yield item


def print_lines(lines: list[str]) -> None:
    """Prints in bold the headings, which are the lines that start without a space."""
    for line in lines:
        typer.secho(line, bold=not line.startswith((" ", "`")) or None)
