"""Writes the dashboards' JSON: python -m deploy.grafana.generate

Every `serve` gives the same series, so each query takes the maximum over servers before it adds anything up.
"""

import json
from pathlib import Path

from grafana_foundation_sdk.builders.dashboard import Dashboard, DashboardLink, DatasourceVariable, QueryVariable
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as models

from alerts.metrics.catalog import Metric
from deploy.grafana.panels import COLORS, DATASOURCE, PanelColumn, figure, graph, listing

FOLDER = Path(__file__).parent / "dashboards"
OR_ZERO = " or on () vector(0)"
"""For series that a site with no broker and no webhook does not have."""


def latest(metric: Metric, by: str = "", **matching: str) -> str:
    matchers = ", ".join(f'{label}="{value}"' for label, value in matching.items())
    selector = metric.series + (f"{{{matchers}}}" if matchers else "")
    return f"max by ({by}) ({selector})" if by else f"max({selector})"


def total(metric: Metric, **matching: str) -> str:
    return f"sum({latest(metric, ', '.join(metric.labels), **matching)})"


def rate(metric: Metric) -> dict[str, str]:
    (label,) = metric.labels
    return {f"{{{{{label}}}}}": f"max by ({label}) (rate({metric.series}[$__rate_interval]))"}


def age(metric: Metric) -> str:
    return f"time() - {latest(metric, ', '.join(metric.labels))}"


def incidents(**matching: str) -> str:
    members = latest(Metric.INCIDENT_LINKS, "incident, severity, kind", **matching)
    pages = latest(Metric.INCIDENT_INFO, "incident, state, title, text, url")
    return f"{members} * on (incident) group_left (state, title, text, url) topk by (incident) (1, {pages})"


def fleet() -> Dashboard:
    in_racks = f"0 * {latest(Metric.RACK_LINKS, 'rack')}"
    worst = f"bottomk(25, {latest(Metric.LINK_RANK, 'link')})"
    states = f"topk by (link) (1, {latest(Metric.LINK_STATE, 'link, state, cause')}) and on (link) {worst}"

    def of_worst(title: str, metric: Metric, unit: str = "none", **matching: str) -> PanelColumn:
        query = f"{latest(metric, 'link', **matching)} * on (link) group_left (state, cause) ({states})"
        return PanelColumn(title, query, unit)

    return _dashboard(
        "fleet",
        "Fleet",
        figure("Pages", total(Metric.INCIDENTS, severity="page"), color="red", span=3),
        figure("Tickets", total(Metric.INCIDENTS, severity="ticket"), color="yellow", span=3),
        figure("Links down", total(Metric.LINKS, state="down"), color="red", span=3),
        figure("Links degraded", total(Metric.LINKS, state="degraded"), color="orange", span=3),
        figure("In maintenance", latest(Metric.LINKS_IN_MAINTENANCE), color="blue", span=3),
        figure("Baseline coverage", latest(Metric.BASELINE_COVERAGE), "percentunit", color="green", span=3),
        figure("Re-tests overdue", latest(Metric.LINKS_RETEST_OVERDUE), color="yellow", span=3),
        figure("Oldest trace", latest(Metric.OLDEST_TRACE_AGE), "s", span=3),
        listing(
            "Fix these first",
            ["link", "state", "cause"],
            [
                of_worst("rank", Metric.LINK_RANK),
                of_worst("errors in, earliest", Metric.LINK_TIME_LEFT, "s", bound="earliest"),
                of_worst("latest", Metric.LINK_TIME_LEFT, "s", bound="latest"),
                of_worst("light lost", Metric.LINK_LIGHT_LOSS, "dB"),
                of_worst("added loss", Metric.LINK_ADDED_LOSS, "dB"),
                of_worst("at", Metric.LINK_FAULT_DISTANCE, "suffix: m"),
                of_worst("budget left", Metric.LINK_MARGIN, "dB"),
            ],
            span=24,
            ascending_by="rank",
        ),
        listing(
            "Open incidents", _INCIDENT_LABELS, [PanelColumn("links", incidents())], span=24, ascending_by="severity"
        ),
        listing(
            "Racks by state",
            ["rack"],
            [
                PanelColumn(state, f"{latest(Metric.RACK_LINKS, 'rack', state=state)} or {in_racks}", color=color)
                for state, color in COLORS.items()
            ],
        ),
        listing(
            "Connectors that drift most",
            ["connector", "link"],
            [PanelColumn("added loss", latest(Metric.CONNECTOR_ADDED_LOSS, "connector, link"), "dB")],
        ),
        graph("Links not healthy", {state: total(Metric.LINKS, state=state) for state in COLORS if state != "healthy"}),
        graph("Causes", {"{{cause}}": latest(Metric.LINKS_BY_CAUSE, "cause")}),
        listing(
            "Open campaigns",
            ["campaign", "name"],
            [
                PanelColumn("overdue", latest(Metric.CAMPAIGN_OVERDUE, "campaign, name"), "bool_yes_no", "orange"),
                PanelColumn("done", latest(Metric.CAMPAIGN_PROGRESS, "campaign, name"), "percentunit"),
            ],
        ),
        graph(
            "Work waiting",
            {
                "links queued for a re-test": latest(Metric.LINKS_AWAITING_RETEST),
                "links with no baseline": total(Metric.LINKS_WITHOUT_BASELINE),
                "campaigns to confirm": total(Metric.CAMPAIGNS, state="proposed"),
            },
        ).height(9),
    )


