"""What arrives over HTTP: files and messages, which go where `send` would take them, and job logs to explain."""

from collections.abc import Sequence
from contextlib import ExitStack
from threading import Lock

from msgspec import Struct

from alerts.render.explanation import DescribedExplanation, describe_explanation
from detector.model.errors import InputError, OptionWording
from fiberdrift.pipeline.intake.embedded import EmbeddedIntake
from fiberdrift.pipeline.intake.route import Intake, open_intake
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.runtime.settings import read_context
from fiberdrift.services.campaigns.planning.scope import check_places
from fiberdrift.services.campaigns.reporting.summaries import CampaignSummary, campaigns_for_change
from fiberdrift.services.campaigns.running.lifecycle import tick
from fiberdrift.services.explain.jobs import explain_logs
from ingest.files.host_lists import expand_hosts
from ingest.formats.reader import read_bytes
from ingest.wire.messages import CoolingChange, Message, Temperature, Unreadable


class Receipt(Struct, frozen=True, kw_only=True):
    accepted: int
    """How many messages were handled, or queued."""
    queued: bool
    """True with Kafka: the broker has them, and what a worker refuses later is listed by `rejects list`."""
    refused: list[str] = []
    """A line for each file or message that could not be used. The rest went in."""
    notes: list[str] = []


class SharedIntake:
    """The intake that all requests share. It connects on first use, so that pages work while the broker is down."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor, self._lock, self._stack = monitor, Lock(), ExitStack()
        self._intake: Intake | None = None if monitor.settings.kafka else EmbeddedIntake(monitor)

    def send(self, messages: Sequence[Message], notes: Sequence[str] = ()) -> Receipt:
        with self._lock:
            self._intake = self._intake or self._stack.enter_context(open_intake(self._monitor.settings))
        rejects = self._intake.send(messages)
        # With Kafka a worker rejects an unreadable file only later, so the receipt lists it from here.
        unread = [each for each in messages if isinstance(each, Unreadable)]
        refused = [each.reason for each in (unread if rejects is None else rejects)]
        return Receipt(
            accepted=max(0, len(messages) - len(refused)),
            queued=rejects is None,
            refused=refused,
            notes=[note for note in notes if note not in refused],
        )

    def close(self) -> None:
        self._stack.close()


def send_for_places(monitor: Monitor, intake: SharedIntake, messages: Sequence[CoolingChange | Temperature]) -> Receipt:
    """Sends the messages after checking their racks and zones: with Kafka, a sender would never hear of a typo."""
    check_places(monitor, messages)
    receipt = intake.send(messages)
    if not receipt.accepted:
        raise InputError("; ".join(receipt.refused[:5]))
    return receipt


def campaigns_answering(monitor: Monitor, change: CoolingChange) -> list[CampaignSummary]:
    """Gives the campaigns that the change started or prolonged. There are none while it is still queued."""
    tick(monitor)
    return campaigns_for_change(monitor, change)


def explain_upload(
    monitor: Monitor, hosts: str, logs: Sequence[tuple[str, bytes]], at: str | None, option_wording: OptionWording
) -> DescribedExplanation:
    """Explains a job's failure from its hosts and uploaded logs, given as (name, contents). Nothing is stored."""
    settings, now = monitor.settings, monitor.clock()
    context = read_context(settings, now, at, preview=True, expects_logs=True, option_wording=option_wording)
    readings = [read_bytes(name, data, context) for name, data in logs]
    answer = explain_logs(monitor, readings, expand_hosts(hosts), context.at)
    return describe_explanation(answer, settings.zone, now)
