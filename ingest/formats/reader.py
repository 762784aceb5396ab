"""Turns files, folders and zips into messages."""

import gzip
import io
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO, cast

from detector.model.errors import InputError
from ingest.files.archives import is_zip, read_zip
from ingest.files.folders import check_size, printable, read_file, walk
from ingest.files.sheets.grids import is_workbook
from ingest.formats.base.reading import Document, ParsedFile, ReadContext, Refusal
from ingest.formats.logs import log_file, nccl
from ingest.formats.ports import readings, sysfs
from ingest.formats.ports.polls import poll_notes
from ingest.formats.sor.reader import MAX_SOR_BYTES
from ingest.formats.table import JOB_LOG, recognise
from ingest.wire import codec
from ingest.wire.messages import Message, Unreadable, fit_text

MAX_FILE_BYTES = 256 * 2**20
"""Also of what a compressed file unpacks to."""
MAX_UNREADABLE_MEMBERS = 1000
"""In a zip that is read at once, while its sender waits. Each is tried in every format."""

_GZIP = b"\x1f\x8b"
_GZIP_DAMAGE = (gzip.BadGzipFile, EOFError, zlib.error)
_STREAMED_FROM_BYTES = 2**20
"""A larger sheet of readings is read from its file in pieces."""


def read_bytes(name: str, data: bytes, context: ReadContext) -> ParsedFile:
    """Raises InputError, which names the file. A zip is one reading, in which each bad member is an Unreadable."""
    if _is_archive(data):
        return _read_whole_archive(name, data, context)
    result = _read_or_refuse(name, data, context)
    if isinstance(result, Refusal):
        raise InputError(result.reason)
    return result


def read_paths(paths: Iterable[Path | str], context: ReadContext) -> Iterator[ParsedFile | Refusal]:
    """Reads files and folders one file at a time. A bad one is a Refusal, so that the rest go on."""
    for path in map(Path, paths):
        results = _read_path(path, context)
        if first := next(results, None):
            yield first
            yield from results
        else:
            yield _refuse(path, "the folder holds no files")


def as_unreadable(refusal: Refusal, now: datetime) -> Unreadable:
    """So that the monitor keeps and counts it. A file too large for a message is passed on by name alone."""
    data = refusal.data if len(refusal.data) <= MAX_SOR_BYTES else b""
    return Unreadable(file_name=fit_text(refusal.name), reason=fit_text(refusal.reason), data=data, sent_at=now)


def _read_folder(folder: Path, context: ReadContext) -> Iterator[ParsedFile | Refusal]:
    failures: list[OSError] = []
    paths: list[Path] = []
    sysfs_copies: dict[Path, list[Path]] = {}
    for parent, folders, files in walk(folder, failures.append, follow_links=True):
        try:
            adapters = sysfs.find_adapters(parent)
        except OSError as error:
            failures.append(error)
            adapters = []
        if adapters:
            sysfs_copies[parent] = adapters
            for names in (folders, files):
                names[:] = [name for name in names if sysfs.is_foreign(parent / name, adapters)]
        paths += (parent / name for name in files)
    for path in sorted([*paths, *sysfs_copies]):
        if path not in sysfs_copies:
            yield from _read_path(path, context, is_named=False)
            continue
        try:
            yield ParsedFile(printable(path), "sysfs", sysfs.read_sysfs(sysfs_copies[path], context))
        except InputError as error:
            yield _refuse(path, error)
    yield from (_refuse(Path(failure.filename or folder), failure.strerror) for failure in failures)


def _read_path(path: Path, context: ReadContext, is_named: bool = True) -> Iterator[ParsedFile | Refusal]:
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            yield from _read_folder(path, context)
        elif not (is_named or stat.S_ISREG(status.st_mode)):
            # A pipe that was named, such as /dev/stdin, is read. One that lies in a folder would block for good.
            return
        elif status.st_size > MAX_FILE_BYTES and _starts_as_zip(path):
            yield from _read_members(printable(path), path, context)
        elif status.st_size > _STREAMED_FROM_BYTES and _holds_readings(path):
            yield _stream_readings(path, context)
        elif _is_archive(data := read_file(path, MAX_FILE_BYTES)):
            yield from _read_members(printable(path), data, context)
        else:
            yield _read_or_refuse(printable(path), data, context)
    except OSError as error:
        yield _refuse(path, error.strerror or error)
    except InputError as error:
        yield _refuse(path, error)


def _starts_as_zip(path: Path) -> bool:
    with path.open("rb") as stream:
        return is_zip(stream.read(4))


