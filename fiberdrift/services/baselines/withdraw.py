"""Taking away baselines that were filed by mistake."""

from collections.abc import Sequence

from msgspec.structs import replace

from baseline_store.plant.link_history import add_link_events
from baseline_store.plant.links import lock_links, new_paths
from baseline_store.traces.baselines import baseline_revisions, refile_baselines
from detector.model.errors import InputError
from detector.model.links import FieldChange, Link, Strand
from detector.model.stored import Baseline, LinkEvent, LinkEventKind
from fiberdrift.runtime.batch import Batch
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.lookup.scope import one_link
from fiberdrift.services.retests.comparing import compare_waiting


def withdraw_baseline(
    monitor: Monitor, name: str, file_name: str, *, by: str, reason: str
) -> tuple[Link, list[Strand]]:
    """Withdraws the link's baselines from this file. A strand with several revisions is refused: give it a new one."""
    with monitor.batch() as batch:
        (link,) = lock_links(batch.connection, [one_link(batch.connection, name).id])
        revisions = baseline_revisions(batch.connection, [link.path_id])
        strands = sorted({each.strand for each in revisions if each.file_name.casefold() == file_name.casefold()})
        chosen = [each for each in revisions if each.strand in strands]
        if not strands:
            raise InputError(f"{link.name} has no baseline from a file named {file_name}")
        if len(chosen) > len(strands):
            raise InputError(
                f"{link.name} {strands[0]} has several revisions: give it a new one with `baseline import --replace`"
            )
        set_baselines_aside(batch, link, chosen, by=by, reason=reason)
        return link, strands


def set_baselines_aside(batch: Batch, link: Link, chosen: Sequence[Baseline], *, by: str, reason: str) -> None:
    """Moves the baselines to a path that no link is on. The caller holds the link's lock."""
    (aside,) = new_paths(batch.connection, 1, batch.now)
    refile_baselines(batch.connection, [each.id for each in chosen], aside)
    changes = (FieldChange(str(each.strand), each.file_name, "") for each in chosen)
    event = LinkEvent.of(link, LinkEventKind.WITHDRAWN, changes, batch.now, by, reason)
    add_link_events(batch.connection, [replace(event, former_path_id=aside)])
    compare_waiting(batch, [link])
