"""Many rows at once give the same result on both databases."""

from datetime import timedelta

from sqlalchemy import select

from baseline_store.db.bulk import insert_new, rows_in, update_by_id, upsert
from baseline_store.samples.tables import feeds
from baseline_store.stream.tables import sources
from tests.support.clock import START

NAMES = ["NULL", "", "a,b", '"quoted"', "{braced}", "back\\slash", " 100% ", "Zürich"]


def test_values_that_mean_something_in_an_array_stay_as_they_are(any_monitor):
    with any_monitor.database.write() as connection:
        insert_new(connection, feeds, [{"source": "ufm", "device": name, "device_key": name} for name in NAMES])
        for name in NAMES:
            found = rows_in(connection, select(feeds.c.device), feeds.c.device_key, [name, "absent"])
            assert [row.device for row in found] == [name]
        assert len(list(rows_in(connection, select(feeds), feeds.c.id, range(-6000, 6000)))) == len(NAMES)


def test_rows_are_written_alike_whatever_they_leave_empty_or_repeat(any_monitor):
    def feed(number, **more):
        return {"id": number, "source": "ufm", "device": f"'{number}%s{{}}", "device_key": "", "tracks": None} | more

    with any_monitor.database.write() as connection:
        upsert(connection, feeds, [feed(1), feed(2**40), feed(1, source="last")])
        insert_new(connection, feeds, [feed(1, stale_at=None), feed(3, stale_at=START)])
        update_by_id(connection, feeds, {3: {"tracks": b"\0\\", "ledger": None}, 1: {"tracks": None, "ledger": b""}})
        columns = (feeds.c[name] for name in ("device", "source", "stale_at", "tracks", "ledger"))
        assert connection.execute(select(*columns).order_by(feeds.c.id)).all() == [
            ("'1%s{}", "last", None, None, b""),
            ("'3%s{}", "ufm", START, b"\0\\", None),
            (f"'{2**40}%s{{}}", "ufm", None, None, None),
        ]


def test_a_row_is_not_replaced_by_an_older_one(any_monitor):
    def report(source, minutes):
        return {"collector": "a", "source": source, "at": START + timedelta(minutes=minutes), "error": str(minutes)}

    with any_monitor.database.write() as connection:
        upsert(connection, sources, [report("log", 5), report("sysfs", 5)], newest_by="at")
        upsert(connection, sources, [report("log", 4), report("sysfs", 6)], newest_by="at")
        assert list(connection.scalars(select(sources.c.error).order_by(sources.c.source))) == ["5", "6"]
