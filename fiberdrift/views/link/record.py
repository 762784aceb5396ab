"""A link's record as lines and tables of text, for `link show` and for its page."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, tzinfo

from alerts.render.findings import describe_finding
from alerts.render.plant import describe_rack_unit, describe_repair
from alerts.render.remarks import describe_doubt
from detector.model.formatting import describe_distance, describe_fibers, describe_time
from detector.model.links import Link, Medium
from detector.model.records import Conditions, Inspection, LossTest, PolarityTest
from detector.model.stored import Baseline, ComparedRetest
from fiberdrift.services.fleet.link_record import LinkRecord
from fiberdrift.views.layout import Table
from ingest.formats.cable_map.path import format_path

Rows = list[tuple[str, ...]]


def join_parts(*parts: object) -> str:
    return ", ".join(str(part) for part in parts if part)


def plan_lines(link: Link) -> Iterator[tuple[str, str]]:
    for heading, end in (("End A", link.a), ("End B", link.b)):
        yield heading, join_parts(end, end and describe_rack_unit(end.rack, end.unit))
    yield (
        "Cable",
        join_parts(
            link.fiber_type if link.medium is Medium.FIBER else link.medium,
            link.length_m and f"{link.length_m:g} m",
            link.connector,
            link.polish,
            link.polarity and f"polarity {link.polarity}",
            link.trunk and f"trunk {link.trunk}",
            link.trunk_first_strand and f"from its strand {link.trunk_first_strand}",
            link.trunk_strands and f"{link.trunk_strands} strands in all",
        ),
    )
    budget = link.budget_db and f"budget {link.budget_db:g} dB"
    yield (
        "Optics",
        join_parts(link.application, budget, link.lit_fibers and f"lights {describe_fibers(link.lit_fibers)}"),
    )
    yield "Path", format_path(link.cabling) if link.cabling else ""
    yield "Landmarks", join_parts(*(f"{each.name} at {describe_distance(each.distance_m)}" for each in link.landmarks))
    yield "Stage", join_parts(link.stage.replace("_", " "), link.cooling_zone and f"cooling zone {link.cooling_zone}")


def short_time(moment: datetime, zone: tzinfo) -> str:
    """The date and time, or at midnight the date alone, since that usually means that only the date is known."""
    return describe_time(moment, zone, named=False).removesuffix(" 00:00")


def record_sections(record: LinkRecord, zone: tzinfo) -> list[Table]:
    def fiber(number: int | None) -> str:
        return "all" if number is None else str(number)

    polarity: Rows = [
        (short_time(each.at, zone), fiber(each.fiber), *_polarity_cells(each), describe_conditions(each.conditions))
        for each in record.polarity_tests
    ]
    repairs: Rows = [(short_time(each.at, zone), describe_repair(each), str(each.id)) for each in record.repairs]
    history: Rows = [
        (short_time(each.at, zone), each.action, join_parts(*each.changes), join_parts(each.by, each.reason))
        for each in record.history
    ]
    retests = [_retest(each, zone) for each in record.retests]
    inspections = _inspections(record.inspections, zone)
    return [
        Table(("Stored", "Revision", "Traces", "Taken", "By", "Why"), _baselines(record.baselines, zone), "Baselines"),
        Table(("Taken", "Strand", "Verdict", "Detail", "Id"), retests, "Re-tests"),
        Table(("Taken", "Fiber", "Loss", "Conditions"), _losses(record.loss_readings, zone), "Loss readings"),
        Table(("Taken", "Fiber", "Polarity", "Continuity", "Conditions"), polarity, "Polarity and continuity"),
        Table(("Taken", "Of", "End", "Result", "Image", "Conditions"), inspections, "Inspections"),
        Table(("When", "What", "Id"), repairs, "Repairs"),
        Table(("When", "What", "By", "Why"), _withdrawn(record, zone), "Withdrawn"),
        Table(("When", "What", "Changes", "By"), history, "History"),
    ]


def _withdrawn(record: LinkRecord, zone: tzinfo) -> Rows:
    named = [
        (each.withdrawal, f"re-test {each.id} of {short_time(each.at, zone)}: {each.strand}, {each.file_name}")
        for each in record.withdrawn_retests
    ] + [
        (each.withdrawal, f"repair {each.id} of {short_time(each.at, zone)}: {describe_repair(each)}")
        for each in record.withdrawn_repairs
    ]
    return sorted((short_time(signed.at, zone), what, signed.by, signed.reason) for signed, what in named if signed)


def _losses(readings: Sequence[LossTest], zone: tzinfo) -> Rows:
    """A row for each fiber and visit."""
    together: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    for each in readings:
        conditions = describe_conditions(each.conditions) if each.is_reference else "a later reading"
        returned = "" if each.return_loss_db is None else f" (return loss {each.return_loss_db:.1f})"
        figure = f"{each.insertion_loss_db:.2f} dB at {each.wavelength_nm} nm{returned}"
        together[short_time(each.at, zone), f"{each.fiber} {each.direction}", conditions].append(figure)
    return [(at, fiber, ", ".join(figures), conditions) for (at, fiber, conditions), figures in together.items()]


def _inspections(inspections: Sequence[Inspection], zone: tzinfo) -> Rows:
    """A row for the fibers that have all else in common."""
    together: defaultdict[tuple[str, ...], list[int | None]] = defaultdict(list)
    for each in inspections:
        image = (each.image_name or "") + " (not supplied)" * bool(each.image_name and not each.image_sha256)
        conditions = describe_conditions(each.conditions)
        together[short_time(each.at, zone), each.end, _verdict(each.passed), image, conditions].append(each.fiber)
    return [
        (at, "all fibers" if None in fibers else describe_fibers(filter(None, fibers)), *rest)
        for (at, *rest), fibers in together.items()
    ]


def _verdict(passed: bool | None) -> str:
    return "" if passed is None else "pass" if passed else "fail"


def _polarity_cells(test: PolarityTest) -> tuple[str, str]:
    polarity = join_parts(_verdict(test.polarity_ok), test.measured and f"type {test.measured}")
    return polarity, _verdict(test.continuity_ok)


def _baselines(revisions: Sequence[Baseline], zone: tzinfo) -> Rows:
    """A row for the traces that were stored together."""
    together: defaultdict[tuple[datetime, int, str, str], list[Baseline]] = defaultdict(list)
    for each in revisions:
        together[each.stored_at, each.revision, each.stored_by, each.reason + " (forced)" * each.forced].append(each)
    rows: Rows = []
    for (stored_at, revision, by, reason), group in sorted(together.items()):
        ways = "/".join(sorted({each.direction for each in group}))
        nms = "/".join(map(str, sorted({each.wavelength_nm for each in group})))
        traces = f"{len(group)}: {describe_fibers(each.fiber for each in group)} {ways} {nms} nm"
        first_at = min((each.instrument_at for each in group if each.instrument_at), default=None)
        people = sorted({name for each in group for name in (each.operator, each.instrument)})
        taken = join_parts(first_at and short_time(first_at, zone), *people)
        rows.append((short_time(stored_at, zone), str(revision), traces, taken, by, reason))
    return rows


def _retest(retest: ComparedRetest, zone: tzinfo) -> tuple[str, ...]:
    result = retest.result
    judged = result or retest.limits
    faults = "; ".join(map(describe_finding, retest.unchanged_faults or (judged.findings if judged else ())))
    detail = (describe_doubt(result) or faults) if result else "; ".join(filter(None, (faults, "awaits a baseline")))
    if result and result.from_other_end:
        detail = "; ".join(filter(None, ("shot from the other end", detail)))
    return short_time(retest.at, zone), str(retest.strand), retest.outcome, detail, str(retest.id)


def describe_conditions(conditions: Conditions) -> str:
    return join_parts(
        conditions.technician,
        conditions.instrument,
        conditions.calibrated_on and f"calibrated {conditions.calibrated_on}",
        conditions.temperature_c is not None and f"{conditions.temperature_c:.3g} °C",
        conditions.humidity_percent is not None and f"{conditions.humidity_percent:g}% humidity",
        conditions.note,
    )
