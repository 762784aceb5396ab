"""The work list as CSV and as a page to print, and the closing report as a page. The pages load nothing."""

import io
from datetime import tzinfo
from functools import partial
from itertools import groupby

from detector.model.links import End
from fiberdrift.services.campaigns.planning.waves import TO_DO_NOW
from fiberdrift.services.campaigns.reporting.report import ClosingReport
from fiberdrift.services.campaigns.reporting.worklist import WorkList, WorkRow
from fiberdrift.views.campaigns import wording
from fiberdrift.views.templates import templates_in
from ingest.files.sheets.writer import write_csv

_SETUP = ("instrument", "pulse_ns", "range_m", "averaging_s", "group_index", "launch_m")
_END = ("device", "port", "rack")
_HEADER = (
    *("wave", "status", "link"),
    *(f"{side}_{part}" for side in ("near", "far") for part in _END),
    *("fibers", "direction", "wavelength_nm", *_SETUP, "file_names", "minutes", "risk", "why", "note"),
)


def work_csv(work: WorkList) -> str:
    write_csv(text := io.StringIO(), _HEADER, map(_cells, work.rows))
    return text.getvalue()


def work_page(work: WorkList, zone: tzinfo, *, is_served: bool = False) -> str:
    """The work list as a page. A served one points to the campaign's page, and a saved one names the command too."""
    by_wave = groupby(work.rows, lambda row: (row.status, row.wave if row.status in TO_DO_NOW else None))
    groups = [(status, wave, list(rows)) for (status, wave), rows in by_wave]
    return _render("worklist.html", work, zone, work=work, groups=groups, is_served=is_served)


def report_page(report: ClosingReport, zone: tzinfo) -> str:
    return _render("report.html", report, zone, report=report)


def _render(name: str, shown: WorkList | ClosingReport, zone: tzinfo, **values: object) -> str:
    templates = templates_in(__package__)
    templates.filters["time"] = partial(wording.time_or_blank, zone=zone)
    return templates.get_template(name).render(
        campaign=shown.campaign, made_at=shown.made_at, words=wording, zone=zone, **values
    )


def _cells(row: WorkRow) -> list[object]:
    def end(each: End | None) -> list[object]:
        return [each and getattr(each, part) for part in _END]

    def distinct(field: str) -> str:
        return " ".join(dict.fromkeys(str(getattr(trace, field)) for trace in row.traces))

    return [
        *(row.wave, row.status.value, row.link, *end(row.near), *end(row.far)),
        *map(distinct, ("fiber", "direction", "wavelength_nm")),
        *(row.setup and getattr(row.setup, name) for name in _SETUP),
        *("; ".join(trace.file_name for trace in row.traces), row.minutes, row.risk, "; ".join(row.why), row.note),
    ]
