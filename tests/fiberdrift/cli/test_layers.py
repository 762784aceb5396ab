"""What import contracts cannot see."""

import ast
import subprocess
import sys
from pathlib import Path

from fiberdrift import cli
from tests.support.shared import ROOT


def test_no_command_opens_a_connection_or_a_batch():
    found = [
        f"{path.name}:{node.lineno}"
        for path in Path(cli.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute) and node.attr in ("database", "batch", "connection")
    ]
    assert found == []


def test_the_help_lists_every_command_and_imports_none():
    script = "import sys, fiberdrift.cli\ntry: fiberdrift.cli.main(['--help'])\nfinally: print('numpy' in sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT).stdout
    assert all(f" {name} " in printed for name in cli.COMMANDS)
    assert "The cable map." in printed and printed.endswith("False\n")


def test_an_options_value_is_not_taken_for_the_command(site):
    (site.folder / "links").touch()
    assert "No links yet" in site.run("--config", "links", "status").out
    assert "Did you mean 'status'?" in site.run("--config", "links", "stats", expect=2).err
