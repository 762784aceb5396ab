"""A folder where people leave results. It is listed, not watched: NFS and SMB report no changes from other machines."""

import logging
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from detector.model.errors import InputError, ServiceError
from ingest.collect.source import Checkpoints, Source, SourceBatch
from ingest.files.folders import file_version, files_under, printable
from ingest.formats.base.reading import ParsedFile, ReadContext
from ingest.formats.reader import read_paths, unreadable
from ingest.wire.messages import Unreadable

PATIENCE = 12
"""How many settling times an unreadable file gets before it is refused, since it may be a stalled copy."""

_MESSAGES_A_BATCH = 1000
"""A file is spooled in batches, so that a long sheet waits for room and is never whole in memory."""
_UNFINISHED = (".tmp", ".part", ".partial", ".filepart", ".crdownload", ".download", ".swp", "~")

log = logging.getLogger(__name__)


class DropFolder(Source):
    keeps_its_data = True

    def __init__(
        self, folder: Path, settle_s: float, patience: int = PATIENCE, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._folder, self._settle_s, self._patience, self._clock = folder.absolute(), settle_s, patience, clock
        self._first_seen: dict[tuple[str, str], float] = {}
        self.name = f"folder {printable(self._folder)}"

    def read(self, context: ReadContext, checkpoints: Checkpoints) -> Iterator[SourceBatch]:
        failures: list[OSError] = []
        versions = dict(self._list(failures))
        now = self._clock()
        new = [(name, version) for name, version in versions.items() if checkpoints.get(name) != version]
        self._first_seen = {file: self._first_seen.get(file, now) for file in new}
        for (name, version), since in list(self._first_seen.items()):
            try:
                if now - since >= self._settle_s:
                    yield from self._take(name, version, now - since >= self._settle_s * self._patience, context)
            except OSError as error:
                failures.append(error)
        self.is_waiting = any(checkpoints.get(name) != version for name, version in new)
        if failures:
            raise InputError(f"{printable(Path(failures[0].filename or ''))}: {failures[0].strerror}")
        # An empty folder may be a share that is not mounted, whose files would all come back as new.
        if versions and (gone := checkpoints.keys() - versions.keys()):
            yield SourceBatch(checkpoints=dict.fromkeys(gone))

    def _list(self, failures: list[OSError]) -> Iterator[tuple[str, str]]:
        for path in files_under(self._folder, failures.append):
            if not path.name.lower().endswith(_UNFINISHED) and (version := _version(path)):
                yield str(path), version

    def _take(self, name: str, version: str, is_overdue: bool, context: ReadContext) -> Iterator[SourceBatch]:
        path = Path(name)
        # A file that cannot be opened is tried again, not passed on: mending its permissions does not change it.
        path.open("rb").close()
        for result in _read(path, context):
            if _version(path) != version:
                return
            if isinstance(result, ParsedFile):
                for note in result.notes:
                    log.warning("%s", note)
                for first in range(0, len(result.messages), _MESSAGES_A_BATCH):
                    yield SourceBatch(result.messages[first : first + _MESSAGES_A_BATCH])
            elif is_overdue or result.file_name != printable(path):
                log.warning("%s", result.reason)
                yield SourceBatch([result])
            else:
                return
        log.info("took %s", printable(path))
        yield SourceBatch(checkpoints={name: version})


def _read(path: Path, context: ReadContext) -> Iterator[ParsedFile | Unreadable]:
    try:
        yield from read_paths([path], context)
    except ServiceError:
        raise
    except Exception as error:
        # One file that trips a reader must not hold up every file after it.
        log.exception("reading %s failed", printable(path))
        yield unreadable(printable(path), f"reading it failed with {error!r}", context.now)


def _version(path: Path) -> str | None:
    try:
        return file_version(path.stat())
    except OSError:
        return None
