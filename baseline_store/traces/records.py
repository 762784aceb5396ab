"""Loss readings, polarity tests, inspections and walkdown sign-offs. They are added, and never changed."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

import msgspec
from sqlalchemy import Connection, delete, exists, select

from baseline_store.db.bulk import chunked, insert_into, insert_new, rows_in
from baseline_store.plant.links import name_key
from baseline_store.plant.tables import paths
from baseline_store.traces.files import store_files
from baseline_store.traces.tables import baselines, fiber_records, record_sheets, sign_offs
from detector.model.grouping import grouped
from detector.model.records import Entry, FiberRecord, Inspection, LossTest, PolarityTest, SignOff

_ROWS_AT_ONCE = 2000
_KINDS = {LossTest: "loss", PolarityTest: "polarity", Inspection: "inspection"}
_LATER_LOSS = "later_loss"
_ADDED_FIELDS = ("tester_limit_db", "tester_passed")
_NO_DATE = datetime.fromtimestamp(0, UTC)
_WITH_RECORDS = select(paths.c.id).where(
    exists().where(baselines.c.path_id == paths.c.id) | exists().where(fiber_records.c.path_id == paths.c.id)
)
_IN_ORDER = select(fiber_records.c.path_id, fiber_records.c.record).order_by(fiber_records.c.at, fiber_records.c.id)
_READINGS = _IN_ORDER.where(fiber_records.c.kind.in_((_KINDS[LossTest], _LATER_LOSS)))


Owner = TypeVar("Owner", bound=int | str)
"""The id of a fiber record's path, or the key of a sign-off's rack."""
AnyRecord = FiberRecord | SignOff


class StoredSheet(NamedTuple):
    sha256: str
    file_name: str


def add_sheet(connection: Connection, file_name: str, data: bytes, now: datetime) -> tuple[int, bool]:
    """Returns the sheet's id, and whether these bytes are new."""
    (digest,) = store_files(connection, [data])
    by_digest = select(record_sheets.c.id).where(record_sheets.c.sha256 == digest)
    is_new = connection.scalar(by_digest) is None
    insert_new(connection, record_sheets, [{"sha256": digest, "file_name": file_name, "stored_at": now}])
    return int(connection.scalars(by_digest).one()), is_new


def add_records(
    connection: Connection,
    records: Iterable[tuple[Owner, AnyRecord]],
    sheet_id: int | None = None,
    undated_at: datetime | None = None,
    again: bool = False,
) -> list[Owner]:
    """Returns the owner of each that was new. With `again`, a record is new even if one like it is stored."""
    added: list[Owner] = []
    for some in chunked(records, _ROWS_AT_ONCE):
        rows = defaultdict(list)
        for owner, record in some:
            column = sign_offs.c.rack_key if isinstance(record, SignOff) else fiber_records.c.path_id
            digest = _digest(record, undated_at, sheet_id if again else None)
            row = {column.key: owner, "digest": digest, "at": record.at, "record": record, "sheet_id": sheet_id}
            rows[column].append(row if isinstance(record, SignOff) else row | _fiber_columns(record))
        for column, own in rows.items():
            added += connection.scalars(
                insert_into(connection, column.table).on_conflict_do_nothing().returning(column), own
            )
    return added


def _fiber_columns(record: FiberRecord) -> dict[str, object]:
    return {
        "kind": _LATER_LOSS if isinstance(record, LossTest) and not record.is_reference else _KINDS[type(record)],
        "fiber": record.fiber,
        "wavelength_nm": record.wavelength_nm if isinstance(record, LossTest) else None,
        "image_sha256": record.image_sha256 if isinstance(record, Inspection) else None,
    }


def _digest(record: Entry, undated_at: datetime | None, repeated_in: int | None) -> str:
    said = msgspec.structs.replace(record, at=_NO_DATE) if record.at == undated_at else record
    # Fields that were added later count only when set, so that a row stored before them is still known.
    fields = {
        name: value
        for name, value in msgspec.to_builtins(said).items()
        if value is not None or name not in _ADDED_FIELDS
    }
    return hashlib.blake2b(
        msgspec.json.encode(fields if repeated_in is None else (fields, repeated_in)), digest_size=12
    ).hexdigest()


def records_of_paths(connection: Connection, path_ids: Iterable[int]) -> defaultdict[int, list[FiberRecord]]:
    """Each path's records, oldest first."""
    return grouped(
        (path_id, each) for path_id, each in rows_in(connection, _IN_ORDER, fiber_records.c.path_id, path_ids)
    )


def paths_with_records(connection: Connection, path_ids: Iterable[int]) -> set[int]:
    """The paths that have a baseline or any other record."""
    return {row.id for row in rows_in(connection, _WITH_RECORDS, paths.c.id, path_ids)}


def is_measured(connection: Connection, path_id: int) -> bool:
    """Whether it has a baseline or a loss reading. An inspection or a polarity test alone measures nothing."""
    traces = exists().where(baselines.c.path_id == path_id)
    readings = exists().where(fiber_records.c.path_id == path_id, fiber_records.c.kind == _KINDS[LossTest])
    return bool(connection.scalar(select(traces | readings)))


def loss_readings_of_paths(connection: Connection, path_ids: Iterable[int]) -> defaultdict[int, list[LossTest]]:
    return grouped(
        (path_id, each) for path_id, each in rows_in(connection, _READINGS, fiber_records.c.path_id, path_ids)
    )


def sign_offs_by_rack(connection: Connection) -> defaultdict[str, list[SignOff]]:
    """By the key of the rack's name, oldest first."""
    rows = connection.execute(select(sign_offs.c.rack_key, sign_offs.c.record).order_by(sign_offs.c.at, sign_offs.c.id))
    return grouped((rack_key, each) for rack_key, each in rows)


def sheets_of(connection: Connection, path_ids: Iterable[int], racks: Iterable[str] | None) -> list[StoredSheet]:
    """The sheets that gave records of these paths or walkdowns of these racks. None stands for every sheet."""
    query = select(record_sheets.c.sha256, record_sheets.c.file_name).order_by(record_sheets.c.id)
    if racks is None:
        return [StoredSheet(*row) for row in connection.execute(query)]
    of_paths = select(fiber_records.c.sheet_id).distinct()
    ids = {row.sheet_id for row in rows_in(connection, of_paths, fiber_records.c.path_id, path_ids)} - {None}
    keys = set(map(name_key, racks))
    walkdowns = connection.execute(select(sign_offs.c.rack_key, sign_offs.c.sheet_id).distinct())
    ids |= {sheet_id for key, sheet_id in walkdowns if key in keys}
    return [StoredSheet(*row) for row in rows_in(connection, query, record_sheets.c.id, ids)]


def prune_loss_readings(connection: Connection, before: datetime) -> int:
    """The commissioning record stays, and so does each fiber's last reading at each wavelength."""
    newer = fiber_records.alias()
    same = (newer.c[name] == fiber_records.c[name] for name in ("path_id", "kind", "fiber", "wavelength_nm"))
    superseded = exists().where(*same, newer.c.at > fiber_records.c.at)
    old = delete(fiber_records).where(fiber_records.c.kind == _LATER_LOSS, fiber_records.c.at < before, superseded)
    return connection.execute(old).rowcount
