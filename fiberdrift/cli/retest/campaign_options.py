"""What the `campaign` commands share: their options, the lists that they read, and a monitor that is up to date."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from detector.model.campaigns import CampaignScope
from detector.model.errors import InputError
from fiberdrift.runtime.monitor import Monitor, open_monitor
from fiberdrift.services.campaigns.running.lifecycle import tick
from fiberdrift.services.upkeep.sweep import sweep
from ingest.files.folders import check_size, read_file
from ingest.files.host_lists import expand_hosts
from ingest.files.sheets.grids import is_workbook
from ingest.files.sheets.headers import Column
from ingest.files.sheets.reader import is_sheet, read_sheet
from ingest.files.times import parse_duration
from ingest.formats.base.reading import plain_text

MAX_LIST_BYTES = 16 * 2**20

Names = list[str] | None
Id = Annotated[int, typer.Argument(metavar="ID", help="The campaign's number.")]
Budget = Annotated[float | None, typer.Option(help="Take what matters most within this many hours of work.")]
Due = Annotated[str | None, typer.Option(metavar="DURATION", help="Overdue after this long, such as 14d.")]


@contextmanager
def current_monitor() -> Iterator[Monitor]:
    """Opens the monitor and does whatever has fallen due, since `serve` may not be running."""
    with open_monitor() as monitor:
        sweep(monitor)
        tick(monitor, thorough=True)
        yield monitor


def scope_of(
    rack: Annotated[Names, typer.Option(help="Every link with an end in this rack. May be repeated.")] = None,
    zone: Annotated[Names, typer.Option(help="Every link of this cooling zone. May be repeated.")] = None,
    trunk: Annotated[Names, typer.Option(help="Every link on this trunk. May be repeated.")] = None,
    link: Annotated[Names, typer.Option(help="A link, by its name or an end. May be repeated.")] = None,
    links_from: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A link's name a line, or a sheet with a `link` column.")
    ] = None,
    queued: Annotated[
        bool, typer.Option("--queued", help="The links that the assessment has queued for a re-test.")
    ] = False,
    site: Annotated[bool, typer.Option("--site", help="Every fiber link.")] = False,
) -> CampaignScope:
    listed = (*(link or ()), *(_link_names(links_from) if links_from else ()))
    return CampaignScope(tuple(rack or ()), tuple(zone or ()), tuple(trunk or ()), listed, queued, site)


def hosts_of(
    hosts: Annotated[
        Names, typer.Argument(metavar="HOSTS...", help="Names, or Slurm host lists such as 'gpu-\\[001-008]'.")
    ] = None,
    hosts_from: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A file of them; - is standard input.")
    ] = None,
) -> Names:
    if not hosts and not hosts_from:
        return None
    return expand_hosts(" ".join([*(hosts or ()), plain_text(_read_list(hosts_from)) if hosts_from else ""]))


def duration_of(text: str | None) -> timedelta | None:
    if text is not None and not parse_duration(text):
        raise InputError(f"{text!r} is no time at all")
    return None if text is None else parse_duration(text)


def _read_list(path: Path) -> bytes:
    if str(path) != "-":
        return read_file(path, MAX_LIST_BYTES)
    data = sys.stdin.buffer.read(MAX_LIST_BYTES + 1)
    check_size("-", len(data), MAX_LIST_BYTES)
    return data


def _link_names(path: Path) -> list[str]:
    data, columns = _read_list(path), [Column("link", synonyms=("link name", "links"), required=True)]
    if is_workbook(data) or is_sheet(data, columns):
        sheet = read_sheet(str(path), data, columns)
        names = [row["link"] for row in sheet]
        # A link may be listed twice, as in a report by fiber, so no row is taken to replace another.
        sheet.account_for_unused(lambda _: None)
        for note in sheet.notes:
            print(note, file=sys.stderr)
    else:
        names = [name for line in plain_text(data).splitlines() if (name := line.strip()) and not name.startswith("# ")]
    if not names:
        raise InputError(f"{path}: names no link")
    return names
