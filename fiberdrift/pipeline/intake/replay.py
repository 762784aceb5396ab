"""Trying refused input again, after an upgrade or with what was missing."""

from dataclasses import replace

from baseline_store.stream.rejects import Reject, get_reject, remove_reject
from detector.model.errors import InputError, RejectKind
from fiberdrift.pipeline.handlers import handle_payloads
from fiberdrift.runtime.monitor import Monitor
from ingest.formats.base.reading import ReadContext
from ingest.formats.reader import read_bytes
from ingest.wire import codec
from ingest.wire.messages import Unreadable


def replay(monitor: Monitor, reject_id: int, context: ReadContext) -> Reject:
    """Handles the reject's input and removes it, in one transaction. Raises InputError where it is refused again."""
    with monitor.batch() as batch:
        reject = get_reject(batch.connection, reject_id)
        if reject is None:
            raise InputError("there is no such reject")
        handle_payloads(batch, ((reject.origin, payload) for payload in _payloads(reject, context)))
        if batch.rejects:
            raise InputError(batch.rejects[0].reason)
        remove_reject(batch.connection, reject_id)
    return reject


def original_bytes(reject: Reject) -> bytes:
    """Returns the rejected file's bytes or, where the reject is no file, its message's."""
    file = _as_file(reject)
    return file.data if file else reject.payload


def _payloads(reject: Reject, context: ReadContext) -> list[bytes]:
    if reject.kind is RejectKind.GAP:
        raise InputError("a gap holds nothing to replay: send the input again, then drop this")
    # Only unreadable files are read again. A refused upload's name does not say which fiber it is of.
    if reject.kind is RejectKind.UNREADABLE and (file := _as_file(reject)):
        reading = read_bytes(file.file_name, file.data, replace(context, now=file.sent_at))
        return [codec.encode(message) for message in reading.messages]
    return [reject.payload]


def _as_file(reject: Reject) -> Unreadable | None:
    message = codec.decode(reject.payload) if reject.kind in (RejectKind.UNREADABLE, RejectKind.REFUSED) else None
    return message if isinstance(message, Unreadable) else None
