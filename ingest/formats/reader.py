"""Turns files, folders and zips into messages."""

import gzip
import io
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import IO, cast

from detector.model.errors import InputError
from ingest.files.archives import is_zip, read_zip
from ingest.files.folders import check_size, printable, read_file, walk
from ingest.files.sheets.grids import is_workbook
from ingest.formats.base.reading import Document, ParsedFile, ReadContext, Refusal
from ingest.formats.logs import log_file, nccl
from ingest.formats.ports import readings, sysfs
from ingest.formats.ports.common.polls import poll_notes
from ingest.formats.sor.reader import MAX_SOR_BYTES
from ingest.formats.table import JOB_LOG, recognise
from ingest.wire import codec
from ingest.wire.messages import Message, Unreadable, fit_text

MAX_FILE_BYTES = 256 * 2**20
"""It also bounds what a compressed file unpacks to."""
MAX_UNREADABLE_MEMBERS = 1000
"""An uploaded zip is given up after this many, since each is tried in every format while the sender waits."""

_GZIP = b"\x1f\x8b"
_STREAMED_FROM_BYTES = 2**20
"""A larger zip or sheet of readings is read from its file in pieces."""


def read_bytes(name: str, data: bytes, context: ReadContext) -> ParsedFile:
    """Raises InputError, which names the file. A zip is one reading, in which each bad member is an Unreadable."""
    result = _read_whole_zip(name, data, context) if _is_archive(data) else _read_file(name, data, context)
    if isinstance(result, Refusal):
        raise InputError(result.reason)
    return result


def read_paths(paths: Iterable[Path | str], context: ReadContext) -> Iterator[ParsedFile | Refusal]:
    """Reads files and folders one file at a time. A bad one is a Refusal, so that the rest go on."""
    for path in map(Path, paths):
        results = _read_path(path, context)
        yield next(results, None) or _refusal(printable(path), "the folder holds no files")
        yield from results


def messages_of(result: ParsedFile | Refusal, now: datetime) -> Sequence[Message]:
    """A file that could not be read becomes a message too, so that it is kept and counted."""
    return result.messages if isinstance(result, ParsedFile) else [as_unreadable(result, now)]


def as_unreadable(refusal: Refusal, now: datetime) -> Unreadable:
    """A message that has the monitor keep and count the file. One too large for a message goes by its name alone."""
    data = refusal.data if len(refusal.data) <= MAX_SOR_BYTES else b""
    return Unreadable(file_name=fit_text(refusal.name), reason=fit_text(refusal.reason), data=data, sent_at=now)


def _read_path(path: Path, context: ReadContext) -> Iterator[ParsedFile | Refusal]:
    name = printable(path)
    try:
        if path.is_dir():
            yield from _read_folder(path, context)
            return
        # A pipe, such as /dev/stdin, states no size and can be read only once.
        source = path if path.stat().st_size > _STREAMED_FROM_BYTES else read_file(path, MAX_FILE_BYTES)
        yield from _read_zip(name, source, context) if _is_archive(source) else [_read_file(name, source, context)]
    except OSError as error:
        yield _refusal(name, error.strerror or error)
    except InputError as error:
        yield _refusal(name, error)


def _read_folder(folder: Path, context: ReadContext) -> Iterator[ParsedFile | Refusal]:
    failures: list[OSError] = []
    found: dict[Path, list[Path]] = {}  # A copy of sysfs has its adapters here, and a file has none.
    for parent, folders, files in walk(folder, failures.append, follow_links=True):
        if adapters := sysfs.find_adapters(parent):
            found[parent] = adapters
            for names in (folders, files):
                names[:] = [name for name in names if sysfs.is_foreign(parent / name, adapters)]
        # Reading a pipe that lies in a folder would block for good. A broken link is reported.
        paths = [parent / name for name in files]
        found |= {path: [] for path in (*filter(os.path.isfile, paths), *filterfalse(os.path.exists, paths))}
    for path, adapters in sorted(found.items()):
        try:
            if adapters:
                yield ParsedFile(printable(path), "sysfs", sysfs.read_sysfs(adapters, context))
            else:
                yield from _read_path(path, context)
        except InputError as error:
            yield _refusal(printable(path), error)
    yield from (_refusal(printable(failure.filename or folder), failure.strerror) for failure in failures)


