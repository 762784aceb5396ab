"""Everything that is known about a link, for `link show` and for its page."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from sqlalchemy import Connection

from alerts.render.assessment import DescribedAssessment, Wording
from alerts.render.certification import DescribedCertification, describe_certification
from baseline_store.db.bulk import chunked
from baseline_store.plant.link_history import link_events
from baseline_store.plant.repairs import withdrawn_repairs
from baseline_store.plant.trunks import trunks_by_name
from baseline_store.status.assessments import assessments_by_id
from baseline_store.traces.retests import retests_of_paths, withdrawn_retests
from detector.certify import Rules
from detector.model.grouping import grouped
from detector.model.links import Link
from detector.model.records import Inspection, LossTest, PolarityTest
from detector.model.stored import Baseline, ComparedRetest, LinkEvent, StoredRepair
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.runtime.rules import rules_of
from fiberdrift.services.certify.certify import certify_scope, load_path_records
from fiberdrift.services.lookup.scope import Scope, ScopeFinder
from fiberdrift.services.retests.backdated import Backdated, find_backdated

_LINKS_AT_ONCE = 200


class LinkRecord(Struct, frozen=True, kw_only=True):
    """Every list is oldest first."""

    link: Link
    assessment: DescribedAssessment | None
    certification: DescribedCertification | None
    """None for copper and AOC."""
    trunk_certification: DescribedCertification | None
    """It is set where the trunk was tested panel to panel, or has spare strands that should be."""
    baselines: list[Baseline]
    """Every revision of every strand."""
    retests: list[ComparedRetest]
    loss_readings: list[LossTest]
    polarity_tests: list[PolarityTest]
    inspections: list[Inspection]
    repairs: list[StoredRepair]
    history: list[LinkEvent]
    withdrawn_retests: list[ComparedRetest]
    withdrawn_repairs: list[StoredRepair]
    backdated: list[Backdated]
    """The re-tests that came last, and are dated too early to decide."""


def find_link_records(monitor: Monitor, typed: str, profile: str | None = None) -> list[LinkRecord]:
    """Gives the record of each link that a name stands for: a link's, an end's, a device's, a trunk's or a rack's."""
    rules, wording = rules_of(monitor.settings, profile), Wording(monitor.settings.zone, monitor.clock())
    with monitor.database.read() as connection:
        chunks = chunked(ScopeFinder(connection).find_links(typed), _LINKS_AT_ONCE)
        return [record for links in chunks for record in link_records(connection, links, rules, wording)]


def link_records(connection: Connection, links: Sequence[Link], rules: Rules, wording: Wording) -> Iterator[LinkRecord]:
    ids, paths = [link.id for link in links], [link.path_id for link in links]
    trunks = trunks_by_name(connection, (link.trunk or link.name for link in links))
    scope = Scope("", links, sorted(set(trunks.values())))
    certification = certify_scope(connection, scope, rules)
    stored = load_path_records(connection, {*paths, *(each.link.path_id for each in certification.subjects)})
    results = certification.judge(certification.subjects, stored)
    certified = {result.link.path_id: describe_certification(result) for result in results}
    retests = grouped((each.path_id, each) for each in retests_of_paths(connection, paths))
    assessments, history = assessments_by_id(connection, ids), link_events(connection, ids)
    void_retests, void_repairs = withdrawn_retests(connection, paths), withdrawn_repairs(connection, paths)
    for link in links:
        own, trunk = stored.records.get(link.path_id, ()), trunks.get(link.trunk or "")
        yield LinkRecord(
            link=link,
            assessment=wording.assessment(assessments[link.id]) if link.id in assessments else None,
            certification=certified.get(link.path_id),
            trunk_certification=certified.get(trunk.path_id) if trunk else None,
            baselines=stored.revisions[link.path_id],
            retests=retests[link.path_id],
            loss_readings=[each for each in own if isinstance(each, LossTest)],
            polarity_tests=[each for each in own if isinstance(each, PolarityTest)],
            inspections=[each for each in own if isinstance(each, Inspection)],
            repairs=stored.repairs[link.path_id],
            history=history[link.id],
            withdrawn_retests=[each for each in void_retests if each.path_id == link.path_id],
            withdrawn_repairs=[each for each in void_repairs if each.path_id == link.path_id],
            backdated=find_backdated(retests[link.path_id], assessments.get(link.id)),
        )
