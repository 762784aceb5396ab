"""One cause is one incident, and two causes are two."""

from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from alerts.incidents.parts import cabling_of
from alerts.incidents.review import Review
from alerts.incidents.settings import AlertSettings
from alerts.incidents.step import STAGES
from alerts.render.pages import incident_page
from detector.model.assessment import Assessment, Cause, Condition, State
from detector.model.incidents import IncidentChange, LinkFacts
from detector.model.links import End, Landmark, Link
from tests.support.clock import Clock

TWELVE = [f"l{number:02}" for number in range(12)]


def test_a_cut_trunk_pages_once_however_its_links_are_polled(any_line):
    line = any_line
    line.cable(*TWELVE, trunk="T-7", panels=("PP-1", "PP-3"))
    assert line.see(TWELVE[:4], "port_down") + line.wait(seconds=30) + line.see(TWELVE[4:11], "port_down") == []
    assert line.wait(seconds=30) == ["opened 1 page down"]
    assert line.wait(minutes=5) + line.see(TWELVE[11:], "port_down") + line.wait(minutes=5) == []
    (notice,) = line.notices()
    assert (notice.title, notice.link_count) == ("11 links on trunk T-7", 11)
    assert notice.text.startswith("They failed together, so look at trunk T-7 first.")
    assert incident_page(line.incidents()[0]).title == "12 links on trunk T-7"

    assert line.see(TWELVE[1:], has_counters=False) == []
    assert line.incidents()[0].link_names == ["l00"]
    assert line.see("l00", has_counters=False) == ["resolved 1 page down"]


def test_breaks_found_one_by_one_at_one_place_page_once(line):
    line.cable(*TWELVE, trunk="T-7", panels=("PP-1", "PP-3"))
    told = []
    for index, name in enumerate(TWELVE):
        cut = line.finding(None, 20 + index / 10, "PP-1", landmark_offset_m=18)
        told += line.see(name, "break", cut) + line.wait(minutes=3)
    assert told == ["opened 1 page break"]


def test_drift_at_one_panel_is_one_ticket_across_trunks(line):
    line.cable("a", trunk="T-1", panels=("PP-1", "PP-3"))
    line.cable("b", trunk="T-2", panels=("PP-2", "PP-3"))
    assert line.see("a", "drift", line.finding(panel="PP-3")) + line.wait(hours=2) == ["opened 1 ticket drift"]
    assert line.see("b", "drift", line.finding(panel="PP-3")) == []
    assert incident_page(line.incidents()[0]).title == "2 links on panel PP-3"


def test_a_panel_in_the_first_connectors_dead_zone_is_one_ticket_too(line):
    line.cable("a", "b", panels=("PP-1", "PP-3"))
    finding = line.finding(at_m=0, panel="PP-1", landmark_offset_m=-2.3, also_at_m=(2.3,))
    assert line.see("a b", "drift", finding) == ["opened 1 ticket drift"]


def test_a_page_whose_link_is_back_takes_in_no_neighbor(line):
    line.cable("a", "b", trunk="T-7")
    assert line.see("a", "port_down") + line.wait(minutes=2) + line.see("a") == ["opened 1 page down"]
    assert line.see("b", "errors") + line.wait(minutes=1) == ["opened 2 page errors"]


def test_faults_at_different_places_on_one_trunk_are_apart(line):
    line.cable("a", "b", "c", "d", trunk="T-7", panels=("PP-1", "PP-3"))
    line.see("a", "drift", line.finding(at_m=2.3, panel="PP-1"))
    line.see("b", "drift", line.finding(at_m=42.3, panel="PP-3"))
    line.see("c d", "drift", line.finding(at_m=45, panel="PP-3", landmark_offset_m=2.7))
    assert len(line.incidents()) == 4


