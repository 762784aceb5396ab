"""Who is told of one link's trouble, and when."""

import pytest
from sqlalchemy import update

from alerts.render.pages import incident_page
from baseline_store.maintenance.windows import end_window, prune_windows, windows_by_link
from baseline_store.plant.tables import links
from detector.model.actions import Action, ActionKind
from detector.model.assessment import Cause
from detector.model.errors import InputError
from detector.model.reasons.symptoms import LinkDrops, ReceiveErrors
from fiberdrift.services.incidents.maintenance import maintenance_windows


def test_the_page_gives_both_ends_the_fiber_the_place_the_evidence_and_the_action(any_line):
    any_line.cable("a", host="gpu-041", switch="leaf-08")
    finding = any_line.finding(panel="PP-3", reflectance_change_db=14)
    errors = ReceiveErrors("gpu-041", "gpu-041:mlx5_2", (2,), any_line.clock(), errors=210)
    words = {"reasons": (errors,), "action": Action(ActionKind.REPAIR_FINDING, finding=finding)}
    any_line.see("a", "drift reflection errors", finding, cause=Cause.FIBER, budget_left_db=0.31, **words)
    assert any_line.wait(seconds=60) == ["opened 1 page drift_with_errors"]
    (notice,) = any_line.notices()
    assert notice.title == "gpu-041:mlx5_2 ↔ leaf-08:1/23"
    assert notice.text == (
        "fiber 11: +0.82 dB and reflection +14 dB at 42.3 m (PP-3). 0.3 dB of budget left.\n"
        "Receive lane 2 of gpu-041 has had errors since 2026-03-02 03:00 UTC (210 physical errors). "
        "Inspect and clean PP-3."
    )
    assert (notice.url, notice.plot_url) == ("/incidents/1", "/links/a")


@pytest.mark.parametrize(
    ("conditions", "cause", "at_once", "a_minute_later"),
    [
        ("break", None, "page break", None),
        ("drift over_budget", None, "page over_budget", None),
        ("drift", None, "ticket drift", None),
        ("reflection", None, "ticket reflection", None),
        ("port_down", None, None, "page down"),
        ("flapping errors", None, None, "page flapping"),
        ("errors", Cause.UNDETERMINED, None, "page errors"),
        ("errors", Cause.TRANSCEIVER, None, "page transceiver"),
        ("reduced_rate", None, None, "page reduced_rate"),
        ("module_fault", None, None, "page module_fault"),
        ("falling_light", None, None, "ticket falling_light"),
        ("raw_ber_drift", None, None, "ticket raw_ber_drift"),
        ("nccl no_baseline stale_feed stuck_counter unusable_trace", None, None, None),
    ],
)
def test_impact_pages_and_drift_is_a_ticket(line, conditions, cause, at_once, a_minute_later):
    assert line.see("a", conditions, cause=cause) == ([f"opened 1 {at_once}"] if at_once else [])
    assert line.wait(seconds=59) == []
    assert line.wait(seconds=1) == ([f"opened 1 {a_minute_later}"] if a_minute_later else [])


@pytest.mark.parametrize(("stage", "told"), [("burn_in", ["opened 1 ticket break"]), ("planned", []), ("retired", [])])
def test_only_links_in_service_page(line, stage, told):
    line.cable("a", stage=stage)
    assert line.see("a", "break port_down", line.finding(None)) + line.wait(hours=1) == told


def test_a_change_of_stage_takes_effect_at_once(line):
    for stage, told in [
        ("burn_in", "opened 1 ticket"),
        ("in_service", "escalated 1 page"),
        ("burn_in", "eased 1 ticket"),
        ("retired", "resolved 1 ticket"),
    ]:
        line.cable("a", stage=stage)
        assert line.see("a", "break", line.finding(None)) == [f"{told} break"]


def test_a_flicker_tells_nobody(line):
    line.see("a", "port_down")
    assert [incident.state for incident in line.incidents()] == ["pending"]
    assert line.wait(seconds=30) + line.see("a") + line.wait(hours=3) == []
    assert line.incidents(resolved=True) == []


