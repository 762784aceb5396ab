"""Timelines for incidents: assessments go in as a worker would store them, and notices come out."""

from dataclasses import replace
from datetime import timedelta

from sqlalchemy import select, update

from alerts.render.records import incident_record
from baseline_store.incidents.records import list_incidents
from baseline_store.incidents.tables import outbox
from baseline_store.maintenance.windows import open_window
from baseline_store.plant.links import ensure_links
from baseline_store.plant.tables import links
from baseline_store.status.assessments import save_assessments
from detector.model.assessment import Assessment, Condition, State
from detector.model.findings import FindingKind, Severity
from detector.model.links import Landmark
from detector.model.optics import LinkFinding, OpticalEvidence, OpticalState
from fiberdrift.services.incidents.alerting import tick
from fiberdrift.services.incidents.incidents import acknowledge_incidents


def with_alert_settings(monitor, **changes):
    alerts = replace(monitor.settings.alerts, **changes)
    return replace(monitor, settings=monitor.settings.model_copy(update={"alerts": alerts}))


class Timeline:
    def __init__(self, monitor):
        self.monitor, self.clock, self.links, self.read_id = monitor, monitor.clock, {}, 0

    def cable(self, *names, trunk=None, panels=(), host=None, switch=None, stage="in_service", rack=None, zone=None):
        """Each link has a host and a switch of its own, unless one is given. Panels stand at 2.3 and 42.3 m."""
        landmarks = tuple(map(Landmark, panels, (2.3, 42.3)))
        with self.monitor.database.write() as connection:
            for name, link in ensure_links(connection, names, self.clock()).items():
                ends = {"a_device": host or f"gpu-{name}", "a_port": "mlx5_2", "a_rack": rack}
                ends |= {"b_device": switch or f"leaf-{name}", "b_port": "1/23", "b_rack": rack}
                values = {"trunk": trunk, "landmarks": landmarks, "stage": stage, "cooling_zone": zone, **ends}
                connection.execute(update(links).where(links.c.id == link.id).values(values))
                self.links[name] = link

    def finding(self, loss_db=0.82, at_m=42.3, panel=None, **more):
        return LinkFinding(
            kind=FindingKind.CONNECTOR if loss_db else FindingKind.BREAK,
            distance_m=at_m,
            added_loss_db=loss_db,
            severity=Severity.WATCH if loss_db and loss_db < 0.2 else Severity.WARNING,
            fibers=(11,),
            directions=(),
            wavelengths_nm=(850,),
            first_seen=self.clock(),
            last_seen=self.clock(),
            landmark=panel,
            **more,
        )

    def store(self, connection, names, conditions="", finding=None, retest_at=None, baseline_at=None, **more):
        optics = OpticalState(
            findings=(finding,) if finding else (),
            last_retest_at=retest_at or (finding and finding.last_seen),
            budget_left_db=more.pop("budget_left_db", None),
        )
        conditions = tuple(map(Condition, conditions.split()))
        more.setdefault("has_counters", True)
        more.setdefault("state", State.DEGRADED if conditions else State.HEALTHY)
        if more.get("last_repair_at") and more.get("light_loss_db") is not None:
            more.setdefault("loss_since_repair_db", {11: more["light_loss_db"]})
        if {"errors", "flapping", "port_down"} & set(conditions):
            more.setdefault("last_error_at", self.clock())
        assessment, evidence = (
            Assessment(conditions=conditions, optics=optics, **more),
            OpticalEvidence(baseline_at=baseline_at),
        )
        save_assessments(connection, [(self.links[name], evidence, assessment) for name in names], self.clock())

    def see(self, names, conditions="", finding=None, **more):
        """Stores one assessment for the links, runs the step, and returns what it told."""
        names = names.split() if isinstance(names, str) else names
        if unknown := [name for name in names if name not in self.links]:
            self.cable(*unknown)
        with self.monitor.database.write() as connection:
            self.store(connection, names, conditions, finding, **more)
        return self.wait()

    def wait(self, **duration):
        self.clock.advance(**duration)
        tick(self.monitor)
        fresh = self.notices(self.read_id)
        self.read_id += len(fresh)
        return [f"{notice.event} {notice.incident} {notice.severity} {notice.kind}" for notice in fresh]

    def window(self, names, **length):
        ids, now = [self.links[name].id for name in names.split()], self.clock()
        with self.monitor.database.write() as connection:
            return open_window(connection, ids, now, now + timedelta(**length), "day-shift", "re-test")

    def notices(self, skip=0):
        with self.monitor.database.read() as connection:
            return list(connection.scalars(select(outbox.c.notice).order_by(outbox.c.id).offset(skip)))

    def incidents(self, **filters):
        with self.monitor.database.read() as connection:
            return list_incidents(connection, **filters)

    def records(self, **filters):
        return list(map(incident_record, self.incidents(**filters)))

    def acknowledge(self, incident_id=1, by="night-shift", note=""):
        acknowledge_incidents(self.monitor, [incident_id], by, note)
        return self.wait()
