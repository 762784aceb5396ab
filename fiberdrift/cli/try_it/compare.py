"""Compare re-tests with their baselines: two SOR files, or two folders paired by name.

Exits 0 when every pair is ok, 1 when one is not or a file has no partner, and 2 on bad input.
"""

import gc
import math
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from detector.model.errors import InputError
from detector.model.findings import Verdict
from detector.model.settings import DetectorSettings
from fiberdrift.cli.common.output import JsonOption, print_error, print_json, progress
from fiberdrift.services.compare.pairs import Pair, PairedFolders, pair_folders

if TYPE_CHECKING:
    from fiberdrift.services.compare.pool import Compared


def _finite(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter("must be a number")
    return value


def _amount(meaning: str) -> object:
    return typer.Option(min=0, callback=_finite, help=meaning)


def compare(
    baseline: Annotated[Path, typer.Argument(help="A SOR file from commissioning, or a folder of them.")],
    retest: Annotated[Path, typer.Argument(help="A later SOR file, or a folder with the same names.")],
    json: JsonOption = False,
    plot: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="Draw the traces in this HTML file; of folders, the worst 50 pairs."),
    ] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Processes to use. Default: one a core.")] = None,
    launch_m: Annotated[float | None, _amount("The launch cord's length, in place of the files' own.")] = None,
    baseline_launch_m: Annotated[float | None, _amount("The baseline's launch cord, where it was another.")] = None,
    length_m: Annotated[float | None, _amount("The link's length, where a receive cord follows it.")] = None,
    receive_m: Annotated[float | None, _amount("The baseline's receive cord, or 0 if it had none.")] = None,
    budget_db: Annotated[float | None, _amount("The link's loss budget. A change that exceeds it is critical.")] = None,
    floor_db: Annotated[float | None, _amount("The smallest added loss to report. Default: 0.1.")] = None,
) -> None:
    # The arrays are small: a pool of BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from fiberdrift.services.compare import api
    from fiberdrift.services.compare.pool import compare_pairs

    # Collecting what the imports made, during the run and again at exit, costs as much as fifty comparisons.
    gc.freeze()
    if plot and plot.suffix.lower() == ".sor":
        raise InputError(f"{plot}: --plot names the HTML file to write, and this would overwrite a trace")
    settings = _detector_settings(floor_db)
    pairs, unpaired = _pairing(baseline, retest)
    comparer = partial(
        api.compare,
        settings=settings,
        launch_m=launch_m,
        baseline_launch_m=baseline_launch_m,
        length_m=length_m,
        receive_m=receive_m,
        budget_db=budget_db,
    )
    for line in unpaired:
        print_error(line)
    outcomes = compare_pairs(pairs, comparer, jobs)
    results: list[Compared] = []
    for outcome in progress(outcomes, "Comparing", len(pairs)) if len(pairs) > 1 else outcomes:
        if isinstance(outcome, InputError):
            print_error(outcome)
            continue
        results.append(outcome)
        if json:
            print_json(outcome.pair._asdict() | msgspec.structs.asdict(outcome.comparison))
    if results and not json:
        _print_tables(results, retest, settings, budget_db)
    if results and plot:
        from fiberdrift.views.traces.page import write_page

        write_page(plot, results)
    if not pairs or len(results) < len(pairs):
        raise typer.Exit(2)
    if unpaired or any(result.comparison.verdict is not Verdict.OK for result in results):
        raise typer.Exit(1)


def _print_tables(results: "list[Compared]", retest: Path, settings: DetectorSettings, budget_db: float | None) -> None:
    from fiberdrift.cli.try_it.compare_views import print_links, print_pair
    from fiberdrift.views.traces.summary import summarise_links

    if retest.is_dir():
        print_links(summarise_links(results, retest, settings, budget_db), results)
    else:
        print_pair(results[0])


def _pairing(baseline: Path, retest: Path) -> PairedFolders:
    for path in (baseline, retest):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    if baseline.is_dir() != retest.is_dir():
        raise InputError(f"{baseline} and {retest}: give two files or two folders, not one of each")
    return (
        pair_folders(baseline, retest) if baseline.is_dir() else PairedFolders([Pair(str(baseline), str(retest))], [])
    )


def _detector_settings(floor_db: float | None) -> DetectorSettings:
    settings = DetectorSettings()
    # Loading the settings costs as much as dozens of comparisons, so it is skipped unless some are set.
    sources = ("FIBERDRIFT_DETECTOR", "FIBERDRIFT_CONFIG", "FIBERDRIFT_SECRETS_DIR")
    if Path("fiberdrift.toml").exists() or any(name.upper().startswith(sources) for name in os.environ):
        from fiberdrift.runtime.settings import load_settings

        settings = load_settings().detector
    try:
        return settings if floor_db is None else replace(settings, floor_db=floor_db)
    except ValueError as error:
        raise InputError(f"--floor-db: {error}") from error