def test_polls_that_repeat_and_trouble_that_comes_and_goes_are_one_page(line):
    told = []
    for conditions in ["errors"] * 3 + ["", "errors", "flapping errors", ""] * 10:
        told += line.see("a", conditions) + line.wait(minutes=5)
    assert told == ["opened 1 page errors"]


def test_a_ticket_escalates_eases_and_escalates_again(any_line):
    line, finding = any_line, any_line.finding()
    assert line.see("a", "drift", finding) == ["opened 1 ticket drift"]
    assert line.acknowledge() == ["acknowledged 1 ticket drift"]
    line.wait(days=2)
    errors_at = line.clock()
    assert line.see("a", "drift errors", finding, cause=Cause.FIBER) == []
    assert line.wait(minutes=1) == ["escalated 1 page drift_with_errors"]
    assert line.incidents()[0].state == "open"
    assert (
        line.wait(minutes=59) + line.see("a", "drift", finding, last_error_at=errors_at) + line.wait(minutes=64) == []
    )
    assert line.wait(minutes=1) == ["eased 1 ticket drift"]
    assert line.see("a", "drift port_down", finding) + line.wait(minutes=1) == ["escalated 1 page down"]


def test_an_old_page_does_not_hide_the_link_going_down(line):
    finding = line.finding()
    line.see("a", "drift over_budget", finding)
    line.wait(days=9)
    assert line.see("a", "drift over_budget port_down", finding) + line.wait(minutes=1) == ["escalated 1 page down"]


def test_getting_worse_within_minutes_or_finding_the_break_pages_no_more(line):
    assert line.see("a", "errors") + line.wait(minutes=3) == ["opened 1 page errors"]
    assert line.see("a", "port_down") + line.wait(hours=1) + line.see("a", "break port_down", line.finding(None)) == []
    assert "break at 42.3 m" in incident_page(line.incidents()[0]).text


def test_an_acknowledgement_is_told_once_and_can_be_handed_over(line):
    line.see("a", "break", line.finding(None), has_counters=False)
    assert [line.acknowledge(), line.acknowledge(), line.acknowledge(by="day-shift")] == [
        ["acknowledged 1 page break"],
        [],
        ["acknowledged 1 page break"],
    ]
    line.see("a", has_counters=False)
    for incident_id, by, cause in [(1, "x", "resolved already"), (10**30, "x", "no incident"), (1, " ", "empty")]:
        with pytest.raises(InputError, match=cause):
            line.acknowledge(incident_id, by)


def test_a_window_holds_the_page_until_it_ends(any_line):
    line = any_line
    line.cable("replugged", "forgotten")
    line.window("replugged forgotten", hours=1)
    assert line.see("replugged forgotten", "port_down") + line.wait(minutes=30) + line.see("replugged") == []
    assert line.wait(minutes=29) == []
    assert line.wait(minutes=1) == ["opened 1 page down"]
    assert line.notices()[0].links == ("forgotten",)


def test_ending_a_window_early_lets_a_break_page(any_line):
    line = any_line
    line.cable("a")
    window = line.window("a", hours=8)
    assert line.see("a", "break", line.finding(None)) + line.wait(hours=1) == []
    with line.monitor.database.write() as connection:
        assert end_window(connection, window.id, line.clock()) == [line.links["a"].id]
    assert line.wait() == ["opened 1 page break"]
    with line.monitor.database.write() as connection:
        assert len(windows_by_link(connection, [line.links["a"].id], window.starts_at)) == 1
        assert prune_windows(connection, line.clock.advance(seconds=1)) == 1


def test_overlapping_windows_hold_until_the_last_ends(line):
    line.cable("a")
    line.window("a", hours=1)
    line.window("a", hours=2)
    assert line.see("a", "port_down") + line.wait(minutes=90) == []
    assert line.wait(minutes=30) == ["opened 1 page down"]


def test_a_window_lets_tickets_through_and_keeps_them_from_escalating(line):
    line.cable("a")
    line.window("a", hours=1)
    finding = line.finding()
    assert line.see("a", "drift", finding) == ["opened 1 ticket drift"]
    assert line.see("a", "drift port_down", finding) + line.wait(minutes=59) == []
    assert line.wait(minutes=1) == ["escalated 1 page down"]


