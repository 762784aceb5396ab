"""Zip files, read a member at a time. Nothing is ever unpacked to disk."""

import io
import lzma
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from detector.model.errors import InputError
from ingest.files.folders import is_system_file

MAX_MEMBERS = 4_000_000
"""A 400,000-fiber site, traced from both ends at two wavelengths, has 1.6 million files."""
MAX_EXPANSION = 200
"""A zip may unpack to this many times its size. Traces pack about 2 to 1, and logs about 20 to 1."""
FREE_EXPANSION_BYTES = 512 * 2**20
"""Any zip may unpack to this much, however small it is."""
MAX_NESTING = 3
MAX_INNER_ZIP_BYTES = 2**30
MAX_PATH_CHARS = 1024

_DAMAGE = (BadZipFile, OSError, EOFError, ValueError, OverflowError, NotImplementedError, zlib.error, lzma.LZMAError)
_ENCRYPTED = 0x1
PLAIN_METHODS = (ZIP_STORED, ZIP_DEFLATED)
"""The methods that are safe to read at once. With bzip2 and LZMA, `zipfile` may unpack 40 bytes into 45 MB."""
_SMALL_READ_BYTES = 64

Wanted = Callable[[str], bool]


@dataclass(frozen=True)
class InputFile:
    name: str
    """The name includes its folders and its zip, as in `hall-2.zip/row-a/L1-Fiber1.sor`."""
    data: bytes = b""
    error: str | None = None
    """Why it was not read, in one line without its name."""


def is_zip(head: bytes) -> bool:
    return head.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def read_zip(
    name: str, source: Path | bytes, max_member_bytes: int, wanted: Wanted | None = None
) -> Iterator[InputFile]:
    """The files of a zip and of the zips in it, in order of name. Those not `wanted` come without their data.

    Raises InputError where the zip is damaged or past a limit. A bad member only carries an error.
    """
    size = len(source) if isinstance(source, bytes) else source.stat().st_size
    reader = _ZipReader(max_member_bytes, wanted, max(FREE_EXPANSION_BYTES, MAX_EXPANSION * size), MAX_MEMBERS)
    return reader.members(name, source, depth=1)


def open_zip(name: str, source: Path | bytes) -> ZipFile:
    try:
        return ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source)
    except _DAMAGE as error:
        raise InputError(f"{name}: a damaged or incomplete zip file ({error})") from None


@dataclass
class _ZipReader:
    max_member_bytes: int
    wanted: Wanted | None
    # Shared with the zips inside, so that nesting multiplies nothing.
    bytes_left: int
    members_left: int

    def members(self, name: str, source: Path | bytes, depth: int) -> Iterator[InputFile]:
        with open_zip(name, source) as archive:
            self._count_against_limits(name, archive.infolist())
            for info in sorted(archive.infolist(), key=lambda info: info.filename):
                path = info.filename.replace("\\", "/")
                parts = [part for part in path.split("/") if part not in ("", ".")]
                full_name = "".join(c if c.isprintable() else "?" for c in "/".join([name, *parts])[:MAX_PATH_CHARS])
                if not parts or path.endswith("/"):
                    continue
                if ".." in parts:
                    yield InputFile(full_name, error="its path leads out of the zip")
                elif not any(map(is_system_file, parts)):
                    yield from self._member(archive, info, full_name, depth)

    def _count_against_limits(self, name: str, members: list[ZipInfo]) -> None:
        self.members_left -= len(members)
        self.bytes_left -= sum(info.file_size for info in members)
        if self.members_left < 0:
            raise InputError(f"{name}: holds more than the limit of {MAX_MEMBERS:,} files")
        if self.bytes_left < 0:
            raise InputError(f"{name}: unpacks to more than the limit of {MAX_EXPANSION} times its size")

    def _member(self, archive: ZipFile, info: ZipInfo, name: str, depth: int) -> Iterable[InputFile]:
        is_inner = name.lower().endswith(".zip")
        limit = MAX_INNER_ZIP_BYTES if is_inner else self.max_member_bytes
        if not is_inner and self.wanted and not self.wanted(name):
            return [InputFile(name)]
        if is_inner and depth >= MAX_NESTING:
            return [InputFile(name, error=f"zips are nested past the limit of {MAX_NESTING}")]
        if info.file_size > limit:
            return [InputFile(name, error=f"larger than the limit of {limit // 2**20:,} MiB")]
        if info.flag_bits & _ENCRYPTED:
            return [InputFile(name, error="it has a password: unpack the zip first")]
        try:
            data = _unpack(archive, info)
        except _DAMAGE as error:
            return [InputFile(name, error=f"cannot be unpacked ({error})")]
        return self.members(name, data, depth + 1) if is_inner else [InputFile(name, data)]


def _unpack(archive: ZipFile, info: ZipInfo) -> bytes:
    """Reads no more than the declared size, so a member that understates its size cannot fill the memory."""
    with archive.open(info) as stream:
        if info.compress_type in PLAIN_METHODS:
            return stream.read(info.file_size)
        stream.MIN_READ_SIZE = _SMALL_READ_BYTES  # type: ignore[attr-defined]
        unpacked = io.BytesIO()
        shutil.copyfileobj(stream, unpacked, _SMALL_READ_BYTES)
        return unpacked.getvalue()
