"""Say whether a host's links are fit for a new job: exit 0 if so, 1 if not, and more if that is unknown."""

import traceback
from typing import Annotated

import typer

from detector.model.errors import InputError, ServiceError
from detector.model.host_check import Fitness, HostCheck
from fiberdrift.cli.common.output import JsonOption, print_result

_EXIT_CODES = {Fitness.FIT: 0, Fitness.UNFIT: 1, Fitness.HELD: 2, Fitness.UNKNOWN: 2}


def check(
    host: Annotated[str, typer.Argument(help="As the cable map names it, with or without its domain.")],
    server: Annotated[
        str | None,
        typer.Option(metavar="URL", envvar="FIBERDRIFT_SERVER", help="Ask this `serve`, with FIBERDRIFT_CHECK_TOKEN."),
    ] = None,
    max_unfit_percent: Annotated[
        int | None, typer.Option(min=1, max=100, help="Exit 2 for unfit hosts beyond this share of all hosts.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    try:
        answer = _ask(host, server, max_unfit_percent)
    except (InputError, ServiceError):
        raise
    except Exception:
        # Python would exit 1, and a scheduler would drain the host for our bug.
        traceback.print_exc()
        raise typer.Exit(3) from None
    print_result(as_json, answer, f"{answer.fitness}: {answer.reason}")
    raise typer.Exit(_EXIT_CODES[answer.fitness])


def _ask(host: str, server: str | None, max_unfit_percent: int | None) -> HostCheck:
    # These are imported here so that `--server` never loads the store, and a failed import does not exit 1.
    from fiberdrift.runtime.settings import load_settings

    settings = load_settings()
    if server:
        from fiberdrift.services.scheduler.remote_check import ask_server

        token = settings.check_token or settings.token
        return ask_server(server, token.get_secret_value() if token else None, host, max_unfit_percent)

    from fiberdrift.runtime.monitor import open_monitor
    from fiberdrift.services.scheduler.host_check import check_host_now

    with open_monitor(settings, create=False) as monitor:
        return check_host_now(monitor, host, max_unfit_percent)