def test_a_window_opened_just_after_the_unplugging_still_holds_the_page(line):
    line.see("a", "port_down")
    line.window("a", hours=1)
    assert line.wait(minutes=59) == []
    assert line.wait(minutes=1) == ["opened 2 page down"]


def test_a_link_that_came_back_and_is_then_left_unplugged_pages_again(line):
    line.cable("back", "still-down")
    assert len(line.see("back still-down", "port_down") + line.wait(minutes=30)) == 2
    line.see("back")
    line.window("back still-down", hours=1)
    assert line.see("back still-down", "port_down") + line.wait(minutes=59) == []
    assert line.wait(minutes=1) == ["escalated 1 page down"]


def test_a_link_cut_just_before_its_window_ends_pages_beside_a_neighbors_page(line):
    line.cable("a", "neighbor", trunk="T-7")
    line.window("a", minutes=6)
    assert line.see("neighbor", "port_down") + line.wait(minutes=5) == ["opened 1 page down"]
    cut_at = line.clock()
    assert line.wait(minutes=2) + line.see("a", "port_down", since=cut_at) == ["escalated 1 page down"]


def test_the_list_of_windows_says_what_will_page_at_the_end_of_each(line):
    names = "down paged burn-in held-longer replugged over-budget"
    line.cable(*names.split())
    line.cable("burn-in", stage="burn_in")
    line.see("paged", "port_down")
    line.wait(minutes=30)
    line.window(names, hours=1)
    line.window("held-longer", hours=2)
    line.see("down paged burn-in held-longer", "port_down")
    line.see("replugged", "errors")
    line.see("over-budget", "over_budget errors")
    first, second = maintenance_windows(line.monitor)
    assert (first.will_page, second.will_page) == (["down", "over-budget"], ["held-longer"])

    line.wait(minutes=59)
    line.see("replugged")
    for minutes, window in [(1, first), (60, second)]:
        before = len(line.notices())
        line.wait(minutes=minutes)
        assert sorted(name for notice in line.notices(before) for name in notice.links) == window.will_page


def test_an_acknowledgement_made_while_it_is_pending_follows_the_page(line):
    line.see("a", "port_down")
    assert line.acknowledge(note="on my way") == []
    assert line.wait(minutes=1) == ["opened 1 page down", "acknowledged 1 page down"]
    assert (line.notices()[1].by, line.notices()[1].note) == ("night-shift", "on my way")


def test_a_mended_incident_leads_with_its_wait_and_a_resolved_one_with_its_time(line):
    words = {
        "reasons": (LinkDrops(1, line.clock()),),
        "action": Action(ActionKind.RESEAT_CABLE),
        "drain_hosts": ("gpu-a",),
    }
    line.see("a", "errors", **words)
    line.wait(minutes=30)
    assert (line.notices()[0].drain_hosts, line.records()[0]["drain_hosts"]) == (("gpu-a",), ("gpu-a",))
    assert (line.records()[0]["suspected_part"].part, line.records()[0]["suspected_part"].name) == ("link", "a")

    line.see("a", last_error_at=line.clock())
    (record,) = line.records()
    assert record["text"].splitlines() == [
        "Waiting for a clean soak, until 2026-03-02 05:35 UTC.",
        "As last reported: The link dropped at 2026-03-02 03:00 UTC.",
    ]
    assert (record["waiting_until"], record["drain_hosts"]) == (line.clock.advance(minutes=125), ())
    assert line.wait() == ["resolved 1 page errors"]
    assert line.notices()[-1].text.startswith("Resolved at 2026-03-02 05:35 UTC. The link ran clean for 125 minutes.")


def test_an_incident_lists_a_renamed_link_by_its_new_name(line):
    line.see("a", "port_down")
    with line.monitor.database.write() as connection:
        connection.execute(update(links).values(name="b", key="b"))
    line.see("a", "port_down")
    assert line.wait(minutes=1) == ["opened 1 page down"]
    assert line.notices()[0].links == ("b",)
