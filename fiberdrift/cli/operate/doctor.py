"""Check the database, `serve`, delivery, polls, the broker and the workers. Exits 1 if any check fails."""

import typer

from fiberdrift.cli.common.output import JsonOption, print_results, styled
from fiberdrift.pipeline.jobs.doctor import check_up
from fiberdrift.runtime.settings import load_settings


def doctor(as_json: JsonOption = False) -> None:
    checks = check_up(load_settings())
    print_results(as_json, checks, (f"{styled(each.result, 8)} {each.check:<9} {each.detail}" for each in checks))
    if any(each.result == "fail" for each in checks):
        raise typer.Exit(1)
