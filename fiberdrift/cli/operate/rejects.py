"""Input that could not be used: see it, retry it or drop it."""

import sys
from typing import Annotated

import typer

from detector.model.bounds import MAX_ID
from detector.model.errors import InputError, RejectKind
from detector.model.formatting import describe_time
from fiberdrift.cli.common.options import Facts, stated_facts, takes
from fiberdrift.cli.common.output import JsonOption, print_error, print_results
from fiberdrift.pipeline.intake.replay import original_bytes
from fiberdrift.pipeline.intake.replay import replay as replay_one
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.runtime.settings import read_context
from fiberdrift.services.upkeep.rejects import drop_rejects, kept_rejects, look_up_reject
from fiberdrift.views.layout import Table

app = typer.Typer(no_args_is_help=True)

KindOption = Annotated[RejectKind | None, typer.Option(case_sensitive=False, help="Only this kind.")]


@app.command("list")
def list_(
    kind: KindOption = None,
    limit: Annotated[int | None, typer.Option(min=1, max=MAX_ID, help="Only the newest so many.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List what was refused and why, newest first."""
    with open_monitor() as monitor:
        rejects = kept_rejects(monitor, kind, limit)
    records = [{name: getattr(each, name) for name in ("id", "at", "kind", "origin", "reason")} for each in rejects]
    rows = []
    for each in rejects:
        at = describe_time(each.at, monitor.settings.zone)
        rows.append((str(each.id), at, each.kind, each.origin, each.reason.removeprefix(f"{each.origin}: ")))
    print_results(as_json, records, [Table(("Id", "When", "Kind", "From", "Reason"), rows)], "Nothing was refused.")


@app.command()
@takes("stated", stated_facts)
def replay(
    stated: Facts,
    ids: Annotated[list[int] | None, typer.Argument(metavar="[ID]...", min=1, max=MAX_ID, help="Default: all.")] = None,
    kind: KindOption = None,
) -> None:
    """Try again, as after an upgrade or with the --host that a file lacked. What fails again stays, and exits 2."""
    if (stated["host"] or stated["port"] or stated["at"]) and not ids:
        raise InputError("--host, --port and --at describe particular files: give the ids of those rejects")
    failures = 0
    with open_monitor() as monitor:
        context = read_context(monitor.settings, monitor.clock(), **stated)
        ids = ids or sorted(each.id for each in kept_rejects(monitor, kind) if each.kind is not RejectKind.GAP)
        for reject_id in ids:
            try:
                replay_one(monitor, reject_id, context)
            except InputError as error:
                failures += 1
                print_error(f"reject {reject_id}: {error}")
    print(f"Replayed {len(ids) - failures:,} of {len(ids):,}.")
    if failures:
        raise typer.Exit(2)


@app.command()
def show(reject_id: Annotated[int, typer.Argument(metavar="ID", min=1, max=MAX_ID)]) -> None:
    """Write a reject's file or message to stdout, byte for byte."""
    with open_monitor() as monitor:
        reject = look_up_reject(monitor, reject_id)
    sys.stdout.buffer.write(original_bytes(reject))


@app.command()
def drop(ids: Annotated[list[int], typer.Argument(metavar="ID...", min=1, max=MAX_ID)]) -> None:
    """Forget rejects that have been dealt with."""
    with open_monitor() as monitor:
        drop_rejects(monitor, ids)
    print(f"Dropped {len(set(ids)):,}.")
