"""The options that name a part of the site."""

from typing import Annotated

import typer

from fiberdrift.services.lookup.scope import Selection

RackOption = Annotated[list[str] | None, typer.Option(help="The links with an end in this rack. Repeatable.")]
HallOption = Annotated[
    list[str] | None, typer.Option(help="The racks whose names start with this, as H1 for H1-R07. Repeatable.")
]


def selection_of(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="Links, trunks, racks, devices or ports. Default: the whole site."),
    ] = None,
    rack: RackOption = None,
    hall: HallOption = None,
    trunk: Annotated[list[str] | None, typer.Option(help="This trunk, panel to panel. Repeatable.")] = None,
) -> Selection:
    return Selection(names or (), rack or (), hall or (), trunk or ())
