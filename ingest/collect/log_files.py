"""Follows logs across rotation, truncation and restarts.

Names and inodes are both reused, so a position in a log is kept with checksums of what was read before it. A rotated
copy, compressed or not, is known by them, and is read on from where the original was left.
"""

import glob
import gzip
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from io import BufferedIOBase
from pathlib import Path

import msgspec

from detector.model.errors import InputError
from ingest.collect.source import Checkpoints, Source, SourceBatch
from ingest.files.folders import file_version
from ingest.formats.base.reading import Document, ReadContext
from ingest.formats.logs.log_file import read_log

_CHUNK_BYTES = 2 * 2**20
_CHECKED_BYTES = 1024
_ROTATED = re.compile(r"(.+?)(?:[.-](?:\d[\d_-]*|old)(?:\.gz)?|\.gz)")
_SINCE = "since"
"""The checkpoint of when following began. Logs that were rotated before that time are not read."""
_CLOCK_SKEW_S = 300


class _ReadPosition(msgspec.Struct, frozen=True, array_like=True):
    offset: int = 0
    head_crc: int = 0
    tail_crc: int = 0
    version: str = ""
    """The file's size and time, once it has been read to its end."""


class LogFiles(Source):
    keeps_its_data = True

    def __init__(self, pattern: str, host: str) -> None:
        self._pattern, self._host = str(Path(pattern).expanduser().absolute()), host
        self._has_caught_up = False
        self.name = f"log {self._pattern}"

    def read(self, context: ReadContext, checkpoints: Checkpoints) -> Iterator[SourceBatch]:
        if _SINCE not in checkpoints:
            yield SourceBatch(checkpoints={_SINCE: str(context.now.timestamp() - _CLOCK_SKEW_S)})
        positions = {
            key: msgspec.json.decode(mark, type=_ReadPosition) for key, mark in checkpoints.items() if key != _SINCE
        }
        matches = self._matches()
        present, failures = set(), []
        for path in (*_rotated_beside(matches or [Path(self._pattern)]), *matches):
            try:
                status = path.stat()
                key = _key(path, status)
                present.add(key)
                is_history = (
                    path not in matches and key not in positions and status.st_mtime < float(checkpoints[_SINCE])
                )
                if not is_history and positions.get(key, _ReadPosition()).version != file_version(status):
                    others = positions.values() if path not in matches or _original(path) in matches else ()
                    yield from self._follow(path, positions, list(others), context)
            except (FileNotFoundError, EOFError):
                continue  # It is being renamed or compressed, and will be there next time.
            except (OSError, zlib.error) as error:
                failures.append(f"{path}: {getattr(error, 'strerror', None) or error}")
        self._has_caught_up = True
        if failures:
            raise InputError(failures[0])
        if not matches and not _is_open_pattern(self._pattern):
            raise InputError("no such file")
        if matches and positions.keys() - present:
            yield SourceBatch(checkpoints=dict.fromkeys(positions.keys() - present))

    def _matches(self) -> dict[Path, None]:
        names = [self._pattern] if Path(self._pattern).exists() else glob.glob(self._pattern)  # noqa: PTH207
        return dict.fromkeys(path for path in map(Path, sorted(names)) if path.is_file())

    def _follow(
        self, path: Path, positions: dict[str, _ReadPosition], originals: list[_ReadPosition], context: ReadContext
    ) -> Iterator[SourceBatch]:
        """Reads the file's new lines. `originals` are the positions in files that it may be a rotated copy of."""
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            stream: BufferedIOBase = gzip.GzipFile(fileobj=file) if path.suffix == ".gz" else file
            key = _key(path, status)
            position = _resume(stream, [positions.get(key, _ReadPosition()), *originals])
            head_crc = zlib.crc32(_read_at(stream, 0, _CHECKED_BYTES))
            # A rotated copy that is still being written holds only lines that were already read.
            is_behind = stream is file and any(
                original.head_crc == head_crc and original.offset > status.st_size for original in originals
            )
            # A line with no time was written by the time of the file's last change: just now, unless this is a backlog.
            written = min(datetime.fromtimestamp(status.st_mtime, UTC), context.now)
            context = replace(context, now=written, at=written if self._has_caught_up else None)
            for lines, reached in _read_on(stream, position):
                # A writer that outlives a truncation leaves a hole of zeros.
                messages = (
                    [] if is_behind else read_log(Document(path.name, lines.replace(b"\0", b"")), context, self._host)
                )
                position = reached
                yield SourceBatch(messages, {key: msgspec.json.encode(position).decode()})
            done = msgspec.structs.replace(position, version=file_version(status))
            yield SourceBatch(checkpoints={key: msgspec.json.encode(done).decode()})


def _read_on(stream: BufferedIOBase, position: _ReadPosition) -> Iterator[tuple[bytes, _ReadPosition]]:
    """Whole lines, a chunk at a time. The last line waits for its end."""
    offset, head = position.offset, _read_at(stream, 0, min(position.offset, _CHECKED_BYTES))
    tail = _read_at(stream, max(offset - _CHECKED_BYTES, 0), min(offset, _CHECKED_BYTES))
    unended = b""
    while chunk := stream.read(_CHUNK_BYTES):
        data = unended + chunk
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1 or (len(data) if len(data) >= _CHUNK_BYTES else 0)
        lines, unended = data[:end], data[end:]
        if lines:
            offset += end
            head, tail = (head + lines[:_CHECKED_BYTES])[:_CHECKED_BYTES], (tail + lines)[-_CHECKED_BYTES:]
            yield lines, _ReadPosition(offset, zlib.crc32(head), zlib.crc32(tail))


def _resume(stream: BufferedIOBase, positions: Iterable[_ReadPosition]) -> _ReadPosition:
    """The furthest position that this file has passed through."""
    head = _read_at(stream, 0, _CHECKED_BYTES)
    for position in sorted(positions, key=lambda position: -position.offset):
        if position.offset and zlib.crc32(head[: position.offset]) == position.head_crc:
            size = min(position.offset, _CHECKED_BYTES)
            if zlib.crc32(_read_at(stream, position.offset - size, size)) == position.tail_crc:
                return position
    return _ReadPosition()


def _read_at(stream: BufferedIOBase, offset: int, size: int) -> bytes:
    stream.seek(offset)
    return stream.read(size)


def _original(path: Path) -> Path | None:
    rotated = _ROTATED.fullmatch(path.name)
    return path.parent / rotated[1] if rotated else None


def _rotated_beside(logs: Iterable[Path]) -> list[Path]:
    """The rotated copies of these logs, such as syslog.1, syslog.2.gz and messages-20260301."""
    followed = set(logs)
    return sorted(
        (
            path
            for folder in {log.parent for log in followed}
            if folder.is_dir()
            for path in folder.iterdir()
            if _original(path) in followed and path not in followed
        ),
        reverse=True,
    )


def _is_open_pattern(pattern: str) -> bool:
    """Whether it is a wildcard in a folder that exists. One for jobs' logs rightly matches nothing between jobs."""
    fixed = re.split(r"[*?[]", pattern)[0]
    return fixed != pattern and Path(f"{fixed}_").parent.is_dir()


def _key(path: Path, status: os.stat_result) -> str:
    return f"{path.parent}:{status.st_ino}"
