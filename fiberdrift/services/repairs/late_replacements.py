"""Finding the traces that may be of a new cable, since a replacement is often recorded after they are taken."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from baseline_store.traces.baselines import event_tables
from baseline_store.traces.retests import retests_of_paths
from detector.certify.far_end import SAME_LENGTH_M, ends_as_before, ends_in_new_cable, last_joint_was_remated
from detector.model.findings import Verdict
from detector.model.links import Link
from detector.model.optics import PAPERWORK_WITHIN
from detector.model.segments import CableRange
from detector.model.stored import ComparedRetest
from fiberdrift.runtime.batch import Batch
from fiberdrift.services.lookup.stored import read_events

_MISMATCHES = (Verdict.WRONG_FIBER, Verdict.INCONCLUSIVE, Verdict.BREAK)


def last_mismatches(batch: Batch, link: Link) -> list[ComparedRetest]:
    """Lists the link's latest traces, back to the last that fitted its baseline or at most a day, newest first."""

    def is_mismatch(retest: ComparedRetest) -> bool:
        is_recent = batch.now - PAPERWORK_WITHIN <= retest.sent_at and retest.at <= batch.now
        return is_recent and retest.verdict in _MISMATCHES

    return list(takewhile(is_mismatch, reversed(retests_of_paths(batch.connection, [link.path_id]))))


def traces_of_new_glass(batch: Batch, link: Link, cables: CableRange) -> list[ComparedRetest]:
    """The mismatched traces since the last break, newest first. That break may be why the cable was replaced."""
    mismatches = last_mismatches(batch, link)
    shorter = set(_through_a_shorter_cable(batch, link, cables, mismatches))
    return list(takewhile(lambda each: each.verdict is not Verdict.BREAK or each.id in shorter, mismatches))


def _through_a_shorter_cable(
    batch: Batch, link: Link, cables: CableRange, mismatches: Sequence[ComparedRetest]
) -> Iterator[int]:
    """The ids of the traces that seem to show a break, but were shot through a new and shorter last cable.

    So it takes a second sign, on a trace of the same length: the other end's view, or a connector that was mated anew.
    """
    breaks = [each for each in mismatches if each.verdict is Verdict.BREAK]
    old = event_tables(batch.connection, (each.baseline_id for each in breaks if each.baseline_id))
    towards = [
        (each, was)
        for each in breaks
        if (was := old.get(each.baseline_id or 0)) and ends_in_new_cable(was, each.direction, [cables])
    ]
    if not towards:
        return
    new = {each.id: read_events(batch.connection, each, link) for each in mismatches}
    alike = [(each, was) for each, was in towards if ends_as_before(was, new[each.id])]
    signs = [each for each, was in alike if last_joint_was_remated(was, new[each.id])]
    directions = {each.direction for each, _ in towards}
    signs += (each for each in mismatches if each.verdict is Verdict.WRONG_FIBER and each.direction not in directions)
    for retest, _ in alike:
        length_m = new[retest.id].length_m or 0.0
        if any(abs((new[each.id].length_m or 0.0) - length_m) <= SAME_LENGTH_M for each in signs):
            yield retest.id
