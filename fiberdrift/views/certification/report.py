"""The certification report: one self-contained page, and a sheet with a row for each fiber."""

from collections.abc import Iterator
from typing import TextIO

from alerts.render.certification import DescribedCertification, describe_certification, describe_problem, title_of
from detector.model.formatting import counted, describe_fibers
from detector.model.limit_checks import Grade
from detector.model.limits import Profile
from fiberdrift.services.certify.report import CertificationReport
from fiberdrift.views.certification.readiness import describe_readiness
from fiberdrift.views.certification.summary import CertificationSummary
from fiberdrift.views.templates import templates_in
from ingest.files.sheets.writer import write_csv

_COLUMNS = (
    *("link", "trunk_only", "a_device", "a_port", "a_rack", "b_device", "b_port", "b_rack", "fiber_type"),
    *("application", "fiber", "spare", "result", "certified", "margin_db", "reason", "other_problems", "missing"),
    *("loss_db", "budget_db", "length_m", "planned_length_m", "notes", "reworked", "state", "profile"),
)


def write_page(report: CertificationReport, summary: CertificationSummary, stream: TextIO) -> None:
    page, profiles = templates_in(__package__, "").get_template("report.html"), _lineage(report.rules.profile)
    helpers = {each.__name__: each for each in (Grade, counted, describe_fibers, describe_problem, title_of)}
    parts = {"links": _worst_first(report), "racks": [*map(describe_readiness, report.racks)], "profiles": profiles}
    stream.writelines(page.generate(r=report, s=summary, **parts, **helpers))


def _worst_first(report: CertificationReport) -> Iterator[DescribedCertification]:
    return map(describe_certification, sorted(report.results, key=lambda each: (each.result.rank, each.certified)))


def _lineage(profile: Profile | None) -> Iterator[Profile]:
    while profile:
        yield profile
        profile = profile.base


def write_sheet(report: CertificationReport, stream: TextIO) -> None:
    write_csv(stream, _COLUMNS, (row for result in _worst_first(report) for row in _rows(report, result)))


def _rows(report: CertificationReport, result: DescribedCertification) -> Iterator[tuple[object, ...]]:
    link = result.link
    ends = [end and getattr(end, part) for end in (link.a, link.b) for part in ("device", "port", "rack")]
    for fiber in result.fibers:
        others = "; ".join(check.reason for check in fiber.problems if check.reason != fiber.reason)
        yield (
            *(link.name, _yes(result.trunk_only), *ends, link.fiber_type, link.application),
            *(fiber.fiber, _yes(fiber.spare), fiber.result.value, _yes(fiber.certified), fiber.margin_db),
            *(fiber.reason, others, "; ".join(fiber.missing), fiber.loss_db, link.budget_db),
            *(fiber.length_m, link.length_m, "; ".join(fiber.notes), "; ".join(result.reworked)),
            *(report.states.get(link.id), report.rules.profile.name),
        )


def _yes(truth: bool) -> str:
    return "yes" if truth else "no"
