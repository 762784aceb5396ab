"""Pods' nodes, as `kubectl get pods -o wide` prints them. A job's log names pods, and the cable map nodes."""

import re
from collections import defaultdict
from dataclasses import dataclass

from detector.model.bounds import MAX_NAME_CHARS
from detector.model.errors import InputError
from ingest.formats.base.reading import plain_text

MAX_POD_LIST_BYTES = 64 * 2**20
_LAST_RESTART = re.compile(r"\(\S{1,20} ago\)")
_TWO_WORD_HEADINGS = re.compile(r"\b(NOMINATED|READINESS) (NODE|GATES)\b")
_BLANKS = ("<none>", "<unknown>")
_MAX_HOSTNAME_CHARS = 63
"""The kubelet cuts a longer pod's name to this for its hostname."""


@dataclass(frozen=True)
class PodMap:
    nodes_by_alias: dict[str, set[str]]
    """Each pod's nodes, under its name, its hostname and its address."""

    @property
    def nodes(self) -> list[str]:
        return sorted(set().union(*self.nodes_by_alias.values()))

    def node_of(self, name: str) -> str:
        """The pod's node, or the name itself if it is no pod's, as with a pod that uses its node's network."""
        key = name.lower().removeprefix("::ffff:")
        nodes = self.nodes_by_alias.get(key) or self.nodes_by_alias.get(key.partition(".")[0]) or {name}
        if len(nodes) > 1:
            raise InputError(f"the list of pods has {name} on {len(nodes)} nodes: list only the job's pods")
        return next(iter(nodes))


def read_pods(name: str, data: bytes) -> PodMap:
    """Pods that have no node yet are left out.

    >>> read_pods("pods", b"NAME  RESTARTS  IP  NODE\\nw-0  2 (5m ago)  10.1.0.7  gpu-041\\n").node_of("w-0")
    'gpu-041'
    """
    if len(data) > MAX_POD_LIST_BYTES:
        raise InputError(f"{name}: larger than the limit of {MAX_POD_LIST_BYTES // 2**20} MiB")
    headings: list[str] = []
    nodes_by_alias = defaultdict(set)
    for number, line in enumerate(plain_text(data).split("\n"), 1):
        cells = _TWO_WORD_HEADINGS.sub(r"\1_\2", _LAST_RESTART.sub("", line)).split()
        if "NAME" in cells and "NODE" in cells:
            headings = cells
        elif headings and cells:
            if len(cells) != len(headings):
                raise InputError(f"{name}, line {number}: has {len(cells)} columns, and the heading {len(headings)}")
            row = dict(zip(headings, cells, strict=True))
            if len(node := row["NODE"]) > MAX_NAME_CHARS or not node.isprintable():
                raise InputError(f"{name}, line {number}: that is no node's name")
            pod = row["NAME"].removeprefix("pod/").lower()
            for alias in (pod, pod[:_MAX_HOSTNAME_CHARS].rstrip("-."), row.get("IP", pod).lower()):
                if node not in _BLANKS and alias not in _BLANKS:
                    nodes_by_alias[alias].add(node)
    if not nodes_by_alias:
        raise InputError(f"{name}: lists no pod with a node. Give the output of `kubectl get pods -o wide`, whole")
    return PodMap(dict(nodes_by_alias))
