"""Messages that wait for the broker, and each source's checkpoints, in one SQLite file."""

import fcntl
import sqlite3
import threading
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from detector.model.errors import InputError, ServiceError
from ingest.collect.source import SourceBatch
from ingest.wire import codec

_SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
PRAGMA journal_size_limit = 4194304;
CREATE TABLE IF NOT EXISTS messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT, expendable INTEGER NOT NULL, size INTEGER NOT NULL, payload BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS expendable_first ON messages (expendable, id, size);
CREATE TABLE IF NOT EXISTS marks (source TEXT, key BLOB, value TEXT NOT NULL, PRIMARY KEY (source, key));
"""
_ROW_OVERHEAD_BYTES = 64
_BATCH_MESSAGES = 500
_BATCH_BYTES = 16 * 2**20


class Spool:
    """The collector's queue on disk. When it is full, the oldest counter polls are dropped.

    Counters are totals, so a later poll still has their errors. Log events and files are never dropped. Their sources
    wait instead.
    """

    def __init__(self, folder: Path, limit_bytes: int) -> None:
        self.folder, self.limit_bytes = folder, limit_bytes
        self.dropped = 0
        self._lock = threading.Lock()
        with ExitStack() as opened, self._failing_clearly():
            folder.mkdir(parents=True, exist_ok=True)
            try:
                fcntl.flock(opened.enter_context((folder / "lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"{folder} is in use by another collector: give each its own --state-dir") from None
            self._database = sqlite3.connect(folder / "spool.db", check_same_thread=False)
            opened.callback(self._database.close)
            self._database.executescript(_SCHEMA)
            self.size_bytes = self._size(expendable=True) + self._size(expendable=False)
            self._opened = opened.pop_all()

    def put(self, source: str, batch: SourceBatch, *, expendable: bool) -> bool:
        """Stores the batch. Returns False, with nothing stored, if a batch that must be kept has to wait for room."""
        payloads = [zlib.compress(codec.encode(message), 1) for message in batch.messages]
        rows = [(expendable, len(payload) + _ROW_OVERHEAD_BYTES, payload) for payload in payloads]
        added = sum(size for _, size, _ in rows)
        with self._transaction() as database:
            if rows and not expendable and self.size_bytes + added > self.limit_bytes:
                kept = self._size(expendable=False)
                # One batch larger than the whole spool goes in alone, or it would wait for good.
                if kept and kept + added > self.limit_bytes:
                    return False
            database.executemany("INSERT INTO messages (expendable, size, payload) VALUES (?, ?, ?)", rows)
            for key, value in batch.checkpoints.items():
                place = (source, key.encode(errors="surrogateescape"))
                if value is None:
                    database.execute("DELETE FROM marks WHERE source = ? AND key = ?", place)
                else:
                    database.execute("REPLACE INTO marks VALUES (?, ?, ?)", (*place, value))
            dropped, freed = self._drop_oldest(self.size_bytes + added - self.limit_bytes)
            database.commit()
            self.size_bytes += added - freed
            self.dropped += dropped
        return True

    def checkpoints(self, source: str) -> dict[str, str]:
        with self._transaction() as database:
            rows = database.execute("SELECT key, value FROM marks WHERE source = ?", (source,))
            return {key.decode(errors="surrogateescape"): value for key, value in rows}

    def oldest(self) -> tuple[int, list[bytes]]:
        """The next batch, and the number to `remove` it by once it is delivered."""
        last, size, payloads = 0, 0, []
        with self._transaction() as database:
            rows = database.execute("SELECT id, payload FROM messages ORDER BY id LIMIT ?", (_BATCH_MESSAGES,))
            for number, packed in rows:
                payloads.append(zlib.decompress(packed))
                last, size = number, size + len(payloads[-1])
                if size >= _BATCH_BYTES:
                    break
            rows.close()
        return last, payloads

    def remove(self, last: int) -> None:
        with self._transaction() as database:
            (freed,) = database.execute("SELECT total(size) FROM messages WHERE id <= ?", (last,)).fetchone()
            database.execute("DELETE FROM messages WHERE id <= ?", (last,))
            database.commit()
            self.size_bytes -= int(freed)

    def count(self) -> int:
        with self._transaction() as database:
            return int(database.execute("SELECT count(*) FROM messages").fetchone()[0])

    def close(self) -> None:
        with self._lock:
            self._opened.close()

    def _size(self, expendable: bool) -> int:
        query = "SELECT total(size) FROM messages WHERE expendable = ?"
        return int(self._database.execute(query, (expendable,)).fetchone()[0])

    def _drop_oldest(self, excess_bytes: int) -> tuple[int, int]:
        last = dropped = freed = 0
        rows = self._database.execute("SELECT id, size FROM messages WHERE expendable = 1 ORDER BY id")
        while freed < excess_bytes and (row := rows.fetchone()):
            last, dropped, freed = row[0], dropped + 1, freed + row[1]
        rows.close()
        self._database.execute("DELETE FROM messages WHERE expendable = 1 AND id <= ?", (last,))
        return dropped, freed

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._failing_clearly(), self._database:
            yield self._database

    @contextmanager
    def _failing_clearly(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, zlib.error) as error:
            raise ServiceError(f"the spool in {self.folder} cannot be used: {error}") from error