def _is_archive(source: Path | bytes) -> bool:
    return is_zip(source if isinstance(source, bytes) else _head(source)) and not is_workbook(source)


def _read_zip(name: str, source: Path | bytes, context: ReadContext) -> Iterator[ParsedFile | Refusal]:
    member = None
    try:
        for member in read_zip(name, source, MAX_FILE_BYTES):
            yield Refusal(member.name, member.error) if member.error else _read_file(member.name, member.data, context)
        if member is None:
            raise InputError("the zip holds no files")
    except InputError as error:
        yield _refusal(name, error, source)


def _read_whole_zip(name: str, data: bytes, context: ReadContext) -> ParsedFile | Refusal:
    messages: list[Message] = []
    notes: list[str] = []
    size = unreadable = 0
    for result in _read_zip(name, data, context):
        if isinstance(result, Refusal) and result.name == name:
            return result
        if isinstance(result, Refusal) and (unreadable := unreadable + 1) > MAX_UNREADABLE_MEMBERS:
            limit = f"the limit of {MAX_UNREADABLE_MEMBERS:,} files that cannot be read"
            return _refusal(name, f"holds more than {limit}, such as {result.reason}")
        more = messages_of(result, context.now)
        size += sum(len(codec.encode(message)) for message in more)
        if size > MAX_FILE_BYTES:
            return _refusal(name, f"holds over {MAX_FILE_BYTES // 2**20} MiB, the limit for a zip that is read at once")
        messages += more
        notes += result.notes if isinstance(result, ParsedFile) else [result.reason]
    return ParsedFile(name, "zip", messages, tuple(notes))


def _read_file(name: str, source: Path | bytes, context: ReadContext) -> ParsedFile | Refusal:
    try:
        if isinstance(source, Path) and _holds_readings(source):
            return readings.stream_readings(name, partial(_open_unpacked, source), context)
        return _read_document(name, source, context)
    except InputError as error:
        return _refusal(name, error.describe(context.option_wording), source)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        return _refusal(name, f"a damaged gzip file: {error}", source)


def _holds_readings(path: Path) -> bool:
    with _open_unpacked(path) as stream, suppress(InputError):
        head = Document(path.name, stream.read(_STREAMED_FROM_BYTES))
        return readings.is_readings(head) and not is_zip(head.data) and recognise(head).name == readings.SOURCE
    return False


def _read_document(name: str, source: Path | bytes, context: ReadContext) -> ParsedFile:
    data = source if isinstance(source, bytes) else read_file(source, MAX_FILE_BYTES)
    if context.expects_logs and not data:
        return ParsedFile(name, JOB_LOG.name, [])
    document = Document(name, data)
    if data.startswith(_GZIP):
        document = Document(name.removesuffix(".gz"), gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1))
    check_size(name, len(document.data), MAX_FILE_BYTES)
    if not document.data:
        raise InputError("the file is empty")
    found = recognise(document, JOB_LOG if context.expects_logs else None)
    messages = found.read(document, context)
    if isinstance(messages, ParsedFile):
        return messages
    hosts = nccl.job_hosts(document.text) if context.preview and found is JOB_LOG else ()
    notes = (*poll_notes(name, messages, context), *log_file.notes(name, messages, context))
    return ParsedFile(name, found.name, messages, notes, hosts)


def _open_unpacked(path: Path) -> IO[bytes]:
    return cast("IO[bytes]", gzip.open(path)) if _head(path).startswith(_GZIP) else path.open("rb")


def _head(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(4)


def _refusal(name: str, cause: object, source: Path | bytes = b"") -> Refusal:
    """Names the file unless the cause does already, and keeps its bytes if they fit in a message."""
    reason = str(cause) if str(cause).startswith(name) else f"{name}: {cause}"
    if isinstance(source, Path):
        source = source.read_bytes() if source.stat().st_size <= min(MAX_SOR_BYTES, MAX_FILE_BYTES) else b""
    return Refusal(name, " ".join(reason.splitlines()), source)
