"""A tool's output as people save it from a terminal, where the prompt and the command say whose it is."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from detector.model.errors import InputError
from ingest.formats.base.parallel_shell import LABEL, host_of, split_by_label
from ingest.formats.base.values import clip
from ingest.formats.ports.common.shell_loops import Loop, open_loop

_PROMPT_HOST = re.compile(r"\w@([A-Za-z0-9][\w.-]*)")
_ELSEWHERE = re.compile(r"\b(?:ssh|pdsh|clush|srun|kubectl)\b")
_LABELLED = re.compile(r"^([^:\n]{0,300}+):(.{0,4000})", re.MULTILINE)
"""A `name: value` line. A value long enough to be cut here has too many lanes or digits to be accepted anyway."""
_REST_OF_PIPELINE = re.compile(r"(?:\b\d>|[|;>&#]).*")
_JSON_OBJECT = re.compile(r'\{\s*"')
_UNQUOTED_START = re.compile(r'^(?![ \t]{0,200}")[^\n{]{1,200}', re.MULTILINE)
"""The start of a line, up to any JSON."""
_FAILURE = re.compile(r"-E-|\b(?:failed|cannot|no such|not permitted)\b", re.IGNORECASE)

SEVERAL_READINGS = (
    "holds several readings and does not say whose each is: echo each port's name before its output, "
    "or save one file a port"
)


@dataclass(frozen=True)
class Run:
    """One command and what it printed."""

    output: str
    arguments: str = ""
    host: str | None = None
    is_labelled: bool = False
    """A parallel shell labelled its lines, and one command then gives a run for each host."""
    loop: Loop | None = None

    @property
    def has_failure(self) -> bool:
        return bool(_FAILURE.search(self.output))

    def option(self, *flags: str) -> str | None:
        """The value of one of these flags. None if it is absent, or holds a variable of the shell or of xargs."""
        found = re.search(rf"(?:^|\s)(?:{'|'.join(flags)})[ =]+['\"]?([\w/][^\s;|>]*)", self.arguments)
        return clip(found[1].strip("'\"")) if found and not re.search(r"[$`{%]", found[1]) else None


def split_runs(text: str, tool: str, signs: re.Pattern[str]) -> Iterator[Run]:
    r"""
    >>> list(split_runs("root@gpu-041:~# ethtool -S eth2\nNIC statistics:\n", "ethtool", re.compile("NIC")))[-1]
    Run(output='\nNIC statistics:\n', arguments='-S eth2', host='gpu-041', is_labelled=False, loop=None)
    """
    command = rf"""((?:[^\n]{{0,200}}[ /$#>%'"])?){tool}(?: ([^\n]{{0,300}}))?$"""
    typed, echoed = (re.compile(start + command, re.MULTILINE) for start in (f"^(?=.*{tool})(?!{LABEL})", "^"))
    # Hosts' lines are interleaved, so a command that one of them echoes says nothing of the next line.
    for whole in _split_at(typed, Run(text)):
        for label, output in split_by_label(whole.output, signs):
            if label is None:
                rest = replace(whole, output=output)
                yield from _split_at(echoed, rest) if tool in output else [rest]
            elif signs.search(output):
                yield from _split_at(echoed, Run(output, whole.arguments, host_of(label), is_labelled=True))


def _split_at(command: re.Pattern[str], whole: Run) -> Iterator[Run]:
    parts = command.split(whole.output)
    yield replace(whole, output=parts[0])
    loop = None
    for before, prompt, arguments, output in zip(parts[:-1:3], parts[1::3], parts[2::3], parts[3::3], strict=True):
        loop = open_loop(before + prompt, loop)
        # A loop may be typed over several lines, of which only the first has the prompt.
        typed = f"{loop.prompt} {prompt}" if loop else prompt
        named = None if _ELSEWHERE.search(typed) else _PROMPT_HOST.search(typed)
        host = whole.host if whole.is_labelled else named[1] if named else None
        arguments = arguments or ""
        # Commands that run in the background finish in any order.
        in_order = None if re.search(r"(?<![>&])&(?![>&])", arguments) else loop
        yield Run(output, _REST_OF_PIPELINE.sub("", arguments), host, whole.is_labelled, in_order)
        loop = open_loop(arguments, loop)


def split_at_headings(output: str, name: re.Pattern[str], hint: re.Pattern[str] | None = None) -> list[tuple[str, str]]:
    r"""Each line that names a port, as a loop echoes it, with the output up to the next. The first has no heading.

    Only lines with a `hint` are tried, which saves a slow `name` from being sought in every line.

    >>> split_at_headings("== eth2 ==\nup\n== eth3 ==\ndown\n", re.compile(r"eth\d"))
    [('', ''), ('== eth2 ==', '== eth2 ==\nup\n'), ('== eth3 ==', '== eth3 ==\ndown\n')]
    """
    starts = _starts_of_lines_with(hint, output) if hint else _UNQUOTED_START.finditer(output)
    lines = [line for line in starts if name.search(line[0]) and not _FAILURE.search(line[0])]
    edges = pairwise([0, *(line.start() for line in lines), len(output)])
    headings = ["", *(line[0] for line in lines)]
    return [(heading, output[start:end]) for heading, (start, end) in zip(headings, edges, strict=True)]


def _starts_of_lines_with(hint: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    position = 0
    while found := hint.search(text, position):
        if start := _UNQUOTED_START.match(text, text.rfind("\n", 0, found.start()) + 1):
            yield start
        position = text.find("\n", found.end()) + 1 or len(text)


def check_one_port(named: dict[tuple[str, str], object], port: tuple[str, str], asked: object) -> None:
    """Refuses a file in which `--host` or `--port` would give two different ports the same name."""
    if named.setdefault(port, asked) != asked:
        raise InputError(f"holds several ports that would all be {':'.join(filter(None, port))}: save one file a port")


def labelled_values(output: str) -> Iterator[tuple[str, str]]:
    """The `name : value` lines, with names in lower case and single-spaced."""
    for line in _LABELLED.finditer(output):
        yield " ".join(line[1].lower().split()), line[2].strip()


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """Every outermost object, whatever stands between them: a prompt, a warning, or Fluentd's time and tag."""
    decoder = json.JSONDecoder()
    position = 0
    while start := _JSON_OBJECT.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except RecursionError:
            raise InputError("its JSON is nested too deeply") from None
        except ValueError as error:
            raise InputError(f"its JSON is damaged or cut short: {error}") from None
        yield value


def json_members(parent: object) -> dict[str, dict[str, Any]]:
    """The members of a JSON object that are objects themselves. Anything but an object has none."""
    pairs = parent.items() if isinstance(parent, dict) else ()
    return {name: child for name, child in pairs if isinstance(child, dict)}
