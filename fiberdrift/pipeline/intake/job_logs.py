"""Job logs that arrive over HTTP. They are explained at once, and nothing of them is stored."""

from collections.abc import Sequence

from alerts.render.explanation import DescribedExplanation, describe_explanation
from detector.model.errors import OptionWording
from fiberdrift.pipeline.intake.files import read_context
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.explain.jobs import explain_logs
from ingest.files.host_lists import expand_hosts
from ingest.formats.reader import read_bytes


def explain_upload(
    monitor: Monitor, hosts: str, logs: Sequence[tuple[str, bytes]], at: str | None, option_wording: OptionWording
) -> DescribedExplanation:
    """`logs` are names with their contents."""
    settings, now = monitor.settings, monitor.clock()
    context = read_context(settings, now, at, preview=True, expects_logs=True, option_wording=option_wording)
    readings = [read_bytes(name, data, context) for name, data in logs]
    answer = explain_logs(monitor, readings, expand_hosts(hosts), context.at)
    return describe_explanation(answer, settings.zone, now)
