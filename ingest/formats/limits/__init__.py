"""The limit tables that ship in this folder, with a site's own laid over them."""

import tomllib
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from detector.model.errors import InputError
from detector.model.limits import Application, DeviceModel, Limits, Profile, WalkdownCheck, squeeze
from ingest.files.folders import read_file
from ingest.formats.base.reading import plain_text

BUILT_IN = Path(__file__).parent
TABLES = ("profiles.toml", "applications.toml", "walkdown.toml", "models.toml")
MAX_TABLE_BYTES = 2**20
MAX_PROFILE_DEPTH = 16

Entry = TypeVar("Entry", Profile, Application, WalkdownCheck, DeviceModel)


@lru_cache(maxsize=4)
def load_limits(folder: Path | None = None) -> Limits:
    """Loads the tables, once for each folder. An entry in `folder` replaces the built-in one of its name."""
    if folder and not any((folder / name).is_file() for name in TABLES):
        raise InputError(f"{folder}: the folder of limits holds none of {', '.join(TABLES)}")
    profiles = _table("profiles.toml", Profile, folder)
    return Limits(
        profiles={each.name: _with_base(each, profiles, 0) for each in profiles.values()},
        applications=tuple(_table("applications.toml", Application, folder).values()),
        walkdown=tuple(_table("walkdown.toml", WalkdownCheck, folder).values()),
        models=tuple(_table("models.toml", DeviceModel, folder).values()),
    )


def _table(name: str, shape: type[Entry], folder: Path | None) -> dict[str, Entry]:
    entries = _read(BUILT_IN / name, shape)
    return entries | _read(folder / name, shape) if folder and (folder / name).is_file() else entries


def _read(path: Path, shape: type[Entry]) -> dict[str, Entry]:
    try:
        document = tomllib.loads(plain_text(read_file(path, MAX_TABLE_BYTES)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    entries = {}
    for name, fields in document.items():
        try:
            entries[squeeze(name)] = replace(msgspec.convert(fields, shape), name=name)
        except msgspec.ValidationError as error:
            raise InputError(f"{path}: [{name}]: {error}") from None
    return entries


def _with_base(profile: Profile, profiles: dict[str, Profile], depth: int) -> Profile:
    if profile.based_on is None:
        return profile
    if squeeze(profile.based_on) not in profiles:
        raise InputError(f"the profile {profile.name} is based on {profile.based_on!r}, which is not a profile")
    if depth == MAX_PROFILE_DEPTH:
        raise InputError(f"the profile {profile.name} is based on itself, or on more than {MAX_PROFILE_DEPTH} others")
    base = _with_base(profiles[squeeze(profile.based_on)], profiles, depth + 1)
    return replace(profile, base=base, mpo_polish=profile.mpo_polish or base.mpo_polish)