def _open_unpacked(path: Path) -> IO[bytes]:
    with path.open("rb") as stream:
        is_packed = stream.read(2) == _GZIP
    return cast("IO[bytes]", gzip.open(path)) if is_packed else path.open("rb")


def _holds_readings(path: Path) -> bool:
    """A file that cannot be told by its head is read whole, and any fault in it is reported then."""
    with suppress(InputError, *_GZIP_DAMAGE), _open_unpacked(path) as stream:
        head = Document(path.name, stream.read(_STREAMED_FROM_BYTES))
        return not is_zip(head.data) and readings.is_readings(head) and recognise(head).name == readings.SOURCE
    return False


def _stream_readings(path: Path, context: ReadContext) -> ParsedFile | Refusal:
    name = printable(path)
    try:
        return readings.stream_readings(name, partial(_open_unpacked, path), context)
    except InputError as error:
        cause = error.describe(context.option_wording)
    except _GZIP_DAMAGE as error:
        cause = f"a damaged gzip file: {error}"
    return Refusal(name, _one_line(name, cause), path.read_bytes() if path.stat().st_size <= MAX_SOR_BYTES else b"")


def _read_or_refuse(name: str, data: bytes, context: ReadContext) -> ParsedFile | Refusal:
    try:
        return _read_document(name, data, context)
    except InputError as error:
        return Refusal(name, _one_line(name, error.describe(context.option_wording)), data)


def _read_document(name: str, data: bytes, context: ReadContext) -> ParsedFile:
    if context.expects_logs and not data:
        return ParsedFile(name, JOB_LOG.name, [])
    document = _unpack(name, data)
    found = recognise(document, JOB_LOG if context.expects_logs else None)
    messages = found.read(document, context)
    if isinstance(messages, ParsedFile):
        return messages
    hosts = nccl.job_hosts(document.text) if context.preview and found.name == "job_log" else ()
    return ParsedFile(
        name,
        found.name,
        messages,
        (*poll_notes(name, messages, context), *log_file.notes(name, messages, context)),
        hosts,
    )


def _is_archive(data: bytes) -> bool:
    return is_zip(data[:4]) and not is_workbook(data)


def _read_members(name: str, source: Path | bytes, context: ReadContext) -> Iterator[ParsedFile | Refusal]:
    member = None
    try:
        for member in read_zip(name, source, MAX_FILE_BYTES):
            yield (
                Refusal(member.name, member.error)
                if member.error
                else _read_or_refuse(member.name, member.data, context)
            )
        if member is None:
            raise InputError("the zip holds no files")
    except InputError as error:
        yield Refusal(name, _one_line(name, error), source if isinstance(source, bytes) else b"")


def _read_whole_archive(name: str, data: bytes, context: ReadContext) -> ParsedFile:
    messages: list[Message] = []
    notes: list[str] = []
    size = unreadable = 0
    for result in _read_members(name, data, context):
        if isinstance(result, Refusal) and result.name == name:
            raise InputError(result.reason)
        if isinstance(result, Refusal) and (unreadable := unreadable + 1) > MAX_UNREADABLE_MEMBERS:
            limit = f"the limit of {MAX_UNREADABLE_MEMBERS:,} files that cannot be read"
            raise InputError(f"{name}: holds more than {limit}, such as {result.reason}")
        more = result.messages if isinstance(result, ParsedFile) else [as_unreadable(result, context.now)]
        size += sum(len(codec.encode(message)) for message in more)
        if size > MAX_FILE_BYTES:
            raise InputError(
                f"{name}: holds over {MAX_FILE_BYTES // 2**20} MiB, the limit for a zip that is read at once"
            )
        messages += more
        notes += result.notes if isinstance(result, ParsedFile) else [result.reason]
    return ParsedFile(name, "zip", messages, tuple(notes))


def _unpack(name: str, data: bytes) -> Document:
    if is_packed := data.startswith(_GZIP):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
        except _GZIP_DAMAGE as error:
            raise InputError(f"a damaged gzip file: {error}") from None
    check_size(name, len(data), MAX_FILE_BYTES)
    if not data:
        raise InputError("the file is empty")
    return Document(name.removesuffix(".gz") if is_packed else name, data)


def _refuse(path: Path, cause: object) -> Refusal:
    return Refusal(printable(path), _one_line(printable(path), cause))


def _one_line(name: str, cause: object) -> str:
    """Some readers name the file themselves."""
    return " ".join((str(cause) if str(cause).startswith(name) else f"{name}: {cause}").splitlines())
