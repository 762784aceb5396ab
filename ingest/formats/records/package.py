"""The sheets and images of a hand-over, from files, folders and zips."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from detector.model.errors import InputError
from ingest.files.archives import InputFile, read_zip
from ingest.files.folders import files_under, printable, read_file
from ingest.files.sheets.grids import MAX_SHEET_BYTES, read_sheet_file

MAX_IMAGE_BYTES = 32 * 2**20
SHEET_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".pdf")


class HandoverFiles:
    """A hand-over's sheets and images. Only files in the given paths, or beside or below a given sheet, are read."""

    def __init__(self, paths: Sequence[Path]) -> None:
        if absent := [path for path in paths if not path.exists()]:
            raise InputError(f"{absent[0]}: no such file or folder")
        self._named = {printable(path) for path in paths}
        found = (file for path in paths for file in (files_under(path) if path.is_dir() else [path]))
        files = {printable(file): file for file in found}
        self._zips = {name: file for name, file in files.items() if name.lower().endswith(".zip")}
        self._files = {name: file for name, file in files.items() if name not in self._zips}
        self._images: defaultdict[str, list[str]] = defaultdict(list)
        for name in self._files:
            self._note_image(name)

    def was_named(self, name: str) -> bool:
        return name in self._named

    def sheets(self) -> Iterator[InputFile]:
        """Yields the sheets. Read them all before asking for images, since this also finds the images in zips."""
        for name, file in list(self._files.items()):
            if _is_sheet(name) or (self.was_named(name) and not _is_image(name)):
                yield InputFile(name, read_sheet_file(file))
        for name, file in self._zips.items():
            for member in read_zip(name, file, MAX_SHEET_BYTES, _is_sheet):
                self._note_image(member.name)
                if _is_sheet(member.name):
                    yield _whole(member)

    def _note_image(self, name: str) -> None:
        if _is_image(name):
            self._images[PurePosixPath(name).name.casefold()].append(name)

    def find_image(self, sheet: str, written: str) -> str | None:
        """Finds an image by its path from the sheet, or by the end of its path. Raises ValueError if several fit."""
        parts = [part for part in re.split(r"[/\\]", written) if part not in ("", ".")]
        if not parts or not _is_image(parts[-1]):
            return None
        beside = str(PurePosixPath(sheet).parent.joinpath(*parts))
        if sheet in self._files and ".." not in parts and _is_inside(Path(beside), self._files[sheet].parent):
            self._files[beside] = Path(beside)
            return beside
        found = self._images.get(parts[-1].casefold(), [])
        if beside in found:
            return beside
        for depth in range(2, len(parts) + 1):
            ending = "/" + "/".join(parts[-depth:]).casefold()
            found = [name for name in found if f"/{name}".casefold().endswith(ending)] or found
        if len(found) > 1:
            raise ValueError(f"may be {found[0]} or {found[1]}: give its folder too")
        return found[0] if found else None

    def images(self, names: Collection[str]) -> Iterable[InputFile]:
        for name in sorted(self._files.keys() & names):
            yield InputFile(name, read_file(self._files[name], MAX_IMAGE_BYTES))
        for name, file in self._zips.items() if any(each not in self._files for each in names) else ():
            members = read_zip(name, file, MAX_IMAGE_BYTES, names.__contains__)
            yield from (_whole(member) for member in members if member.name in names)


def _is_sheet(name: str) -> bool:
    return name.lower().endswith(SHEET_SUFFIXES)


def _is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def _is_inside(file: Path, folder: Path) -> bool:
    try:
        return file.is_file() and file.resolve().is_relative_to(folder.resolve())
    except OSError:
        return False


def _whole(member: InputFile) -> InputFile:
    if member.error:
        raise InputError(f"{member.name}: {member.error}")
    return member
