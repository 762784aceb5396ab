"""Comparing re-tests with baselines of the same glass, with what the store knows beyond each pair."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta

from msgspec.structs import replace

from baseline_store.campaigns.rows import mark_results_changed
from baseline_store.plant.repairs import repairs_of_paths
from baseline_store.traces.baselines import baselines_by_id, current_baselines, save_fits, stored_fits
from baseline_store.traces.files import load_files
from baseline_store.traces.references import replacements_since
from baseline_store.traces.retests import retests_of_paths, save_comparisons
from detector.model.findings import Comparison, EndReading, Verdict
from detector.model.links import Direction, Link
from detector.model.remarks import Unusable
from detector.model.setups import Setup
from detector.model.stored import Baseline, ComparedRetest, StoredRetest, StoredTrace
from detector.model.trace import Trace, has_any_excerpt, is_same_acquisition
from detector.otdr import (
    SameCords,
    TraceFit,
    TracePair,
    TraceSetup,
    compare_all,
    cords_are_in_doubt,
    fit_trace,
    may_change_verdict,
    unpack_fit,
)
from fiberdrift.runtime.batch import Batch
from ingest.formats.sor.reader import read_sor

_ONE_VISIT = timedelta(hours=24)
_LONE = SameCords()


def baseline_setup(link: Link, direction: Direction, launch_m: float | None) -> TraceSetup:
    places_m = [each.distance_m for each in link.landmarks] if link.length_m else []
    if direction != Direction.AB:
        places_m = [(link.length_m or 0.0) - place_m for place_m in places_m]
    return TraceSetup(launch_m=launch_m, length_m=link.length_m, connectors_m=tuple(places_m))


class SameGlass:
    """Compares re-tests with baselines' fits. `traces` caches the files by digest; a stored fit needs no file."""

    def __init__(self, batch: Batch, links: Mapping[int, Link], traces: dict[str, Trace]) -> None:
        self._batch, self.links, self.traces = batch, links, traces
        self._fits: dict[int, TraceFit | Unusable] = {}

    def read(self, stored: Iterable[StoredTrace]) -> None:
        unread = {each.sha256 for each in stored} - self.traces.keys()
        self.traces |= {digest: read_sor(data) for digest, data in load_files(self._batch.connection, unread).items()}

    def edited_copies(self, pairs: Sequence[tuple[StoredRetest, Baseline]]) -> set[StoredRetest]:
        """The re-tests that are their baseline, cropped or shifted."""
        self._load(pairs)
        suspects = [(retest, baseline) for retest, baseline in pairs if self._may_copy(retest, baseline)]
        self.read(baseline for _, baseline in suspects)
        return {
            retest
            for retest, baseline in suspects
            if is_same_acquisition(self.traces[retest.sha256], self.traces[baseline.sha256])
        }

    def _may_copy(self, retest: StoredRetest, baseline: Baseline) -> bool:
        fit = self._fits[baseline.id]
        wanted = fit.excerpts if isinstance(fit, TraceFit) else None
        return wanted is None or has_any_excerpt(self.traces[retest.sha256], wanted)

    def compare(self, pairs: Sequence[tuple[StoredRetest, Baseline]]) -> dict[int, Comparison]:
        """Compares each pair without the evidence of other strands, and returns the results by the re-test's id."""
        compared = self._compared([(retest, baseline, _LONE) for retest, baseline in pairs])
        return {retest.id: result for (retest, _), result in zip(pairs, compared, strict=True)}

    def compare_with_siblings(self, saved: Iterable[tuple[StoredRetest, Comparison]]) -> dict[int, Comparison]:
        """Compares again, and saves, the re-tests whose verdict the other traces of the same visit may change.

        The strands of one visit arrive one by one, so the first are judged again once the later ones are there.
        """
        connection, settings = self._batch.connection, self._batch.settings.detector
        doubtful = [retest for retest, result in saved if cords_are_in_doubt(result, settings)]
        by_path: defaultdict[int, list[ComparedRetest]] = defaultdict(list)
        for each in retests_of_paths(connection, {retest.path_id for retest in doubtful}) if doubtful else ():
            if each.result and any(each.result.end_readings) and not each.offer and each.link_id in self.links:
                by_path[each.path_id].append(each)
        due = {}
        for path_id, at in {(retest.path_id, retest.at) for retest in doubtful}:
            for each in by_path[path_id]:
                if each.result and each.id not in due and abs(each.at - at) < _ONE_VISIT:
                    due[each.id] = each, _same_cords(each, by_path[path_id]), each.result
        asked = [(each, cords) for each, cords, result in due.values() if may_change_verdict(result, cords, settings)]
        baselines = baselines_by_id(connection, (each.baseline_id for each, _ in asked if each.baseline_id))
        pairs = [
            (each, baselines[each.baseline_id], cords)
            for each, cords in asked
            if each.baseline_id and not each.has_samples_of(baselines[each.baseline_id])
        ]
        results = [
            (each, baseline, result, None)
            for (each, baseline, _), result in zip(pairs, self._compared(pairs), strict=True)
            if result != each.result
        ]
        save_comparisons(connection, results, self._batch.now)
        for link_id in {each.link_id for each, *_ in results}:
            mark_results_changed(connection, link_id)
        return {each.id: result for each, _, result, _ in results}

    def _compared(self, pairs: Sequence[tuple[StoredRetest, Baseline, SameCords]]) -> list[Comparison]:
        """Compares the pairs. A re-test that differs is tried against the other end's baseline too."""
        settings = self._batch.settings.detector
        self._load([(retest, baseline) for retest, baseline, _ in pairs])
        retests = [self._against(*pair) for pair in pairs]
        results = compare_all(retests, settings)
        differing = {at: pairs[at][1] for at, result in enumerate(results) if _differs(result)}
        opposites = self._opposites(differing) if differing else {}
        self._load([(pairs[at][0], opposite) for at, opposite in opposites.items()])
        for at, opposite in opposites.items():
            if isinstance(fit := self._fits[opposite.id], TraceFit):
                (results[at],) = compare_all([retests[at]._replace(opposite=fit)], settings)
        return results

    def _against(self, retest: StoredRetest, baseline: Baseline, same_cords: SameCords) -> TracePair:
        setup = retest.setup or Setup()
        return TracePair(
            self._fits[baseline.id],
            self.traces[retest.sha256],
            TraceSetup(launch_m=retest.launch_m, receive_m=setup.receive_m, is_mated_anew=setup.is_mated_anew),
            budget_db=self.links[retest.link_id].budget_db,
            same_cords=same_cords,
        )

    def _load(self, pairs: Sequence[tuple[StoredRetest, Baseline]]) -> None:
        """Reads the re-tests' files and their baselines' fits. A fit that is missing or out of date is made again."""
        connection, unfitted, made = self._batch.connection, [], {}
        wanted = {baseline.id: (retest, baseline) for retest, baseline in pairs if baseline.id not in self._fits}
        for baseline_id, packed in stored_fits(connection, wanted).items():
            retest, baseline = wanted[baseline_id]
            setup = baseline_setup(self.links[retest.link_id], baseline.direction, baseline.launch_m)
            if packed and (stored := unpack_fit(packed, setup)):
                self._fits[baseline_id] = stored
            else:
                unfitted.append((baseline, setup))
        self.read([*(retest for retest, _ in pairs), *(baseline for baseline, _ in unfitted)])
        for baseline, setup in unfitted:
            fit = self._fits[baseline.id] = fit_trace(self.traces[baseline.sha256], setup)
            if isinstance(fit, TraceFit):
                made[baseline.id] = fit.pack()
        save_fits(connection, made)

    def _opposites(self, baselines: Mapping[int, Baseline]) -> dict[int, Baseline]:
        """Each strand's baseline from its other end, if that is of the same glass and the same age."""
        connection, path_ids = self._batch.connection, {each.path_id for each in baselines.values()}
        current, repairs = current_baselines(connection, path_ids), repairs_of_paths(connection, path_ids)
        opposites = {}
        for key, baseline in baselines.items():
            direction = Direction.BA if baseline.direction == Direction.AB else Direction.AB
            found = current.get((baseline.path_id, replace(baseline.strand, direction=direction)))
            if found and found.revision == baseline.revision and not replacements_since(found, repairs[found.path_id]):
                opposites[key] = found
        return opposites


