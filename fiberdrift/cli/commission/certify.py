"""Judge each fiber's commissioning record: pass, marginal or fail, and what is missing.

Exits 0 when every fiber is within its limits and its record is complete, 1 otherwise, and 2 on bad input.
"""

from typing import Annotated

import typer

from alerts.render.certification import describe_certification, title_of
from detector.model.limit_checks import Grade
from fiberdrift.cli.commission.selection import selection_of
from fiberdrift.cli.common.options import ProfileOption, takes
from fiberdrift.cli.common.output import JsonOption, print_json_lines, print_lines, print_parts, progress
from fiberdrift.runtime.monitor import open_monitor
from fiberdrift.services.certify.certify import open_certification
from fiberdrift.services.lookup.scope import Selection
from fiberdrift.views.certification.summary import CertificationSummary, fiber_lines, fiber_results


@takes("selection", selection_of)
def certify(
    selection: Selection,
    profile: ProfileOption = None,
    everything: Annotated[
        bool, typer.Option("--all", help="List every problem, not the worst few of each kind.")
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 for a marginal fiber too.")] = False,
    as_json: JsonOption = False,
) -> None:
    with open_monitor() as monitor, open_certification(monitor, selection, profile) as results:
        rules = results.rules
        summary = CertificationSummary(rules.profile.name)
        for result in progress(results, "Certifying", len(results)):
            summary.add(result)
            if as_json:
                print_json_lines(fiber_lines(result, rules.profile.name))
    if not as_json:
        alone = len(results) == 1
        print_lines(summary.headline() if alone else summary.text(everything))
        if alone:
            print_lines(["", f"Certification of {title_of(result)}"])
            print_parts(*fiber_results(describe_certification(result)))
    if summary.certified < summary.fibers or (strict and summary.grades[Grade.MARGINAL]):
        raise typer.Exit(1)
