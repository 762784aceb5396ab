"""Walking folders, and reading files of a bounded size."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from detector.model.errors import InputError

MAX_FOLDER_DEPTH = 64
"""The deepest that a walk goes while following symbolic links, which can lead on without end."""
_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx", "system volume information", "$recycle.bin", "lost+found")


class FileError(InputError):
    """A file that cannot be read. Its last argument is the cause alone, without the file's name."""


def is_system_file(name: str) -> bool:
    """Hidden files, and what Windows, macOS and Office leave in a folder."""
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_FILES


def printable(path: str | Path) -> str:
    """The path as text that JSON can carry. A name from another system may hold bytes that are not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


@contextmanager
def file_errors(path: Path) -> Iterator[None]:
    """Turns an OSError into an InputError that names the file at fault, or else this path."""
    try:
        yield
    except OSError as error:
        raise FileError(printable(error.filename or path), ": ", error.strerror or str(error)) from None


def _raise(error: OSError) -> None:
    raise InputError(f"{error.filename}: {error.strerror}")


def walk(
    folder: Path, on_error: Callable[[OSError], object] = _raise, follow_links: bool = False
) -> Iterator[tuple[Path, list[str], list[str]]]:
    """As `os.walk`, in order of name and without system files. A link back to a folder above is not followed."""
    above: list[str] = []
    for name, folders, files in os.walk(folder, onerror=on_error, followlinks=follow_links):
        parent = Path(name)
        if follow_links:
            above[len(parent.parts) - len(folder.parts) :] = [os.path.realpath(parent)]
            is_too_deep = len(above) > MAX_FOLDER_DEPTH
            if is_too_deep:
                on_error(OSError(errno.ELOOP, f"folders are nested past the limit of {MAX_FOLDER_DEPTH}", name))
            if is_too_deep or above[-1] in above[:-1]:
                folders.clear()
                continue
        for names in (folders, files):
            names[:] = sorted(each for each in names if not is_system_file(each))
        yield parent, folders, files


def files_under(folder: Path, on_error: Callable[[OSError], object] = _raise) -> Iterator[Path]:
    """Regular files only, since reading a pipe that lies in a folder would block for good."""
    paths = (parent / name for parent, _, names in walk(folder, on_error) for name in names)
    return filter(os.path.isfile, paths)


def read_file(path: Path, max_bytes: int) -> bytes:
    """Returns the bytes. Raises InputError, which names the file, if it is unreadable or too large."""
    with file_errors(path), path.open("rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        check_size(printable(path), size, max_bytes)
        # A pipe states no size.
        data = stream.read(size or max_bytes + 1)
    check_size(printable(path), len(data), max_bytes)
    return data


def check_size(name: str, size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise FileError(name, ": ", f"larger than the limit of {max_bytes // 2**20} MiB")


def file_version(status: os.stat_result) -> str:
    """The file's size and time of change, which differ after any write."""
    return f"{status.st_size}:{status.st_mtime_ns}"
