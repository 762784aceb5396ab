from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from alerts.render.assessment import Wording
from alerts.render.findings import describe_diagnosis, with_words
from detector.model.actions import Action, ActionKind
from detector.model.findings import Comparison, Defect, Diagnosis, Finding, FindingKind, Verdict
from detector.model.optics import LinkFinding

AT = datetime(2026, 3, 2, tzinfo=UTC)
PLACE = {"kind": FindingKind.CONNECTOR, "distance_m": 42.3, "added_loss_db": 0.8}
ON_A_LINK = LinkFinding(**PLACE, fibers=(11, 12), directions=(), wavelengths_nm=(850,), first_seen=AT, last_seen=AT)


def test_every_defect_has_words_of_its_own():
    assert len({describe_diagnosis(Finding(**PLACE, diagnosis=Diagnosis(each))) for each in Defect}) == len(Defect)


@pytest.mark.parametrize(
    ("losses_db", "figures"),
    [(((1550, 0.9), (1310, 0.2)), "0.20 dB at 1310 nm"), (((1550, 0.9),), "nothing at a shorter wavelength")],
)
def test_a_bend_gives_the_losses_that_showed_it(losses_db, figures):
    cause, _ = describe_diagnosis(Finding(**PLACE, diagnosis=Diagnosis(Defect.BEND_BY_WAVELENGTH, losses_db)))
    assert cause == f"Bend or pinch: it loses 0.90 dB at 1550 nm and {figures}"


def test_findings_get_their_words_wherever_they_are_in_a_record():
    comparison = Comparison(verdict=Verdict.DRIFT, findings=(Finding(**PLACE, diagnosis=Diagnosis(Defect.CRACK)),))
    record = with_words({"name": '"diagnosis":', "results": [None, comparison]})
    assert (record["name"], record["results"][1].findings[0].cause) == ('"diagnosis":', "Cracked fiber")


def test_the_words_that_version_1_stored_stand():
    words = describe_diagnosis(replace(ON_A_LINK, cause="Shifted", repair="Reseat it"))
    assert words == ("Shifted; 2 fibers show it, so it is the whole connector", "Reseat it")


def test_nobody_is_sent_to_clean_a_cracked_ferrule():
    ferrule = replace(ON_A_LINK, new_reflection=True, follows_temperature=True)
    assert "replace the connector or its cord" in Wording(UTC).advice(
        Action(ActionKind.REPAIR_FINDING, finding=ferrule)
    )