def test_a_dead_switch_pages_once_but_errors_on_two_of_many_ports_are_two_faults(line):
    line.cable(*TWELVE[:6], trunk="T-1", switch="leaf-08")
    line.cable(*TWELVE[6:], trunk="T-2", switch="leaf-08")
    line.cable("x", "y", "p", "q", "r", switch="leaf-09")
    line.see("p q r")
    assert line.see(TWELVE, "port_down") + line.wait(minutes=1) == ["opened 1 page down"]
    assert line.notices()[0].title == "12 links on leaf-08"
    assert line.see("x y", "errors") + line.wait(minutes=1) == ["opened 2 page errors", "opened 3 page errors"]


def test_a_fault_that_is_not_in_the_fiber_joins_no_trunk_or_panel(line):
    line.cable("a", "b", "c", trunk="T-7", panels=("PP-1", "PP-3"))
    line.see("a", "drift errors", line.finding(panel="PP-3"), cause=Cause.FIBER)
    line.see("b", "falling_light", cause=Cause.TRANSCEIVER)
    line.see("c", "errors", cause=Cause.TRANSCEIVER)
    assert line.wait(minutes=1) == [
        "opened 1 page drift_with_errors",
        "opened 2 ticket falling_light",
        "opened 3 page transceiver",
    ]


def test_a_later_failure_on_the_same_trunk_pages_by_itself(line):
    line.cable("a", "b", trunk="T-7")
    line.see("a", "port_down")
    line.wait(minutes=11)
    assert line.see("b", "port_down") + line.wait(minutes=1) == ["opened 2 page down"]


def test_links_with_old_tickets_that_fail_together_page_once(any_line):
    line = any_line
    line.cable("a", "b", trunk="T-7")
    line.see("a", "drift", line.finding(at_m=5))
    line.see("b", "drift", old := line.finding(at_m=30))
    line.wait(days=3)
    assert line.see("a b", "drift port_down", old) == []
    assert line.wait(minutes=1) == ["escalated 1 page down", "resolved 2 ticket drift"]
    assert line.notices()[-1].note == "It goes on in incident 1."


def test_a_second_failure_in_a_group_leaves_for_a_page_of_its_own(any_line):
    line = any_line
    line.cable("a", "b", panels=("PP-1", "PP-3"))
    finding = line.finding(panel="PP-3")
    line.see("a b", "drift", finding)
    line.wait(days=1)
    assert line.see("a", "drift errors", finding) + line.wait(days=1) == ["escalated 1 page errors"]
    assert line.see("b", "drift port_down", finding) + line.wait(minutes=1) == ["opened 2 page down"]
    assert [incident.link_names for incident in line.incidents()] == [["b"], ["a"]]


def test_a_neighbor_that_is_knocked_out_during_maintenance_pages_alone(line):
    line.cable("worked-on", "neighbor", trunk="T-7")
    line.window("worked-on", hours=1)
    assert line.see("worked-on neighbor", "port_down") + line.wait(minutes=1) == ["opened 1 page down"]
    assert line.notices()[0].links == ("neighbor",)
    assert line.wait(hours=1) == ["escalated 1 page down"]


def test_a_window_ending_just_after_a_neighbors_page_pages_once_more(line):
    line.cable("a", "b", "neighbor", trunk="T-7")
    line.window("a b", minutes=5)
    assert line.see("a b neighbor", "port_down") + line.wait(minutes=1) == ["opened 1 page down"]
    assert line.wait(minutes=4) + line.wait(hours=1) == ["escalated 1 page down"]
    (incident,) = line.incidents()
    # Alertmanager hears of it only because the alert takes another link's name.
    assert (incident.link, sorted(incident.link_names)) == ("a", ["a", "b", "neighbor"])


def test_panels_of_one_name_in_two_halls_are_two_panels(line):
    line.cable("a", "b", panels=("PP-1", "PP-2"), rack="H1-R1")
    line.cable("c", panels=("PP-1", "PP-2"), rack="H2-R1")
    line.cable("d", panels=("PP-1", "PP-2"), rack="H3-R1")
    assert line.see("a b c", "port_down") + line.wait(minutes=1) == ["opened 1 page down", "opened 2 page down"]
    assert line.see("d", "break", line.finding(None, panel="PP-2")) == ["opened 3 page break"]
    assert [notice.links for notice in line.notices()] == [("a", "b"), ("c",), ("d",)]


