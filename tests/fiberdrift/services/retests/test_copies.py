"""A trace that repeats samples which its link already has is no re-test."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from sqlalchemy import update

from baseline_store.traces.tables import retests
from detector.model.trace import Labels
from fiberdrift.pipeline.handlers import trace as handler
from fiberdrift.simulate import cut
from ingest.formats.sor.reader import read_sor
from ingest.formats.sor.writer import write_sor
from tests.support.plant import ROUTE, row

CUT = cut(ROUTE, at_m=20)


@pytest.fixture
def link(plant):
    plant.map([row(1)])
    plant.baseline("L1-Fiber1.sor"), plant.baseline("L1-Fiber2.sor")
    return plant


def copy(plant, source, name="L1-Fiber1.sor", saved_again=False):
    data = (plant.site.folder / source).read_bytes()
    if saved_again:
        trace = read_sor(data)
        headers = {"labels": Labels(operator="night shift"), "acquired_at": datetime.now(UTC) - timedelta(minutes=1)}
        data = write_sor(replace(trace, levels_db=trace.levels_db - trace.levels_db.max(), **headers), version=1)
    path = plant.site.folder / "copies" / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return path


def send_cut(plant):
    assert plant.retest("L1-Fiber1_AB.sor", CUT, "--at", "30m ago")["state"] == "down"


def state(plant):
    return plant.site.status()["L1"]["state"]


def record(plant):
    return plant.run("link", "show", "L1", "--json").records[0]


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("fiber", [1, 2])
def test_a_baseline_of_the_link_does_not_mend_a_break(link, fiber, saved_again):
    send_cut(link)
    refusal = link.site.send(copy(link, f"baseline/L1-Fiber{fiber}.sor", saved_again=saved_again), expect=2).err
    assert f"its samples are those of the baseline of L1 fiber {fiber} AB 850 nm, revision 1" in refusal
    assert state(link) == "down"
    assert link.retest("L1-Fiber1.sor", ROUTE, "--at", "1m ago")["state"] == "healthy"


@pytest.mark.parametrize(
    "edit",
    [
        lambda db: db[3:],
        lambda db: db[:-200],
        lambda db: db[len(db) // 3 :] - 0.5,
        lambda db: np.roll(db, 2),
        lambda db: np.pad(db, 5, "edge")[:-9],
    ],
    ids=["head", "tail", "launch cord", "shifted", "padded"],
)
def test_a_cropped_or_shifted_baseline_does_not_either(link, edit):
    send_cut(link)
    path = copy(link, "baseline/L1-Fiber1.sor")
    trace = read_sor(path.read_bytes())
    path.write_bytes(write_sor(replace(trace, levels_db=edit(trace.levels_db))))
    assert "cropped or shifted, its samples are those of the baseline of L1" in link.site.send(path, expect=2).err
    assert state(link) == "down"


def test_the_baseline_of_a_link_just_like_it_does_not_either(link):
    link.map([row(1), row(2)])
    link.baseline("L2-Fiber1.sor")
    send_cut(link)
    assert "another link's baseline" in link.site.send(copy(link, "baseline/L2-Fiber1.sor"), expect=2).err
    assert state(link) == "down"


def test_an_earlier_revision_does_not_either(link):
    link.imported(link.trace("second/L1-Fiber1.sor"), "--replace", "--reason", "again")
    assert link.retest("L1-Fiber1.sor", CUT)["state"] == "down"
    assert "revision 1" in link.site.send("baseline/L1-Fiber1.sor", expect=2).err
    assert state(link) == "down"


def test_an_old_retest_is_not_passed_off_as_new(link):
    link.retest("L1-Fiber1.sor", ROUTE, "--at", "1h ago"), link.retest("L1-Fiber2.sor", ROUTE, "--at", "1h ago")
    send_cut(link)
    assert "re-test 1 of L1" in link.site.send(copy(link, "retest/L1-Fiber1.sor", saved_again=True), expect=2).err
    assert "withdraw it first" in link.site.send(copy(link, "retest/L1-Fiber2.sor"), expect=2).err
    assert "cannot be dated after" in link.site.send("retest/L1-Fiber1.sor", "--at", "1m ago", expect=2).err
    link.site.send("retest/L1-Fiber1.sor")
    assert state(link) == "down" and len(record(link)["retests"]) == 3


def test_a_retest_that_was_accepted_is_still_a_harmless_repeat(link):
    link.retest("L1-Fiber1.sor")
    link.run("baseline", "accept", "L1", "--reason", "tidied")
    assert "Refused" not in link.site.send("retest/L1-Fiber1.sor").out


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_trace_that_becomes_the_baseline_is_no_clean_retest(plant, saved_again):
    plant.map([row(1)])
    plant.retest("L1-Fiber1.sor")
    plant.imported(copy(plant, "retest/L1-Fiber1.sor", saved_again=saved_again))
    status = plant.site.status()["L1"]
    assert (status["state"], status["last_retest_at"]) == ("healthy", None)
    assert "This trace became the baseline" in plant.run("link", "show", "L1").out


def test_a_copy_that_version_1_took_in_is_withdrawn(link, monkeypatch):
    def rows_done():
        return link.run("campaign", "show", "1", "--json").records[0]["progress"]["done"]

    link.map([row(1), row(2)])
    link.retest("L1-Fiber1_AB.sor", CUT, "--at", "3d ago")
    link.run("campaign", "start", "--link", "L1", "--link", "L2")
    link.retest("L1-Fiber2.sor")
    with monkeypatch.context() as version_1:
        version_1.setattr(handler, "exact_copy", lambda *_: None)
        version_1.setattr(handler, "disguised_copies", lambda *_: {})
        version_1.setattr(handler.StoredRetest, "has_samples_of", lambda *_: False)
        link.site.send(copy(link, "baseline/L1-Fiber1.sor", saved_again=True), "--at", "now")
        assert (state(link), rows_done()) == ("healthy", 1)
    with link.site.monitor().database.write() as connection:
        connection.execute(update(retests).values(acquisition=None))
    assert state(link) == "down"
    link.retest("L2-Fiber1.sor")
    assert rows_done() == 0
    assert "re-test 1 of L1" in link.site.send(copy(link, "retest/L1-Fiber1_AB.sor", saved_again=True), expect=2).err


def test_the_same_file_with_a_time_is_dated_anew(link):
    send_cut(link)
    assert link.retest("L1-Fiber1.sor", ROUTE, "--at", "2h ago")["state"] == "down"
    link.site.send("retest/L1-Fiber1.sor", "--at", "now")
    assert state(link) == "healthy"
    _, clean = record(link)["retests"]
    assert clean["at"] <= clean["sent_at"]
