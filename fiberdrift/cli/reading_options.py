"""The options that supply what a file does not say."""

from typing import Annotated

import typer

HostOption = Annotated[str | None, typer.Option(help="The host or switch, for files that do not say.")]
PortOption = Annotated[str | None, typer.Option(help="The port, such as mlx5_2, for files that do not say.")]
AtOption = Annotated[str | None, typer.Option(metavar="TIME", help="When it was taken, such as '2026-03-01 03:12'.")]