def test_a_cross_connect_is_one_panel_whichever_racks_it_serves():
    def suspects(near, far):
        ends = {"a": End("leaf", "1", near), "b": End("spine", "1", far)}
        panels = (Landmark("PP-1", 3), Landmark("MDA", 40), Landmark("PP-2", 77))
        return set(cabling_of(Link(name=near, length_m=80, landmarks=panels, **ends)))

    assert [each.name for each in suspects("R1", "N1") & suspects("R2", "N2")] == ["MDA"]
    assert {each.name for each in suspects("R1", "N1") & suspects("R2", "N1")} == {"MDA", "PP-2"}


class InMemory:
    """The stages with no store: every link is observed at every pass."""

    def __init__(self):
        self.clock, self.incidents, self.facts = Clock(), [], {}

    def unresolved_incidents(self, known_ids):
        return []

    def incident(self, incident_id):
        return None

    def links_on(self, parts):
        return [(each.link, each.assessment) for each in self.facts.values()]

    def step(self, minutes):
        self.clock.advance(minutes=minutes)
        unresolved = [each for each in self.incidents if not each.resolved_at]
        review = Review(unresolved, self.facts.values(), self, AlertSettings(), self.clock())
        troubles = [trouble for _, trouble in review.observations.values()]
        for stage in STAGES:
            stage(review)
        for incident in review.incidents:
            if not incident.id:
                self.incidents.append(incident)
                incident.id = len(self.incidents)
        present = [member.link_id for incident in self.incidents for member in incident.present]
        assert len(present) == len(set(present))
        return troubles


CONDITIONS = ["break", "port_down", "errors", "flapping", "over_budget", "drift", "falling_light", "stale_feed"]
STEPS = st.tuples(
    st.sets(st.integers(0, 11), min_size=1),
    st.sets(st.sampled_from(CONDITIONS), max_size=2),
    st.booleans(),
    st.sampled_from([0, 0.5, 2, 20, 200]),
)


@given(st.lists(STEPS, max_size=25))
def test_whatever_happens_each_impact_is_paged_and_all_ends_once_it_is_clean(steps):
    site = InMemory()
    for numbers, conditions, held, minutes in steps:
        assessment = Assessment(state=State.DEGRADED, conditions=tuple(map(Condition, conditions)), has_counters=True)
        known = {"assessed_at": site.clock(), "window_ends_at": site.clock() + timedelta(hours=1) if held else None}
        for number in numbers:
            link = Link(name=str(number), id=number, a=End(f"gpu-{number // 2}", "0"), trunk=f"T-{number % 3}")
            site.facts[number] = LinkFacts(link=link, assessment=assessment, **known)
        site.step(0)
        site.step(minutes)

    site.step(60)
    troubles = dict(zip(site.facts, site.step(10), strict=True))
    paged = {
        member.link_id for each in site.incidents if each.told_at and each.alert.is_page for member in each.present
    }
    assert {number for number, trouble in troubles.items() if trouble and trouble.is_page} <= paged

    clean = Assessment(state=State.HEALTHY, has_counters=True)
    site.facts = {key: replace(each, assessment=clean, assessed_at=site.clock()) for key, each in site.facts.items()}
    site.step(0)
    site.step(10 * 24 * 60)
    for incident in site.incidents:
        changes = [event.change for event in incident.history]
        assert changes[-1] is IncidentChange.RESOLVED
        assert changes.count(IncidentChange.OPENED) == bool(incident.told_at)


def test_the_link_with_the_least_margin_leads_its_incident(line):
    line.cable(*TWELVE[:3], trunk="T-7", panels=("PP-1", "PP-3"))
    for name, left_db in zip(TWELVE[:3], (0.9, 0.5, -2.1), strict=True):
        line.see(name, "drift", line.finding(panel="PP-3"), budget_left_db=left_db)
    line.wait(minutes=5)
    (incident,) = line.incidents()
    assert incident.link_names == ["l02", "l01", "l00"]
    assert incident_page(incident).text.index("l01") < incident_page(incident).text.index("l00")
