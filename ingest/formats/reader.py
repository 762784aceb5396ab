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
from ingest.formats.base.reading import Document, ParsedFile, ReadContext
from ingest.formats.logs import log_file, nccl
from ingest.formats.ports import readings, sysfs
from ingest.formats.ports.common.polls import poll_notes
from ingest.formats.sor.reader import MAX_SOR_BYTES
from ingest.formats.table import JOB_LOG, recognise
from ingest.wire import codec
from ingest.wire.messages import Message, Unreadable, fit_text

MAX_FILE_BYTES = 256 * 2**20
"""The largest file that is read whole, and the most that a compressed one may unpack to."""
MAX_UNREADABLE_MEMBERS = 1000
"""An uploaded zip is given up after this many, since each is tried in every format while the sender waits."""

_GZIP = b"\x1f\x8b"
_STREAMED_FROM_BYTES = 2**20
"""A larger zip or sheet of readings is read from its file in pieces."""


def read_bytes(name: str, data: bytes, context: ReadContext) -> ParsedFile:
    """As `read_upload`, but raises InputError, which names the file."""
    if isinstance(result := read_upload(name, data, context), Unreadable):
        raise InputError(result.reason)
    return result


def read_upload(name: str, data: bytes, context: ReadContext) -> ParsedFile | Unreadable:
    """Reads one file's bytes. A zip gives one result, whose messages have an Unreadable for each bad member."""
    try:
        return _read_whole_zip(name, data, context) if _is_archive(data) else _read_file(name, data, context)
    except InputError as error:
        return unreadable(name, error, context.now, data)


def read_paths(paths: Iterable[Path | str], context: ReadContext) -> Iterator[ParsedFile | Unreadable]:
    """Reads files and folders one file at a time. A bad one does not stop the rest."""
    for path in map(Path, paths):
        results = _read_path(path, context)
        yield next(results, None) or unreadable(printable(path), "the folder holds no files", context.now)
        yield from results


def messages_of(result: ParsedFile | Unreadable) -> Sequence[Message]:
    """The messages to send for a file. One that could not be read is sent too, so that it is kept and counted."""
    return result.messages if isinstance(result, ParsedFile) else [result]


def unreadable(name: str, cause: object, now: datetime, source: Path | bytes = b"") -> Unreadable:
    """The message for an unreadable file, with a one-line reason that names it. Data too large to send is left out."""
    reason = str(cause) if str(cause).startswith(name) else f"{name}: {cause}"
    data = source if isinstance(source, bytes) and len(source) <= MAX_SOR_BYTES else b""
    if isinstance(source, Path):
        with suppress(InputError):
            data = read_file(source, min(MAX_SOR_BYTES, MAX_FILE_BYTES))
    return Unreadable(file_name=fit_text(name), reason=fit_text(" ".join(reason.splitlines())), data=data, sent_at=now)


def _read_path(path: Path, context: ReadContext) -> Iterator[ParsedFile | Unreadable]:
    name = printable(path)
    source: Path | bytes = b""
    try:
        if path.is_dir():
            yield from _read_folder(path, context)
            return
        # A pipe, such as /dev/stdin, states no size and can be read only once.
        source = path if path.stat().st_size > _STREAMED_FROM_BYTES else read_file(path, MAX_FILE_BYTES)
        yield from _read_zip(name, source, context) if _is_archive(source) else [_read_file(name, source, context)]
    except OSError as error:
        yield unreadable(name, error.strerror or error, context.now)
    except InputError as error:
        yield unreadable(name, error, context.now, source)


def _read_folder(folder: Path, context: ReadContext) -> Iterator[ParsedFile | Unreadable]:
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
            yield unreadable(printable(path), error, context.now)
    yield from (unreadable(printable(each.filename or folder), each.strerror, context.now) for each in failures)


def _is_archive(source: Path | bytes) -> bool:
    return is_zip(source if isinstance(source, bytes) else _head(source)) and not is_workbook(source)


def _read_zip(name: str, source: Path | bytes, context: ReadContext) -> Iterator[ParsedFile | Unreadable]:
    """Reads each member. Raises InputError where the zip itself is at fault."""
    member = None
    for member in read_zip(name, source, MAX_FILE_BYTES):
        if member.error:
            yield unreadable(member.name, member.error, context.now)
        else:
            yield _read_file(member.name, member.data, context)
    if member is None:
        raise InputError("the zip holds no files")


def _read_whole_zip(name: str, data: bytes, context: ReadContext) -> ParsedFile:
    messages: list[Message] = []
    notes: list[str] = []
    size = refused = 0
    for result in _read_zip(name, data, context):
        if isinstance(result, Unreadable) and (refused := refused + 1) > MAX_UNREADABLE_MEMBERS:
            limit = f"the limit of {MAX_UNREADABLE_MEMBERS:,} files that cannot be read"
            raise InputError(f"holds more than {limit}, such as {result.reason}")
        size += sum(len(codec.encode(message)) for message in messages_of(result))
        if size > MAX_FILE_BYTES:
            raise InputError(f"holds over {MAX_FILE_BYTES // 2**20} MiB, the limit for a zip that is read at once")
        messages += messages_of(result)
        notes += result.notes if isinstance(result, ParsedFile) else [result.reason]
    return ParsedFile(name, "zip", messages, tuple(notes))


def _read_file(name: str, source: Path | bytes, context: ReadContext) -> ParsedFile | Unreadable:
    try:
        if isinstance(source, Path) and _holds_readings(source):
            return readings.stream_readings(name, partial(_open_unpacked, source), context)
        return _read_document(name, source, context)
    except InputError as error:
        return unreadable(name, error.describe(context.option_wording), context.now, source)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        return unreadable(name, f"a damaged gzip file: {error}", context.now, source)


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
