"""What the baseline commands print."""

from collections.abc import Sequence
from dataclasses import asdict

from fiberdrift.cli.listing import counted, print_some
from fiberdrift.cli.output import print_error
from fiberdrift.commissioning.filing import ImportReport, Remark


def import_record(report: ImportReport, dry_run: bool) -> dict[str, object]:
    record = asdict(report)
    return {
        "links": len(record.pop("link_ids")),
        "trunks": len(record.pop("trunk_path_ids")),
        "dry_run": dry_run,
    } | record


def print_import(report: ImportReport, dry_run: bool, standing: Sequence[str]) -> None:
    for remark in report.unreadable:
        print_error(f"{remark.file}: {remark.reason}")
    print(_headline(report, dry_run))
    kept = "would be kept" if dry_run else "kept"
    _print_remarks(f"Not matched, and {kept}", report.unmatched)
    if report.unmatched:
        print(
            "  Mend the cable map, or give --name-pattern, --trunk or --new-links; then run `baseline import --kept`."
        )
    _print_remarks(f"Not imported, and {kept}", report.conflicts)
    if report.conflicts:
        print("  To make these new revisions, give --replace and --reason. To compare them, use `send`.")
    _print_remarks("Warnings", report.warnings)
    if standing:
        print("", *standing, sep="\n")


def _headline(report: ImportReport, dry_run: bool) -> str:
    targets = ((len(report.link_ids), "link"), (len(report.trunk_path_ids), "trunk"))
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


def _print_remarks(title: str, remarks: Sequence[Remark]) -> None:
    print_some(title, [f"{remark.file}: {remark.reason}" for remark in remarks])
