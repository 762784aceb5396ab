"""The files that were handed over, under names that are safe on any file system."""

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

from sqlalchemy import Connection

from baseline_store.db.bulk import chunked
from baseline_store.plant.link_history import link_events
from baseline_store.plant.trunks import trunks_of
from baseline_store.traces.baselines import baseline_revisions
from baseline_store.traces.files import list_kept_traces, load_files
from baseline_store.traces.records import records_of_paths, sheets_of
from baseline_store.traces.retests import retests_of_paths
from detector.model.errors import InputError
from detector.model.records import Inspection
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.runtime.progress import ProgressTracker, untracked
from fiberdrift.services.lookup.scope import Scope, Selection, select_scope
from ingest.files.sheets.writer import write_csv

MANIFEST = "manifest.csv"
_FILES_AT_ONCE = 100
MAX_NAME_BYTES = 180
_PATHS_AT_ONCE = 500
_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f]')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


class Original(NamedTuple):
    path: str
    """Its path inside the export."""
    sha256: str
    kind: str
    link: str
    file_name: str
    """The name under which it was handed over."""


def safe_name(name: str) -> str:
    """
    >>> safe_name("leaf-08:1/23"), safe_name(".."), safe_name("NUL.sor")
    ('leaf-08_1_23', '_', '_NUL.sor')
    """
    text = _UNSAFE.sub("_", unicodedata.normalize("NFC", name)).strip(" .") or "_"
    suffix = PurePosixPath(text).suffix[:16]
    if len(text.encode()) > MAX_NAME_BYTES:
        text = text.encode()[: MAX_NAME_BYTES - len(suffix.encode())].decode(errors="ignore").rstrip(" .") + suffix
    return f"_{text}" if _WINDOWS_DEVICE.fullmatch(text) else text


class _Names:
    """Gives each thing one path, and no two things paths that differ only in letter case."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._clashes: Counter[str] = Counter()

    def claim(self, folder: str, name: str, is_file: bool = True) -> str:
        safe = safe_name(re.split(r"[/\\]", name)[-1] if is_file else name)
        suffix = PurePosixPath(safe).suffix if is_file else ""
        path = wanted = f"{folder}/{safe}"
        while path.casefold() in self._taken:
            self._clashes[wanted.casefold()] += 1
            path = f"{wanted.removesuffix(suffix)} ({self._clashes[wanted.casefold()] + 1}){suffix}"
        self._taken.add(path.casefold())
        return path


def list_originals(connection: Connection, scope: Scope, current_only: bool) -> Iterator[Original]:
    names = _Names()
    owners = _owners(connection, scope, names, current_only)
    for chunk in chunked(owners, _PATHS_AT_ONCE):
        for path_id, kind, inside, digest, file_name in _of_paths(connection, chunk, current_only):
            owner, folder = owners[path_id]
            yield Original(names.claim(f"{folder}/{inside}", file_name), digest, kind, owner, file_name)
    if current_only:
        return
    for sheet in sheets_of(connection, owners, scope.racks):
        yield Original(names.claim("sheets", sheet.file_name), sheet.sha256, "sheet", "", sheet.file_name)
    for kept in list_kept_traces(connection) if scope.racks is None else ():
        yield Original(names.claim("unmatched", kept.file_name), kept.sha256, "unmatched", "", kept.file_name)


def _owners(connection: Connection, scope: Scope, names: _Names, current_only: bool) -> dict[int, tuple[str, str]]:
    """Maps each path's id to the name of its link or trunk, and to its folder in the export."""
    trunks = {*scope.trunks, *trunks_of(connection, scope.links)}
    owners = {each.path_id: (each.name, names.claim("trunks", each.name, is_file=False)) for each in sorted(trunks)}
    for link in scope.links:
        if link.path_id not in owners:
            owners[link.path_id] = link.name, names.claim("links", link.name, is_file=False)
    history = {} if current_only else link_events(connection, (link.id for link in scope.links))
    for link in scope.links:
        for event in history.get(link.id, ()):
            if event.former_path_id and event.former_path_id not in owners:
                folder = names.claim(owners[link.path_id][1], f"until-{event.at:%Y-%m-%d}", is_file=False)
                owners[event.former_path_id] = link.name, folder
    return owners


def _of_paths(connection: Connection, ids: list[int], current_only: bool) -> Iterator[tuple[int, str, str, str, str]]:
    revisions = baseline_revisions(connection, ids)
    newest = {(each.path_id, each.strand): each.revision for each in revisions}
    for each in revisions:
        if each.revision == newest[each.path_id, each.strand]:
            yield each.path_id, "baseline", "baselines", each.sha256, each.file_name
        elif not current_only:
            yield each.path_id, "earlier baseline", f"revision-{each.revision}", each.sha256, each.file_name
    if current_only:
        return
    for retest in retests_of_paths(connection, ids):
        yield retest.path_id, "re-test", f"retests/{retest.at:%Y-%m-%d}", retest.sha256, retest.file_name
    for path_id, records in records_of_paths(connection, ids).items():
        images = ((r.image_sha256, r.image_name) for r in records if isinstance(r, Inspection))
        for digest, name in dict.fromkeys(images):
            if digest:
                yield path_id, "inspection", "inspections", digest, name or digest


def export_originals(
    monitor: Monitor, selection: Selection, out: Path, current_only: bool = False, track: ProgressTracker = untracked
) -> tuple[str, int]:
    """Writes the files and their manifest to a folder or a zip. Returns the scope's title and the number of files."""
    with monitor.database.read() as connection:
        scope = select_scope(connection, *selection, with_retired=True)
        if not (originals := list(list_originals(connection, scope, current_only))):
            raise InputError(f"{scope.title} has no files")
        with _destination(out) as write:
            for some in chunked(track(originals, "Exporting", len(originals)), _FILES_AT_ONCE):
                contents = load_files(connection, (each.sha256 for each in some))
                for each in some:
                    write(each.path, contents[each.sha256])
            # The manifest is written last, so an export that has one is whole.
            manifest = io.StringIO()
            write_csv(manifest, Original._fields, originals)
            write(MANIFEST, manifest.getvalue().encode("utf-8-sig"))
    return scope.title, len(originals)


@contextmanager
def _destination(out: Path) -> Iterator[Callable[[str, bytes], object]]:
    def write_file(name: str, data: bytes) -> None:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_bytes(data)

    try:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise InputError(f"{out} is there already: give --out a new or empty folder, or a new .zip file")
        if out.suffix.lower() == ".zip":
            out.parent.mkdir(parents=True, exist_ok=True)
            with ZipFile(out, "x", ZIP_DEFLATED, compresslevel=1) as archive:
                yield archive.writestr
        else:
            yield write_file
    except OSError as error:
        raise InputError(f"{error.filename or out}: {error.strerror}") from None
