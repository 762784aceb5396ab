"""The arguments with which `certify`, `report` and `export` choose a part of the site."""

from typing import Annotated

import typer

NamesArgument = Annotated[
    list[str] | None,
    typer.Argument(metavar="[NAME]...", help="Links, trunks, racks, devices or ports. Default: the whole site."),
]
RackOption = Annotated[list[str] | None, typer.Option("--rack", help="The links with an end in this rack. Repeatable.")]
HallOption = Annotated[
    list[str] | None,
    typer.Option("--hall", help="The racks whose names start with this, as H1 for H1-R07. Repeatable."),
]
TrunkOption = Annotated[list[str] | None, typer.Option("--trunk", help="This trunk, panel to panel. Repeatable.")]
ProfileOption = Annotated[
    str | None, typer.Option("--profile", help="The limits to judge by. `fiberdrift limits` lists the profiles.")
]
