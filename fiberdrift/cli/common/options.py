"""The options and arguments that several commands share."""

import getpass
import inspect
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from typing import Annotated, Any

import typer

from detector.model.errors import InputError

Command = Callable[..., None]
Facts = dict[str, Any]
"""What the user states of files that do not say it themselves, as `read_context` takes it."""


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"


class Decimal(StrEnum):
    POINT = "point"
    COMMA = "comma"


DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and change nothing.")]
DateOrderOption = Annotated[DateOrder | None, typer.Option(help="How to read a date such as 01/02/2026.")]
DecimalOption = Annotated[
    Decimal | None, typer.Option(help="The decimal mark, where a number such as 1,234 leaves it open.")
]
ColumnOption = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="NAME=HEADER", help="A header of the sheet that holds this column. Repeatable."),
]
ByOption = Annotated[str | None, typer.Option(metavar="WHO", help="Who is doing this. Default: the login name.")]
ProfileOption = Annotated[
    str | None, typer.Option("--profile", help="The limits to judge by. `fiberdrift limits` lists the profiles.")
]
LinkArgument = Annotated[str, typer.Argument(metavar="LINK", help="Its name, or either end.")]
WhenOption = Annotated[str | None, typer.Option(metavar="TIME", help="When it happened. Default: now.")]
ListenOption = Annotated[str, typer.Option(metavar="HOST:PORT", envvar="FIBERDRIFT_LISTEN", help="Where to listen.")]
ReasonOption = Annotated[str, typer.Option(help="Why, for the history.", show_default=False)]
LaunchOption = Annotated[float | None, typer.Option(min=0, help="The launch cord, whatever the traces declare.")]


def takes(name: str, group: Callable[..., object]) -> Callable[[Command], Command]:
    """Puts the options of `group` in place of a command's parameter `name`, which gets what `group` returns."""
    shared = inspect.signature(group).parameters

    def decorate(command: Command) -> Command:
        # Typer would prefer the command's own annotations to those of the new signature.
        @wraps(command, assigned=("__name__", "__doc__"))
        def run(**values: object) -> None:
            made = group(**{option: values.pop(option) for option in shared})
            command(**values, **{name: made})

        own = inspect.signature(command).parameters.values()
        offered = (option for each in own for option in (shared.values() if each.name == name else [each]))
        vars(run)["__signature__"] = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in offered])
        return run

    return decorate


def stated_facts(
    host: Annotated[str | None, typer.Option(help="The host or switch, for files that do not say.")] = None,
    port: Annotated[str | None, typer.Option(help="The port, such as mlx5_2, for files that do not say.")] = None,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="When it was taken, such as '2026-03-01 03:12'.")
    ] = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
) -> Facts:
    return {"host": host, "port": port, "at": at, "date_order": date_order, "decimal": decimal}


def runs_subcommand(context: typer.Context) -> bool:
    """Whether a subcommand runs in place of its group's own command. The group's options are then refused."""
    # They would otherwise be silently lost.
    if context.invoked_subcommand and any(context.params.values()):
        raise InputError(f"put the options after `{context.invoked_subcommand}`")
    return bool(context.invoked_subcommand)


def who(by: str | None) -> str:
    try:
        return by or getpass.getuser()
    except (OSError, KeyError):
        # A container may run as a user that has no name.
        return "unknown"