def link() -> Dashboard:
    def own(metric: Metric, by: str = "") -> str:
        return latest(metric, by, link="$link")

    names = QueryVariable("link").label("Link").query(f"label_values({Metric.LINK_STATE.series}, link)")
    names.description("Only links that have a finding or are not healthy have series.")
    names.datasource(DATASOURCE).refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
    return _dashboard(
        "link",
        "One link",
        figure("Added loss", own(Metric.LINK_ADDED_LOSS), "dB"),
        figure("From end A", own(Metric.LINK_FAULT_DISTANCE), "suffix: m"),
        figure("Reflectance", own(Metric.LINK_REFLECTANCE), "dB"),
        figure("Change in reflectance", own(Metric.LINK_REFLECTANCE_CHANGE), "dB"),
        figure("Budget left", own(Metric.LINK_MARGIN), "dB"),
        figure("Since the last trace", own(Metric.LINK_TRACE_AGE), "s"),
        listing(
            "The incident named after it", _INCIDENT_LABELS, [PanelColumn("links", incidents(link="$link"))], span=24
        ).height(5),
        graph(
            "Loss",
            {
                "added, by OTDR": own(Metric.LINK_ADDED_LOSS),
                "in service, by light level": own(Metric.LINK_LIGHT_LOSS),
                "budget left": own(Metric.LINK_MARGIN),
            },
            "dB",
        ),
        graph("Physical errors an hour", {"errors": f"3600 * {own(Metric.LINK_ERRORS)}"}, "short"),
        graph("Raw bit error ratio", {"before correction": own(Metric.LINK_RAW_BER)}, "sci"),
        graph("Time until errors begin", {"{{bound}}": own(Metric.LINK_TIME_LEFT, "bound")}, "s"),
        graph("State and cause", {"{{state}} {{cause}}": own(Metric.LINK_STATE, "state, cause")}),
        graph("Conditions", {"{{condition}}": own(Metric.LINK_CONDITION, "condition")}),
    ).with_variable(names.sort(models.VariableSort.ALPHABETICAL_ASC))


