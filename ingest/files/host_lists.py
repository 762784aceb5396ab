"""Slurm's way of writing many host names.

No library fits. python-hostlist is under the GPL, and ClusterShell and py-hostlist expand a range before it can be
counted, so `gpu-[1-999999999]` would hang them or exhaust memory where it should be refused at once.
"""

import re
from itertools import product
from math import prod

from detector.model.bounds import MAX_NAME_CHARS
from detector.model.errors import InputError

MAX_HOSTS = 100_000
"""Eight times the hosts of a 100,000-GPU site."""
_NAME = re.compile(r"(?:[^\s,\[\]]++|\[[^\[\]]*+\])++")
_RANGE = re.compile(r"\s*(\d{1,9})\s*(?:-\s*(\d{1,9})\s*)?")


def expand_hosts(text: str) -> list[str]:
    """The hosts of a list separated by commas, spaces or line breaks: each once, in the order written.

    >>> expand_hosts("gpu-[009-011,20],r[1-2]n[1,3] login")
    ['gpu-009', 'gpu-010', 'gpu-011', 'gpu-20', 'r1n1', 'r1n3', 'r2n1', 'r2n3', 'login']
    """
    if re.search(r"[\[\]]", _NAME.sub("", text)):
        raise InputError(f"{text[:80]!r} is not a host list: its brackets do not pair up")
    hosts: list[str] = []
    for name in _NAME.findall(text):
        parts = re.split(r"\[(.*?)\]", name, flags=re.DOTALL)
        groups = [[_range(each) for each in group.split(",")] for group in parts[1::2]]
        if sum(map(len, parts[::2])) + len(groups) > MAX_NAME_CHARS:
            raise InputError(f"a host's name is longer than the limit of {MAX_NAME_CHARS} characters")
        if len(hosts) + prod(sum(len(numbers) for numbers, _ in group) for group in groups) > MAX_HOSTS:
            raise InputError(f"the host list has more than the limit of {MAX_HOSTS:,} hosts")
        choices = [[part] for part in parts]
        choices[1::2] = [[f"{n:0{width}}" for numbers, width in group for n in numbers] for group in groups]
        hosts += map("".join, product(*choices))
    return list(dict.fromkeys(hosts))


def _range(text: str) -> tuple[range, int]:
    """The numbers, and the width that they are padded to."""
    found = _RANGE.fullmatch(text)
    if not found or int(found[2] or found[1]) < int(found[1]):
        raise InputError(f"[{text[:40]}] in the host list is not a range: write it like gpu-[001-064,070]")
    return range(int(found[1]), int(found[2] or found[1]) + 1), len(found[1])
