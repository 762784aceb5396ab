"""Sources on the collector's own host. Every command line is fixed here, and none clears or sets anything."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from detector.model.errors import InputError
from ingest.collect.source import Checkpoints, Source, SourceBatch
from ingest.formats.base.reading import Document, ReadContext, plain_text
from ingest.formats.ports import ethtool, mlxlink
from ingest.formats.ports.common.draft import PortDraft
from ingest.formats.ports.common.polls import build_polls
from ingest.formats.ports.sysfs import find_adapters, other_names, read_sysfs

_DEVICE = re.compile(r"[\w/][\w./:@-]{0,200}", re.ASCII)
"""A valid name of a device. It may not start with a dash, which would make it an option."""


def adapters_in(root: Path) -> list[Path]:
    if adapters := find_adapters(root):
        return adapters
    raise InputError(f"no InfiniBand or RoCE adapter under {root}")


class Sysfs(Source):
    name = "sysfs"

    def __init__(self, root: Path, host: str) -> None:
        self._root, self._host = root, host

    def read(self, context: ReadContext, checkpoints: Checkpoints) -> Iterator[SourceBatch]:
        yield SourceBatch(read_sysfs(adapters_in(self._root), replace(context, host=self._host)))


class _Tool(Source):
    program: str

    def __init__(self, device: str, host: str, timeout_s: float, sysfs_root: Path) -> None:
        if not _DEVICE.fullmatch(device):
            raise InputError(f"{device!r} is not the name of a device")
        self.name = f"{self.program} {device}"
        self._device, self._host, self._timeout_s, self._sysfs_root = device, host, timeout_s, sysfs_root

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        command = [self.program, *arguments]
        try:
            return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=self._timeout_s)
        except FileNotFoundError:
            raise InputError(f"{self.program} is not installed, or not on the PATH") from None
        except subprocess.TimeoutExpired:
            raise InputError(f"{self.program} gave no answer in {self._timeout_s:g} s") from None

    def _failure(self, run: subprocess.CompletedProcess[bytes]) -> InputError:
        said = plain_text(run.stderr + run.stdout)
        return InputError(f"{self.program} exited with {run.returncode}: {' '.join(said.split())[:300]}")

    def _context(self, context: ReadContext) -> ReadContext:
        return replace(context, host=self._host, port=Path(self._device).name)

    def _batch(self, drafts: list[PortDraft]) -> SourceBatch:
        """Adds the port's other names from sysfs: a cable map may say `mlx5_2` where the tool was given `eth2`."""
        for draft in drafts:
            draft.aliases = other_names(self._sysfs_root, self._device)
        return SourceBatch(build_polls(drafts))


class Mlxlink(_Tool):
    program = "mlxlink"

    def read(self, context: ReadContext, checkpoints: Checkpoints) -> Iterator[SourceBatch]:
        # The histogram fails on a link that is down and on older adapters, and may take the other readings with it.
        for histogram in (["--rx_fec_histogram", "--show_histogram"], []):
            run = self._run("-d", self._device, "-m", "-c", *histogram, "--json")
            if b"Operational Info" in run.stdout:
                break
        output = Document("", run.stdout)
        if not mlxlink.SIGN.search(output.head):
            raise self._failure(run)
        yield self._batch(mlxlink.read_ports(output, self._context(context)))


class Ethtool(_Tool):
    program = "ethtool"

    def read(self, context: ReadContext, checkpoints: Checkpoints) -> Iterator[SourceBatch]:
        counters = self._run("-S", self._device)
        if counters.returncode:
            raise self._failure(counters)
        # `-m` fails when the cage is empty, and the counters matter most then.
        module = self._run("-m", self._device)
        output = b"\n".join(run.stdout for run in (self._run(self._device), counters, module))
        yield self._batch(ethtool.read_ports(Document("", output), self._context(context)))
        if b"not permitted" in module.stderr:
            raise InputError("counters were read, but light levels need CAP_NET_ADMIN")
