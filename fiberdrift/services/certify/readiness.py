"""Joining each rack's certified fibers with its walkdown."""

from collections.abc import Iterable

from baseline_store.plant.links import name_key
from baseline_store.traces.records import all_sign_offs
from detector.certify.readiness import Readiness, judge_walkdown
from detector.model.certification import LinkResult
from detector.model.errors import InputError
from detector.model.formatting import natural_key
from detector.model.grouping import grouped
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.runtime.progress import ProgressTracker, untracked
from fiberdrift.runtime.rules import rules_of
from fiberdrift.services.certify.certify import Certification, certify_scope
from fiberdrift.services.lookup.scope import Selection, racks_in, select_scope


def judge_readiness(
    monitor: Monitor, selection: Selection, profile: str | None = None, track: ProgressTracker = untracked
) -> list[Readiness]:
    with monitor.database.read() as connection:
        rules, scope = rules_of(monitor.settings, profile), select_scope(connection, *selection)
        if not racks_in(scope):
            raise InputError("no link names a rack: import a cable map with a_rack and b_rack")
        certification = certify_scope(connection, scope, rules)
        return rack_readiness(certification, track(certification, "Certifying", len(certification)))


def rack_readiness(certification: Certification, results: Iterable[LinkResult]) -> list[Readiness]:
    """No-go first. A link counts in the racks at both of its ends."""
    links = grouped((key, result) for result in results for key in set(map(name_key, result.link.racks)))
    signed = grouped((name_key(entry.rack), entry) for entry in all_sign_offs(certification.connection))
    checks = certification.rules.limits.walkdown
    judged = (
        Readiness(rack, list(judge_walkdown(checks, signed[name_key(rack)])), links[name_key(rack)])
        for rack in racks_in(certification.scope)
    )
    return sorted(judged, key=lambda each: (each.is_go, natural_key(each.rack)))
