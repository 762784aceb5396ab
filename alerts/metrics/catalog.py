"""Every metric. The scrape and the table in docs/reference/metrics.md are both made from this list."""

from collections.abc import Iterator
from enum import Enum


class Metric(Enum):
    """Each member is a metric's name, its labels separated by spaces, and its help text."""

    LINKS = "links", "stage state", "Links that are not retired."
    LINKS_BY_CAUSE = "links_by_cause", "cause", "Links whose trouble has this cause."
    LINKS_BY_CONDITION = "links_by_condition", "stage condition", "Links for which this condition holds."
    LINKS_IN_MAINTENANCE = "links_in_maintenance", "", "Links in a maintenance window."
    LINKS_AWAITING_RETEST = "links_awaiting_retest", "", "Links that their assessment has queued for a re-test."
    LINKS_RETEST_OVERDUE = (
        "links_retest_overdue",
        "",
        "Links in service whose last trace is older than alerts.retest_due_days.",
    )
    LINKS_WITHOUT_BASELINE = "links_without_baseline", "stage", "Fiber links that have no baseline."
    BASELINE_COVERAGE = "baseline_coverage_ratio", "", "The share of fiber links that have a baseline."
    OLDEST_TRACE_AGE = "oldest_trace_age_seconds", "", "The longest that a link in service has had no trace."
    RACK_LINKS = "rack_links", "rack state", "Links with an end in the rack. A count of 0 has no series."

    LINK_STATE = "link_state", "link state cause", "1, with the link's state and its cause."
    LINK_RANK = "link_rank", "link", "Its place among the worst links, from 1, as `status` lists them."
    LINK_TIME_LEFT = (
        "link_time_left_seconds",
        "link bound",
        "The forecast time until errors begin: its earliest and latest bound.",
    )
    LINK_CONDITION = "link_condition", "link condition", "1 for each condition that holds."
    LINK_ADDED_LOSS = "link_added_loss_decibels", "link", "Added loss of the worst finding. A break has none."
    LINK_FAULT_DISTANCE = "link_fault_distance_meters", "link", "Distance of the worst finding from end A."
    LINK_REFLECTANCE = "link_reflectance_decibels", "link", "Reflectance at the worst finding."
    LINK_REFLECTANCE_CHANGE = (
        "link_reflectance_change_decibels",
        "link",
        "Change in reflectance at the worst finding.",
    )
    LINK_MARGIN = "link_margin_decibels", "link", "Loss budget left on the worst lit fiber."
    LINK_LIGHT_LOSS = "link_light_loss_decibels", "link", "The worst lane's light, below its reference."
    LINK_ERRORS = "link_errors_per_second", "link", "Recent rate of physical errors."
    LINK_RAW_BER = "link_raw_bit_error_ratio", "link", "Bit error ratio before correction."
    LINK_TRACE_AGE = "link_trace_age_seconds", "link", "Time since the last usable re-test, or the baseline."
    CONNECTOR_ADDED_LOSS = (
        "connector_added_loss_decibels",
        "connector link",
        "Added loss at each of the 25 connectors that have most.",
    )

    INCIDENTS = "incidents", "state severity", "Incidents that are not resolved."
    INCIDENT_LINKS = (
        "incident_links",
        "incident kind severity link escalations",
        "Links in an incident that on-call should know of.",
    )
    INCIDENT_INFO = (
        "incident_info",
        "incident state title text url suspected_part suspected_name drain_hosts",
        "1, with the incident's page as it reads now. Hosts are separated by commas.",
    )
    OUTBOX_NOTICES = "outbox_notices", "receiver", "Notices that the receiver has not yet taken."
    OUTBOX_OLDEST_AGE = "outbox_oldest_age_seconds", "receiver", "How long the oldest of them has waited."
    OUTBOX_PAGE_AGE = "outbox_oldest_page_age_seconds", "receiver", "The same, for the pages among them."
    OUTBOX_FAILING = "outbox_failing_notices", "receiver", "Waiting notices whose last attempt failed."
    OUTBOX_REFUSED = (
        "outbox_refused_notices",
        "receiver severity",
        "Notices that the receiver refused, and that are set aside.",
    )

    CAMPAIGNS = "campaigns", "state", "Re-test campaigns."
    CAMPAIGN_PROGRESS = "campaign_progress_ratio", "campaign name", "The share of an open campaign that is done."
    CAMPAIGN_OVERDUE = ("campaign_overdue", "campaign name", "1 where an open campaign is past its due time, else 0.")

    TRACES_COMPARED = "traces_compared_total", "", "Comparisons stored, across all workers."
    VERDICTS = "verdicts_total", "verdict", "The same comparisons, by verdict."
    MESSAGES = "messages_total", "type", "Messages handled."
    REPEATS = "repeats_total", "type", "Input that had been stored before."
    REJECTS = "rejects_total", "kind", "Input that was refused, and kept with its reason."
    PORT_SAMPLES = "port_samples_total", "source", "Port samples read."
    UNMATCHED = "unmatched_total", "source", "Samples and log events that match no link."
    UNHEARD_DEVICES = (
        "unheard_devices",
        "problem",
        "Devices whose polls are refused (ahead, late) or match no link (unmatched).",
    )
    UNHEARD_DEVICE = "unheard_device_since_timestamp_seconds", "device problem", "When that began for a device."
    INPUT_GAPS = "input_gaps", "", "Rejects of the kind gap that nobody has dropped yet."
    LAST_MESSAGE = "last_message_timestamp_seconds", "type", "When a message of this type was last handled."
    LAST_SAMPLE = ("last_sample_timestamp_seconds", "source", "When a port sample in this format was last handled.")
    SOURCE_UP = "source_up", "collector source", "1 where the collector's last read worked, else 0."
    SOURCE_LAST_REPORT = (
        "source_last_report_timestamp_seconds",
        "collector source",
        "When the collector last reported on the source.",
    )
    CONSUMER_LAG = "consumer_lag_messages", "topic", "Messages in Kafka that no worker has handled yet."
    CONSUMER_LAG_AGE = ("consumer_lag_age_seconds", "topic", "Time since the broker last answered for that figure.")
    REVIEW_BACKLOG = "links_awaiting_review", "", "Assessments that the incident step has not taken yet."
    MONITOR_FAULT = "monitor_fault", "fault", "1 while the monitor has this fault, else 0."
    OMITTED = ("series_omitted", "of", "Links, racks, incidents, sources, devices or campaigns left out by the cap.")
    BUILD_INFO = "build_info", "version", "1, with the version that is serving."

    def __init__(self, name: str, labels: str, help_: str) -> None:
        self.series, self.labels, self.help = f"fiberdrift_{name}", tuple(labels.split()), help_
        self.type = "counter" if name.endswith("_total") else "gauge"

    def of(self, value: float | None, *labels: str) -> "Sample":
        """Returns a sample of this metric. One whose value is None is left out of the scrape."""
        return self, labels, value


Sample = tuple[Metric, tuple[str, ...], float | None]
Samples = Iterator[Sample]


def markdown_table() -> str:
    rows = ["| Metric | Type | Labels | Meaning |", "|---|---|---|---|"]
    for metric in Metric:
        labels = ", ".join(f"`{label}`" for label in metric.labels)
        rows.append(f"| `{metric.series}` | {metric.type} | {labels} | {metric.help} |")
    return "\n".join(rows) + "\n"