def _differs(result: Comparison) -> bool:
    return result.verdict is not Verdict.OK or result.from_other_end or bool(result.improvements)


def _same_cords(retest: ComparedRetest, of_its_path: Sequence[ComparedRetest]) -> SameCords:
    """The end readings of the visit's other strands, and of this one's earlier clean traces."""
    # `of_its_path` is in order of time, so each strand's last trace of the visit counts.
    alike = [each for each in of_its_path if each.wavelength_nm == retest.wavelength_nm]
    visit = {each.strand: each for each in alike if abs(each.at - retest.at) < _ONE_VISIT}
    visit.pop(retest.strand, None)
    siblings = [each for each in visit.values() if each.direction == retest.direction]
    opposite = [each for each in visit.values() if each.direction != retest.direction]
    earlier = [
        each
        for each in alike
        if each.baseline_id == retest.baseline_id and retest.at - each.at >= _ONE_VISIT
        if each.result and each.result.verdict is Verdict.OK and not each.result.improvements
    ]
    # A fixed test head's cords stay in place, so what all strands have lost since it first read them is the link's.
    if retest.setup and not retest.setup.is_mated_anew and any(each.setup == retest.setup for each in earlier):
        siblings, opposite = [], []
    return SameCords(_readings(siblings), _readings(opposite), _readings(earlier))


def _readings(retests: Sequence[ComparedRetest]) -> tuple[list[EndReading], list[EndReading]]:
    near, far = ([r for each in retests if each.result and (r := each.result.end_readings[end])] for end in (0, 1))
    return near, far
