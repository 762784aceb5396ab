"""The traces of a hand-over, from files, folders and zips, one at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from detector.model.errors import InputError
from ingest.files.archives import InputFile, read_zip
from ingest.files.folders import FileError, files_under, printable, read_file
from ingest.formats.sor.reader import MAX_SOR_BYTES


def is_trace_name(name: str) -> bool:
    return name.lower().endswith(".sor")


def count_files(paths: Iterable[Path]) -> int:
    """Counts the files for a progress bar, without reading them."""
    return sum(1 for _ in _members(paths, read=False))


def read_handover(paths: Iterable[Path]) -> Iterator[InputFile]:
    """Yields each file, with data only for traces. Raises InputError for a missing path or a bad zip."""
    return _members(paths, read=True)


def _members(paths: Iterable[Path], read: bool) -> Iterator[InputFile]:
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        for file in files_under(path) if path.is_dir() else [path]:
            name = printable(file)
            if file.suffix.lower() == ".zip":
                yield from read_zip(name, file, MAX_SOR_BYTES, lambda inner: read and is_trace_name(inner))
            else:
                yield _read(name, file) if read and (is_trace_name(name) or file is path) else InputFile(name)


def _read(name: str, file: Path) -> InputFile:
    try:
        return InputFile(name, read_file(file, MAX_SOR_BYTES))
    except FileError as error:
        return InputFile(name, error=error.args[-1])
