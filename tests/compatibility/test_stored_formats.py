"""Every version opens what an earlier one stored or sent. A folder here is one release's formats: never edit it."""

import hashlib
import json
import lzma
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from sqlalchemy import select

from alerts.render.findings import with_words
from baseline_store.db.database import Database
from baseline_store.incidents.records import list_incidents
from baseline_store.samples import port_upkeep
from baseline_store.samples.evidence import load_ports
from baseline_store.samples.feeds import stored_columns
from baseline_store.samples.series import load_series
from baseline_store.samples.tables import recent_polls
from baseline_store.status.assessments import assessed_links
from baseline_store.upkeep.schema import metadata
from detector.model.reasons.gaps import OutOfDate
from fiberdrift.pipeline.handlers import handle_payloads
from fiberdrift.pipeline.intake.embedded import handle_messages
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.services.campaigns.planning.waves import WorkStatus
from fiberdrift.services.campaigns.reporting.report import closing_report
from fiberdrift.services.campaigns.reporting.worklist import work_list
from fiberdrift.services.campaigns.running.lifecycle import tick
from fiberdrift.services.incidents import alerting
from fiberdrift.services.upkeep.sweep import sweep
from ingest.wire import codec
from ingest.wire.messages import PortPoll
from tests.support.clock import Clock
from tests.support.site import Site

