"""A link's state and its incident agree on whether a repair is proved."""

import pytest
from msgspec.structs import replace

from detector.model.links import Side
from detector.model.optics import RepairAction
from fiberdrift.services.baselines.importing import import_baselines
from fiberdrift.services.repairs.places import RepairReport
from fiberdrift.services.repairs.record import record_repair
from fiberdrift.simulate import dirty_connector, shoot_sor
from ingest.files.archives import InputFile
from tests.support.fabric import LEAF, LINK, ROUTE, Fabric, light, retest
from tests.support.timeline import Timeline

DIRTY = dirty_connector(ROUTE, 42.3, loss_db=1.2)


@pytest.mark.parametrize(
    ("baseline", "state", "wait"),
    [(ROUTE, "healthy", "soak"), (DIRTY, "unknown", "retest")],
    ids=["a change", "over its limit from the start"],
)
def test_light_at_its_reference_proves_a_new_cord_only_if_the_fault_came_later(monitor, baseline, state, wait):
    fabric, line = Fabric(monitor).map(replace(LINK, length_m=47.3), fibers=()), Timeline(monitor)
    import_baselines(monitor, [InputFile("L1-Fiber11.sor", shoot_sor(baseline, seed=77))])

    def run(minutes):
        for minute in minutes:
            assessment = fabric.send(light(minute), light(minute, LEAF)).assessment()
            line.wait()
        return assessment

    run(range(0, 60, 5))
    fabric.send(retest(60, 11, DIRTY))
    run([60, 65])
    record_repair(monitor, fabric.link(), RepairReport(RepairAction.CORD_REPLACED, end=Side.B))
    assessment = run(range(70, 100, 5))
    (incident,) = line.incidents()
    assert (assessment.state, incident.members[0].wait.reason) == (state, wait)
