"""A technician's re-tests. The server compares them itself, Kafka or not, so that no queue delays the verdict."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from baseline_store.plant.links import links_by_name
from baseline_store.plant.trunks import trunks_by_name
from baseline_store.stream.rejects import Reject, get_reject, list_rejects, remove_reject
from baseline_store.traces.baselines import current_baselines
from baseline_store.traces.retests import find_retest
from detector.model.errors import InputError, OptionWording, RejectKind
from detector.model.links import Direction, Link, Strand
from detector.model.stored import ComparedRetest
from fiberdrift.pipeline.intake.embedded import handle_messages
from fiberdrift.pipeline.intake.replay import original_bytes
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.runtime.settings import read_context
from fiberdrift.services.campaigns.running.lifecycle import tick
from fiberdrift.services.incidents import alerting
from fiberdrift.services.lookup.labels import label_trace, match_label, trace_labels
from fiberdrift.services.lookup.stored import require_link
from fiberdrift.services.retests.backdated import Backdated, backdated_of_link
from ingest.formats.base.reading import ReadContext
from ingest.formats.reader import messages_of, read_upload, unreadable
from ingest.formats.sor.names import parse_trace_name
from ingest.wire import codec
from ingest.wire.messages import TraceMessage, Unreadable

MAX_TRACES = 500
"""The most in one upload, since the request waits for every comparison."""
_NEWEST_REJECTS = 1000
"""Only this many are searched for an earlier try, which is usually minutes old."""


@dataclass(frozen=True)
class UploadOverrides:
    """What the technician says of the files. It overrides their names."""

    link: str | None = None
    fiber: int | None = None
    direction: Direction | None = None
    launch_m: float | None = None
    at: str | None = None
    """When they were taken, as typed. It overrides the instrument's clock."""


class Uploaded(Struct, frozen=True, kw_only=True):
    file_name: str
    link: str | None = None
    retest: ComparedRetest | None = None
    """Its `result` holds the verdict."""
    refused: str | None = None
    backdated: list[Backdated] = []
    """Warnings that the re-test is dated too early to decide the link's state."""
    notes: list[str] = []
    """The same in a front end's words."""


class RefusedUpload(NamedTuple):
    file: Unreadable
    kind: RejectKind = RejectKind.REFUSED
    """`rejects replay` reads an UNREADABLE file again. It never stores a REFUSED one, whose name may mislead."""


def take_retests(
    monitor: Monitor, files: Iterable[tuple[str, bytes]], overrides: UploadOverrides, option_wording: OptionWording
) -> list[Uploaded]:
    """Compares uploaded traces, given as names with their contents. Raises InputError where none can be used."""
    settings, now = monitor.settings, monitor.clock()
    context = read_context(settings, now, overrides.at, launch_m=overrides.launch_m, option_wording=option_wording)
    read = []
    for name, data in files:
        read += _read(name, data, context)
        if len(read) > MAX_TRACES:
            raise InputError(f"an upload holds at most {MAX_TRACES} traces: send them in several")
    with monitor.database.read() as connection:
        link = require_link(connection, overrides.link) if overrides.link else None
        placed = [
            _place(connection, each, link, overrides, context.name_pattern) if isinstance(each, TraceMessage) else each
            for each in read
        ]
    if overrides.fiber is not None:
        placed = _refuse_same_strand(placed)
    traces = [each for each in placed if isinstance(each, TraceMessage)]
    refused = [each for each in placed if isinstance(each, RefusedUpload)]
    reasons = {reject.origin: reject.reason for reject in handle_messages(monitor, traces)}
    _keep_refused(monitor, refused, [trace for trace in traces if trace.file_name not in reasons])
    if not traces:
        raise InputError("; ".join(each.file.reason for each in refused[:5]))
    alerting.tick(monitor)
    tick(monitor)
    with monitor.database.read() as connection:
        return [_result(connection, each, reasons) for each in placed]


def _read(name: str, data: bytes, context: ReadContext) -> list[TraceMessage | RefusedUpload]:
    name = "".join(filter(str.isprintable, name)) or "trace.sor"
    messages = messages_of(read_upload(name, data, context))
    found: list[TraceMessage | RefusedUpload] = [each for each in messages if isinstance(each, TraceMessage)]
    found += (RefusedUpload(each, RejectKind.UNREADABLE) for each in messages if isinstance(each, Unreadable))
    if not found or len(found) < len(messages):
        what = "holds more than OTDR traces" if found else "not an OTDR trace"
        cause = f"{name}: {what}. Other input goes in with `fiberdrift send`"
        found.append(RefusedUpload(unreadable(name, cause, context.now, data)))
    return found


def _refused(trace: TraceMessage, cause: object) -> RefusedUpload:
    return RefusedUpload(unreadable(trace.file_name, f"{trace.file_name}: {cause}", trace.sent_at, trace.data))


def _place(
    connection: Connection, trace: TraceMessage, link: Link | None, overrides: UploadOverrides, pattern: str | None
) -> TraceMessage | RefusedUpload:
    try:
        return _assign_fiber(connection, trace, link, overrides, pattern)
    except InputError as error:
        return _refused(trace, error)


