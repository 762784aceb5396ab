"""Tracking the feeds whose polls are refused or match no link, so that missing data is not taken for health."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from baseline_store.samples.feeds import FeedName
from baseline_store.samples.unused_polls import links_of_devices, save_unused_polls, unused_polls_of
from detector.model.unused_polls import PollProblem, UnusedPolls
from fiberdrift.runtime.batch import Batch


class PollOutcome(NamedTuple):
    """What became of a feed's polls in one batch, and the time that they cover."""

    problem: PollProblem | None
    first_at: datetime
    last_at: datetime


def record_poll_outcomes(batch: Batch, outcomes: Mapping[FeedName, PollOutcome]) -> None:
    """Extends, begins or ends each feed's run of unused polls. Links are assessed again only as one begins or ends."""
    stored = {
        (run.source, run.device): run for run in unused_polls_of(batch.connection, (each for _, each in outcomes))
    }
    runs, ended, changed = [], [], set()
    for (source, device), outcome in sorted(outcomes.items()):
        old, new = stored.get((source, device)), None
        if outcome.problem:
            times = [outcome.first_at, outcome.last_at]
            if old and old.problem is outcome.problem and outcome.first_at < old.lapses_at:
                times += [old.first_at, old.last_at]
            new = UnusedPolls(
                device=device, source=source, problem=outcome.problem, first_at=min(times), last_at=max(times)
            )
            runs.append(new)
        elif old:
            ended.append(old)
        if _refusal(old) != _refusal(new):
            changed.add(device)
    save_unused_polls(batch.connection, runs, ended)
    batch.touch(links_of_devices(batch.connection, changed))


def _refusal(run: UnusedPolls | None) -> tuple[PollProblem, datetime] | None:
    return (run.problem, run.first_at) if run and run.is_lasting and run.problem is not PollProblem.UNMATCHED else None
