"""Imports, revisions and offers of baselines, in words and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import tzinfo

from msgspec.structs import asdict as fields

from alerts.render.findings import describe_finding
from alerts.render.limit_checks import describe_check
from alerts.render.plant import describe_cables
from alerts.render.remarks import describe_notes
from detector.model.findings import Comparison, Verdict
from detector.model.formatting import counted, describe_time
from detector.model.links import Link, Strand
from fiberdrift.services.baselines.accept import Accepted, PendingOffer
from fiberdrift.services.baselines.history import DriftSinceFirst, HistoryEntry
from fiberdrift.services.baselines.storing import FileRemark, ImportReport
from fiberdrift.views.layout import Table, titled_list


def import_record(report: ImportReport, dry_run: bool) -> dict[str, object]:
    record = asdict(report)
    return {
        "links": len(record.pop("link_path_ids")),
        "trunks": len(record.pop("trunk_path_ids")),
        "dry_run": dry_run,
    } | record


def import_lines(report: ImportReport, dry_run: bool) -> Iterator[str]:
    yield _headline(report, dry_run)
    kept = "would be kept" if dry_run else "kept"
    yield from _remarks(f"Not matched, and {kept}", report.unmatched)
    if report.unmatched:
        yield "  Mend the cable map, or give --name-pattern, --trunk or --new-links; then run `baseline import --kept`."
    yield from _remarks(f"Not imported, and {kept}", report.conflicts)
    if report.conflicts:
        yield "  To make these new revisions, give --replace and --reason. To compare them, use `send`."
    yield from _remarks("Warnings", report.warnings)


def _headline(report: ImportReport, dry_run: bool) -> str:
    targets = ((len(report.link_path_ids), "link"), (len(report.trunk_path_ids), "trunk"))
    onto = " and ".join(counted(count, noun) for count, noun in targets if count)
    asides = {
        "New revisions": report.replaced,
        "Matched by their headers": report.by_header,
        "There already": report.unchanged,
        "Unreadable": len(report.unreadable),
        "Other files than .sor, left out": report.other_files,
    }
    done = f"{'Dry run: would import' if dry_run else 'Imported'} {counted(report.imported, 'baseline')}"
    sentences = [f"{done} for {onto}" if onto else done, *(f"{what}: {n:,}" for what, n in asides.items() if n)]
    return ". ".join(sentences) + "."


def _remarks(title: str, remarks: Sequence[FileRemark]) -> Iterator[str]:
    return titled_list(title, [f"{remark.file}: {remark.reason}" for remark in remarks])


def accepted_record(link: Link, accepted: Accepted, dry_run: bool) -> dict[str, object]:
    baseline = accepted.baseline
    outcome = {"revision": baseline.revision, "result": accepted.grade, "problem": accepted.problem}
    findings = {"kept": accepted.kept, "absorbed": accepted.absorbed, "forced": baseline.forced}
    return {"link": link.name, **fields(baseline.strand), **outcome, **findings, "dry_run": dry_run}


def accepted_lines(link: Link, accepted: Accepted, dry_run: bool) -> Iterator[str]:
    baseline = accepted.baseline
    outcome = ": ".join(
        filter(None, ("forced, though it fails" if baseline.forced else accepted.grade, accepted.problem))
    )
    yield f"{link.name} {baseline.strand}: {'would be ' * dry_run}revision {baseline.revision} ({outcome})"
    yield from (f"  stays open: {describe_finding(finding)}" for finding in accepted.kept)
    yield from (f"  absorbed: {describe_finding(finding)}" for finding in accepted.absorbed)


def revisions_table(link: Link, entries: Sequence[HistoryEntry], zone: tzinfo) -> Table:
    rows = [
        (
            str(Strand(entry.fiber, entry.direction, entry.wavelength_nm)) if entry.revision == 1 else "",
            f"{entry.revision or 're-test'}{' (forced)' * entry.forced}",
            describe_time(entry.at, zone, named=False),
            entry.by,
            entry.reason,
            "" if entry.total_loss_db is None else f"{entry.total_loss_db:.2f} dB",
            _describe_drift(entry.since_first) if entry.revision != 1 else "",
            entry.file,
        )
        for entry in entries
    ]
    return Table(
        ("Strand", "Revision", "When", "By", "Reason", "Loss", "Since first commissioning", "File"), rows, link.name
    )


def _describe_drift(drift: DriftSinceFirst | None) -> str:
    if not drift:
        return "new glass"
    text = "; ".join(map(describe_finding, drift.findings)) or (
        "no change" if drift.verdict is Verdict.OK else drift.verdict
    )
    asides = [f"new {describe_cables(name)}" for name in drift.replaced]
    asides += [f"since revision {drift.since_revision}"] * (drift.since_revision > 1)
    return f"{text} ({', '.join(asides)})" if asides else text


def offer_record(offer: PendingOffer) -> dict[str, object]:
    link, retest = offer
    note = describe_notes(retest.result)[-1] if retest.result else ""
    return {"link": link.name, **fields(retest.strand), "at": retest.at, "result": retest.offer, "note": note}


def offers_table(offers: Sequence[PendingOffer], zone: tzinfo) -> Table:
    rows = [
        (link.name, str(each.strand), describe_time(each.at, zone, named=False), each.offer or "", _worst(each.result))
        for link, each in offers
    ]
    return Table(("Link", "Strand", "Taken", "Result", "Note"), rows)


def _worst(result: Comparison | None) -> str:
    if result and result.new_glass:
        return f"{describe_check(result.new_glass.worst)}." if result.new_glass.worst else ""
    # Version 1 stored only the note.
    return result.notes[-1].partition(": ")[2] if result else ""