def pipeline() -> Dashboard:
    unheard = Metric.UNHEARD_DEVICES.series
    return _dashboard(
        "pipeline",
        "Pipeline",
        figure("Servers answering", f"count({Metric.BUILD_INFO.series})", color="green"),
        figure("Since the last message", f"time() - {latest(Metric.LAST_MESSAGE)}", "s"),
        figure("Traces compared", latest(Metric.TRACES_COMPARED)),
        figure("Links with a stale feed", total(Metric.LINKS_BY_CONDITION, condition="stale_feed"), color="orange"),
        figure("Input rejected", total(Metric.REJECTS), color="yellow"),
        figure("Left out by the series cap", total(Metric.OMITTED), color="yellow"),
        figure("Faults of the monitor", total(Metric.MONITOR_FAULT), color="red"),
        figure("Notices failing", total(Metric.OUTBOX_FAILING) + OR_ZERO, color="red"),
        figure("Notices refused", total(Metric.OUTBOX_REFUSED) + OR_ZERO, color="red"),
        figure(
            "Devices with polls refused", f"sum(max by (problem) ({unheard}{{problem!='unmatched'}}))", color="orange"
        ),
        figure("Devices that match no link", total(Metric.UNHEARD_DEVICES, problem="unmatched"), color="orange"),
        figure("Gaps in the input", latest(Metric.INPUT_GAPS), color="orange"),
        graph("Messages a second", rate(Metric.MESSAGES), span=8),
        graph("Port samples a second", rate(Metric.PORT_SAMPLES), span=8),
        graph("Comparisons a second", rate(Metric.VERDICTS), span=8),
        graph("Messages waiting in Kafka", {"{{topic}}": latest(Metric.CONSUMER_LAG, "topic") + OR_ZERO}, span=8),
        graph("Assessments waiting for the incident step", {"links": latest(Metric.REVIEW_BACKLOG)}, span=8),
        graph("Notices waiting", {"{{receiver}}": latest(Metric.OUTBOX_NOTICES, "receiver") + OR_ZERO}, span=8),
        graph("Rejects a second", rate(Metric.REJECTS)),
        graph(
            "Scrape time",
            {"{{instance}}": f"scrape_duration_seconds and on (instance, job) {Metric.BUILD_INFO.series}"},
            "s",
        ),
        listing("Last message of each type", ["type"], [PanelColumn("age", age(Metric.LAST_MESSAGE), "s")], span=8),
        listing(
            "Collectors",
            ["collector", "source"],
            [
                PanelColumn("failing", f"1 - {latest(Metric.SOURCE_UP, 'collector, source')}", "bool_yes_no", "red"),
                PanelColumn("last report", age(Metric.SOURCE_LAST_REPORT), "s"),
            ],
            span=16,
        ),
    )


_INCIDENT_LABELS = ("incident", "severity", "state", "kind", "title", "text", "url")


def _dashboard(uid: str, title: str, *panels: Builder[models.Panel]) -> Dashboard:
    siblings = (
        DashboardLink("fiberdrift").type(models.DashboardLinkType.DASHBOARDS).tags(["fiberdrift"]).keep_time(True)
    )
    dashboard = Dashboard(f"fiberdrift: {title}").uid(f"fiberdrift-{uid}").tags(["fiberdrift"]).link(siblings)
    dashboard.time("now-6h", "now").refresh("30s").tooltip(models.DashboardCursorSync.CROSSHAIR)
    dashboard.with_variable(DatasourceVariable("datasource").label("Data source").type("prometheus"))
    for number, panel in enumerate(panels, 1):
        panel.build().id_val = number
        dashboard.with_panel(panel)
    return dashboard


def render() -> dict[str, str]:
    """By file name."""
    encoded = {f"{make.__name__}.json": JSONEncoder().encode(make().build()) for make in (fleet, link, pipeline)}
    return {name: json.dumps(json.loads(text), indent=1, ensure_ascii=False) + "\n" for name, text in encoded.items()}


if __name__ == "__main__":
    for file_name, content in render().items():
        (FOLDER / file_name).write_text(content, encoding="utf-8")
