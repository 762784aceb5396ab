"""Files that their sender could not read."""

from collections.abc import Sequence

from baseline_store.rejects import RejectKind
from fiberdrift.batch import Batch
from ingest.messages import Unreadable


def handle(batch: Batch, messages: Sequence[Unreadable]) -> None:
    for message in messages:
        batch.reject(message, RejectKind.UNREADABLE, message.file_name, message.reason)
