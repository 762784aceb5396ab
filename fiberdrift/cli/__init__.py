"""The `fiberdrift` command.

Each panel of its help is a folder, with a module for each command or group. The module's docstring is the command's
help. Only the module of the command that runs is imported, so that one command never pays for another's imports.
"""

import ast
import atexit
import gc
import os
import sys
from collections.abc import Iterable
from importlib import import_module, metadata
from pathlib import Path
from typing import Annotated

import typer

from detector.model.errors import InputError, ServiceError
from fiberdrift.cli.common.output import encode_any_text, print_error

# A module named after its command offers a function of that name, or a Typer group named `app`.
PANELS = {
    "Try it": ("demo", "examples", "inspect", "compare"),
    "Commission": ("links", "baseline", "records", "certify", "limits", "readiness", "link", "report", "export"),
    "Monitor": (
        "send",
        "collect",
        "status",
        "check",
        "explain",
        "ports",
        "incidents",
        "ack",
        "repair",
        "withdraw",
        "maintenance",
    ),
    "Re-test": ("cooling", "campaign"),
    "Operate": ("init", "serve", "worker", "rejects", "notices", "doctor", "backup", "restore", "prune"),
}
COMMANDS = {name: panel for panel, names in PANELS.items() for name in names}

# A batch makes a great many small objects and few cycles. At Python's default, collecting takes a third of its time.
_GC_THRESHOLD = 100_000
# A whole site's rows live until `status` ends, so collecting sooner would find nothing.
_STATUS_GC_THRESHOLD = 1_000_000


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fiberdrift {metadata.version('fiberdrift')}")
        raise typer.Exit


def _options(
    config: Annotated[
        Path | None, typer.Option(help="The settings file. Default: fiberdrift.toml, if present.")
    ] = None,
    db: Annotated[str | None, typer.Option(help="A SQLAlchemy URL. Default: the SQLite file fiberdrift.db.")] = None,
    kafka: Annotated[str | None, typer.Option(help="Brokers, as HOST:PORT,HOST:PORT. Default: none.")] = None,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Watch the fiber in a GPU cluster drift from its commissioning baseline."""
    # Through the environment, the flags reach child processes too.
    for name, value in (("CONFIG", config), ("DB", db), ("KAFKA", kafka)):
        if value is not None:
            os.environ[f"FIBERDRIFT_{name}"] = str(value)


def _folder_of(name: str) -> str:
    return COMMANDS[name].lower().replace(" ", "_").replace("-", "")


def build_app(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, callback=_options)
    for name in names:
        module = import_module(f"{__name__}.{_folder_of(name)}.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name, help=module.__doc__)
        else:
            app.command(name, help=module.__doc__)(getattr(module, name))
    return app


def _listing() -> typer.Typer:
    """Builds an app that only lists the commands, for `--help` or a typo. Their help is parsed, not imported."""
    app = build_app(())
    for name, panel in COMMANDS.items():
        source = ast.parse((Path(__file__).parent / _folder_of(name) / f"{name}.py").read_bytes())
        app.command(name, help=ast.get_docstring(source), rich_help_panel=panel)(lambda: None)
    return app


def _command_in(arguments: Iterable[str]) -> str | None:
    words = iter(arguments)
    for word in words:
        if word in ("--config", "--db", "--kafka"):
            next(words, None)
        elif word == "--help" or not word.startswith("-"):
            return word if word in COMMANDS else None
    return None


def main(arguments: list[str] | None = None) -> None:
    """Runs the command line. Exits 2 on bad input and 3 when the database or the broker fails."""
    arguments = sys.argv[1:] if arguments is None else arguments
    name = _command_in(arguments)
    gc.set_threshold(_STATUS_GC_THRESHOLD if name == "status" else _GC_THRESHOLD)
    # Freezing skips the garbage collections at exit, which would add a quarter of a second.
    atexit.register(gc.freeze)
    encode_any_text()
    app = build_app([name]) if name else _listing()
    try:
        app(arguments, prog_name="fiberdrift")
    except InputError as error:
        print_error(error)
        sys.exit(2)
    except ServiceError as error:
        print_error(error)
        sys.exit(3)
