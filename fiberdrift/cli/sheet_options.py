"""The options that imports share."""

import getpass
from enum import StrEnum
from typing import Annotated

import typer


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
ByOption = Annotated[str | None, typer.Option(metavar="WHO", help="Who is doing this. Default: the login name.")]


def who(by: str | None) -> str:
    try:
        return by or getpass.getuser()
    except (OSError, KeyError):
        # A container may run as a user that has no name.
        return "unknown"
