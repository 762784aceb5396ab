"""An incident keeps its links' evidence, and words it when it is shown."""

from zoneinfo import ZoneInfo

from alerts.render.pages import incident_page
from alerts.render.records import incident_record
from detector.model.actions import Action, ActionKind
from detector.model.assessment import Condition, Episode
from detector.model.reasons.gaps import PortSilent
from detector.model.reasons.notes import NewGlass


def test_a_link_keeps_its_reasons_and_is_worded_in_the_readers_zone(line):
    episode = Episode(Condition.ERRORS, line.clock(), line.clock(), errors=9)
    line.see("a", past_trouble=(episode,))
    (incident,) = line.incidents()
    assert incident.members[0].trouble.episodes == (episode,)
    (member,) = incident_record(incident, zone=ZoneInfo("Europe/Oslo"))["members"]
    assert "9 physical errors from 2026-03-02 04:00 CET" in member["text"]


def test_trouble_that_has_gone_is_not_told_as_if_it_stood(line):
    line.see("a", "port_down", reasons=(PortSilent("gpu-a:mlx5_2", line.clock(), only_counters=False),))
    line.wait(minutes=1)
    (standing,) = line.notices()[-1].text.splitlines()
    line.see("a")
    assert incident_page(line.incidents()[0]).text.splitlines()[1] == f"As last reported: {standing}"
    assert line.wait(hours=3) == ["resolved 1 page down"]
    assert line.notices()[-1].text.splitlines()[1] == f"As last reported: {standing}"


def test_past_trouble_that_only_a_ber_showed_is_not_told_as_no_errors(line):
    line.see("a", past_trouble=(Episode(Condition.ERRORS, line.clock(), line.clock()),))
    assert "The link had a BER past its limit from" in incident_page(line.incidents()[0]).text


def test_a_page_sends_its_reader_to_a_form_and_not_to_a_command(line):
    advice = Action(ActionKind.MEND_REPLACEMENT)
    line.see("a", "over_budget", reasons=(NewGlass("marginal", (11,)),), action=advice)
    text = line.notices()[-1].text
    assert "`fiberdrift" not in text and text.count("on the link's page") == 2
