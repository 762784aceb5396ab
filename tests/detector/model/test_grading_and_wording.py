import pytest

from alerts.render.findings import describe_finding
from detector.model.findings import Finding, FindingKind
from detector.model.grading import grade
from detector.model.settings import DetectorSettings


def finding(loss_db, **more):
    kind = FindingKind.BREAK if loss_db is None else FindingKind.CONNECTOR
    return Finding(kind=kind, distance_m=42.3, added_loss_db=loss_db, **more)


@pytest.mark.parametrize(
    ("found", "left_db", "severity"),
    [
        (finding(0.19), None, "watch"),
        (finding(0.2), 1.0, "warning"),
        (finding(0.0, new_reflection=True), None, "warning"),
        (finding(0.1, reflectance_change_db=6.0), None, "warning"),
        (finding(0.1, reflectance_change_db=-6.0), None, "watch"),
        (finding(0.5), 1.0, "critical"),
        (finding(0.12), 0.0, "watch"),
        (finding(0.12), -0.01, "critical"),
        (finding(None), None, "critical"),
    ],
)
def test_severity(found, left_db, severity):
    assert grade(found, DetectorSettings(), left_db) == severity


def test_the_thresholds_are_settings():
    assert grade(finding(0.3), DetectorSettings(warning_db=0.15, critical_db=0.3)) == "critical"


@pytest.mark.parametrize(
    ("found", "words"),
    [
        (finding(None, also_at_m=(44.0,)), "break at 42.3 m"),
        (finding(-0.4, reflectance_change_db=-9.0), "-0.40 dB and reflection -9 dB at 42.3 m"),
        (finding(0.01, loss_uncertainty_db=0.02, new_reflection=True), "a new reflection at 42.3 m"),
        (
            finding(0.3, reflectance_change_db=5.0, reflectance_is_bound=True, also_at_m=(44.0,)),
            "+0.30 dB and reflection at least +5 dB at 42.3 m",
        ),
    ],
)
def test_wording(found, words):
    assert describe_finding(found) == words