RELEASES = sorted(Path(__file__).parent.glob("v*"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def expected(release):
    return json.loads((release / "expected.json").read_text())


@pytest.fixture
def reassessed(expected):
    """Version 1 called a link with no baseline unknown, though its counters were clean."""
    clean = ("gpu-002-r2", "gpu-007-r1", "gpu-016-r1", "leaf-02-p36")
    return expected["links"] | {name: expected["links"][name] | {"state": "healthy"} for name in clean}


@pytest.fixture
def stored(release, tmp_path):
    path = tmp_path / "stored.db"
    path.write_bytes(lzma.decompress((release / "store.db.xz").read_bytes()))
    return path


@pytest.fixture(params=["opened in place", "restored to PostgreSQL"])
def old_site(request, stored, tmp_path):
    if request.param == "opened in place":
        return Site(tmp_path, f"sqlite:///{stored}")
    site = Site(tmp_path, request.getfixturevalue("postgres").new_database())
    site.run("restore", stored)
    return site


@pytest.fixture
def old_monitor(old_site, expected):
    with open_monitor(old_site.settings(), Clock(datetime.fromisoformat(expected["saved_at"]))) as monitor:
        yield monitor


def every_row(url):
    """Read through today's types, so that each stored record is decoded."""
    with closing(Database(url)) as database, database.read() as connection:
        return {name: sorted(map(repr, connection.execute(select(table)))) for name, table in metadata.tables.items()}


def summary(monitor):
    with monitor.database.read() as connection:
        return {
            link.name: {
                "state": assessment.state,
                "cause": assessment.cause,
                "findings": [[list(f.fibers), f.distance_m, f.added_loss_db] for f in assessment.optics.findings],
            }
            for link, assessment in assessed_links(connection)
        }


def test_every_row_and_file_is_there(old_site, old_monitor, expected):
    rows = every_row(old_site.env["FIBERDRIFT_DB"])
    assert {name: len(rows[name]) for name in expected["rows"]} == expected["rows"]
    with old_monitor.database.read() as connection:
        for digest, data in connection.execute(select(metadata.tables["files"])):
            assert hashlib.sha256(data).hexdigest() == digest


def test_the_stored_evidence_gives_the_stored_states(old_monitor, expected, reassessed):
    assert summary(old_monitor) == expected["links"]
    with old_monitor.batch() as batch:
        batch.touch(link.id for link, _ in assessed_links(batch.connection))
    assert summary(old_monitor) == reassessed


def test_a_campaigns_stored_sentences_read_the_same(old_monitor):
    work = work_list(old_monitor, 1, [WorkStatus.DONE])
    assert work.campaign.title == "Cooling change in rack R02"
    assert work.campaign.reason == "steady within 1 °C for 4 h"
    assert {row.note for row in work.rows} == {"ok", "drift"}
    assert "light moved -0.3 dB and raw BER rose 3-fold across the change" in {row.why[0] for row in work.rows}
    assert {each.state for each in closing_report(old_monitor, 1).not_compared} == {"todo"}


def test_stored_sentences_give_way_to_reasons_and_close_no_incident(old_monitor, reassessed):
    def read():
        with old_monitor.database.read() as connection:
            reasons = {reason for _, assessment in assessed_links(connection) for reason in assessment.reasons}
            return reasons, [each.id for each in list_incidents(connection, resolved=False)]

    reasons, incidents = read()
    assert reasons == {OutOfDate()} and incidents
    alerting.catch_up(old_monitor)
    assert (read()[1], summary(old_monitor)) == (incidents, reassessed)
    sweep(old_monitor)
    assert read()[0] and OutOfDate() not in read()[0]


def test_a_stored_finding_on_several_fibers_says_so_once(stored):
    cause = "Shifted connector; 2 fibers show it, so it is the whole connector"
    with closing(sqlite3.connect(stored)) as old, old:
        old.execute(
            "UPDATE link_status SET assessment = json_set(assessment, '$.optics.findings[0].cause', ?, "
            "'$.optics.findings[0].kind', 'connector', '$.optics.findings[0].fibers', json('[11, 12]')) "
            "WHERE has_findings",
            [cause],
        )
    settings = Site(stored.parent, f"sqlite:///{stored}").settings()
    with open_monitor(settings) as monitor, monitor.database.read() as connection:
        findings = [each for _, found in assessed_links(connection) for each in found.optics.findings[:1]]
    assert {with_words(each).cause for each in findings} == {cause}


def test_the_monitor_goes_on_with_the_stored_messages(release, old_monitor):
    payloads = (release / "messages.jsonl").read_bytes().splitlines()
    with old_monitor.database.read() as connection:
        incidents = [each.id for each in list_incidents(connection, resolved=False)]
    with old_monitor.batch() as batch:
        handle_payloads(batch, (("fixture", payload) for payload in payloads))
    assert [reject.origin for reject in batch.rejects] == ["photo.sor"]
    alerting.catch_up(old_monitor)
    tick(old_monitor, thorough=True)

    assert summary(old_monitor)["gpu-011-r2"]["findings"][0][2] == pytest.approx(0.82, abs=0.05)
    assert summary(old_monitor)["L-001"]["cause"] == "fiber"
    with old_monitor.database.read() as connection:
        assert {each.id for each in list_incidents(connection, resolved=False)} > set(incidents)


def test_late_polls_after_the_upgrade_keep_references_and_history(old_monitor):
    def read():
        with old_monitor.database.read() as connection:
            link_ids = [link.id for link, _ in assessed_links(connection)]
            seen = load_ports(connection, link_ids)
            history = set(map(repr, connection.execute(select(metadata.tables["port_history"]))))
            readings = sum(each.readings.sum() for own in load_series(connection, link_ids).values() for each in own)
        lit = {id_: port.health.rx for own in seen.values() for id_, port in own.items() if port.health.rx}
        return {id_: (rx.reference, rx.reference_at) for id_, rx in lit.items()}, history, readings

    with old_monitor.database.read() as connection:
        feeds = connection.execute(select(metadata.tables["feeds"])).all()
        newest = {row.feed_id: row for row in connection.execute(select(recent_polls).order_by(recent_polls.c.at))}
    feed = next(each for each in feeds if each.source == "mlxlink")
    last, before = newest[feed.id], read()
    ports = tuple(stored_columns(last.samples).samples())
    old_monitor.clock.advance(hours=1)
    for minute in (*range(2, 50), 1, -3000):
        poll = PortPoll(device=feed.device, source=feed.source, at=last.at + timedelta(minutes=minute), ports=ports)
        assert handle_messages(old_monitor, [poll]) == []
    sweep(old_monitor)
    references, history, readings = read()
    assert references == before[0] != {}
    assert history >= before[1]
    assert readings == before[2] + 50 * len(ports)


def test_thinning_spares_a_release_s_history(old_monitor, monkeypatch):
    monkeypatch.setattr(port_upkeep, "_MOST_ROWS_A_DAY", 2)
    with old_monitor.batch() as batch:
        assert port_upkeep.thin_history(batch.connection, batch.now + timedelta(days=1)) == 0


def test_no_field_of_a_stored_message_is_dropped(release):
    for payload in (release / "messages.jsonl").read_bytes().splitlines():
        again = json.loads(codec.encode(codec.decode(payload)))
        assert json.loads(payload).items() <= again.items()


def test_backup_and_restore_change_nothing_in_either_direction(stored, tmp_path, postgres_url):
    original, server = Site(tmp_path, f"sqlite:///{stored}"), Site(tmp_path, postgres_url)
    back = Site(tmp_path, f"sqlite:///{tmp_path / 'back.db'}")
    original.run("init")
    original.run("backup", "from-sqlite.db")
    server.run("restore", "from-sqlite.db")
    server.run("backup", "from-postgresql.db")
    back.run("restore", "from-postgresql.db")
    rows = [every_row(site.env["FIBERDRIFT_DB"]) for site in (original, server, back)]
    assert rows[0] == rows[1] == rows[2]
    assert "not empty" in server.run("restore", "from-sqlite.db", expect=2).err
