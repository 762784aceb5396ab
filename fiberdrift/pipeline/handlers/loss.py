"""Later readings from a loss test set. The assessment compares them with the commissioning ones."""

from collections.abc import Sequence
from datetime import timedelta

from msgspec import UNSET
from msgspec.structs import replace

from baseline_store.plant.links import ensure_links
from baseline_store.stream.tallies import Tally
from baseline_store.traces.records import add_records
from detector.model.errors import InputError
from detector.model.records import FiberRecord, LossTest
from fiberdrift.runtime.batch import Batch
from fiberdrift.services.lookup.labels import FindLabel, label_result, match_label, stored_labels
from ingest.wire.messages import LossReadings, MeasuredLoss

_FURTHEST_AHEAD = timedelta(days=1)
"""How far ahead a reading may be dated, as a bare date from another zone is. Beyond it, one would hide later ones."""


def handle(batch: Batch, messages: Sequence[LossReadings]) -> None:
    for message in messages:
        if (at := max((each.at for each in message.readings), default=batch.now)) >= batch.now + _FURTHEST_AHEAD:
            raise InputError(f"{message.link}: a loss reading dated {at:%Y-%m-%d} is in the future: check its date")
    find = stored_labels(batch.connection, (message.link for message in messages))
    messages = [_labelled(message, find) for message in messages]
    links = ensure_links(batch.connection, (message.link for message in messages), batch.now)
    arrived = [(links[message.link].path_id, _as_record(each)) for message in messages for each in message.readings]
    changed = add_records(batch.connection, arrived)
    batch.count(Tally.REPEATS, "loss", len(arrived) - len(changed))
    paths = set(changed)
    batch.touch(link.id for link in links.values() if link.path_id in paths)


def _labelled(message: LossReadings, find: FindLabel) -> LossReadings:
    if find(message.link) or any(each.fiber != 1 for each in message.readings):
        return message
    try:
        split = match_label(message.link, find)
    except InputError as error:
        raise InputError(f"{message.link}: {error}") from None
    if not split:
        return message
    return replace(message, link=split.label, readings=tuple(label_result(each, split) for each in message.readings))


def _as_record(reading: MeasuredLoss) -> FiberRecord:
    return LossTest(
        at=reading.at,
        fiber=reading.fiber,
        direction=reading.direction,
        wavelength_nm=reading.wavelength_nm,
        insertion_loss_db=reading.insertion_loss_db,
        return_loss_db=reading.return_loss_db,
        is_reference=False,
        tester_limit_db=None if reading.tester_limit_db is UNSET else reading.tester_limit_db,
        tester_passed=None if reading.tester_passed is UNSET else reading.tester_passed,
    )