def _refuse_same_strand(placed: Sequence[TraceMessage | RefusedUpload]) -> list[TraceMessage | RefusedUpload]:
    counts = Counter((each.link, _strand(each)) for each in placed if isinstance(each, TraceMessage))
    return [
        _refused(each, f"these cannot all be fiber {each.fiber}: send them one at a time")
        if isinstance(each, TraceMessage) and counts[each.link, _strand(each)] > 1
        else each
        for each in placed
    ]


def _assign_fiber(
    connection: Connection, trace: TraceMessage, link: Link | None, overrides: UploadOverrides, pattern: str | None
) -> TraceMessage:
    """Gives the trace its link, fiber and direction. Unlike `send`, it makes no new link of `trace001.sor`."""
    trace, names_fiber = _by_label(connection, trace, link, pattern)
    named = links_by_name(connection, [trace.link]).get(trace.link)
    if not link and not named and not trunks_by_name(connection, [trace.link]):
        raise InputError(f"no link is named {trace.link}. Open the link's page, and upload it there")
    if link and named and named.id != link.id and overrides.fiber is None:
        raise InputError(f"its name says {named.name}. If it is of {link.name}, choose the fiber")
    fiber, direction = trace.fiber, trace.direction
    link = link or named
    if link and not names_fiber:
        fiber, usual = _only_strand_that_fits(connection, link, overrides.fiber)
        direction = usual if direction is Direction.AB else direction
    fiber = fiber if overrides.fiber is None else overrides.fiber
    return replace(
        trace, link=link.name if link else trace.link, fiber=fiber, direction=overrides.direction or direction
    )


def _by_label(
    connection: Connection, trace: TraceMessage, link: Link | None, pattern: str | None
) -> tuple[TraceMessage, bool]:
    """Matches the file's name to a label, and says whether it gives the fiber. If two links fit, `link` decides."""
    find, name = trace_labels(connection, [trace]), trace.name_to_match or ""

    def chosen(label: str) -> Link | None:
        return link if find(label) == link else None

    labels = chosen if match_label(name, chosen) else find
    split = match_label(name, labels)
    names_fiber = bool(split and split.fiber) or parse_trace_name(trace.file_name, pattern).fits
    return label_trace(trace, labels, needs_fiber=False), names_fiber


def _only_strand_that_fits(connection: Connection, link: Link, fiber: int | None) -> tuple[int, Direction]:
    strands = [strand for _, strand in current_baselines(connection, [link.path_id])]
    if fiber is None:
        fibers = {strand.fiber for strand in strands} | set(link.lit_fibers)
        if len(fibers) != 1:
            raise InputError("its name does not say which fiber it is of: choose the fiber on the link's page")
        (fiber,) = fibers
    return fiber, min((strand.direction for strand in strands if strand.fiber == fiber), default=Direction.AB)


def _strand(trace: TraceMessage) -> Strand:
    return Strand(trace.fiber, trace.direction, trace.wavelength_nm)


def _result(connection: Connection, trace: TraceMessage | RefusedUpload, reasons: dict[str, str]) -> Uploaded:
    if isinstance(trace, RefusedUpload):
        return Uploaded(file_name=trace.file.file_name, refused=trace.file.reason)
    link = links_by_name(connection, [trace.link]).get(trace.link)
    digest = hashlib.sha256(trace.data).hexdigest()
    retest = find_retest(connection, link.id, _strand(trace), digest) if link else None
    uploaded = Uploaded(file_name=trace.file_name, link=link.name if link else None)
    # A file that is stored already can be refused too: it was withdrawn, or its new time is not possible.
    reason = reasons.get(trace.file_name)
    if not link or not retest or retest.withdrawal or (reason and trace.at and trace.at != retest.stated_at):
        return replace(uploaded, refused=reason)
    backdated = [each for each in backdated_of_link(connection, link) if each.retest_id == retest.id]
    return replace(uploaded, retest=retest, backdated=backdated)


def _keep_refused(monitor: Monitor, refused: Sequence[RefusedUpload], taken: Sequence[TraceMessage]) -> None:
    """Keeps the refused files as rejects, since the instrument may be wiped after the visit.

    A file that is uploaded again loses its earlier reject, so a corrected mistake leaves none.
    """
    again = {(each.file.file_name, each.file.data) for each in refused}
    again |= {(trace.file_name, trace.data) for trace in taken}
    names = {name for name, _ in again}
    with monitor.batch() as batch:
        for listed in list_rejects(batch.connection, limit=_NEWEST_REJECTS):
            earlier = get_reject(batch.connection, listed.id) if listed.origin in names else None
            if earlier and (earlier.origin, _file_of(earlier)) in again:
                remove_reject(batch.connection, earlier.id)
        for file, kind in refused:
            batch.reject(file, kind, file.file_name, file.reason)


def _file_of(reject: Reject) -> bytes:
    """The uploaded file of a reject. A trace that the handler refused is kept inside its message."""
    message = codec.decode(reject.payload) if reject.kind is RejectKind.REFUSED else None
    return message.data if isinstance(message, TraceMessage) else original_bytes(reject)
