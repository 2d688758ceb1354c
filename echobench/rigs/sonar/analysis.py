"""The targets in a run, as it grows: echoes are linked from ping to ping and named together."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from echobench.acquire.damage import sound_points
from echobench.acquire.runfile.reader import Indices, Rows, Run
from echobench.analysis.recognizer import Follower, Mark, Recognizer, method_of
from echobench.analysis.result import DEFAULT, Detection, Result
from echobench.classify.classifiers import Method
from echobench.classify.dataset import Dataset
from echobench.classify.modelfile import TrainedModel
from echobench.classify.prediction import Prediction
from echobench.errors import InputError
from echobench.process.sonar.chirp import DEPTH_M, Real
from echobench.process.sonar.echoes import CERTAIN, Echoes, link
from echobench.process.sonar.health import CLIPPED, SILENT
from echobench.process.sonar.matched import correlate
from echobench.process.sonar.spectra import echo_spectrum, spectrogram
from echobench.rigs.sonar.examples import NO_TARGET, Passes, SonarScan, wav_example
from echobench.rigs.sonar.methods import METHODS
from echobench.rigs.sonar.methods.default import EchoClassifier, listen, pool_track
from echobench.rigs.sonar.methods.paper import paper_examples
from echobench.rigs.sonar.plan import RECORDINGS
from echobench.rigs.sonar.plots import save_result
from echobench.rigs.sonar.settings import SonarSettings
from echobench.spread import Progress

SEEN = 1 / 3
"""A target has an echo in at least this share of the pings."""
MOST_COLUMNS, MOST_SHOWN = 181, 50_000
ADVICE = {
    CLIPPED: "lower the microphone's gain or the chirp's amplitude, or widen the input's range",
    SILENT: "nothing rises above the noise, not even the speaker. Check both and their amplifiers",
}


class SonarFollower(Follower):
    def __init__(self, run: Run, model: TrainedModel | None, settings: Mapping[str, Any]) -> None:
        self._run, self._scan = run, SonarScan.of(run)
        self._settings = SonarSettings.parse(dict(settings), "the settings")
        self._echo_classifier, self._notes = None, list[str]()
        if model:
            if not isinstance(model.classifier, EchoClassifier):
                raise InputError("the model is of another sonar, whose chirp is unknown")
            try:
                self._echo_classifier = model.classifier.for_chirp(self._scan.sonar.sweep)
            except InputError as error:
                # The built-in model comes unasked, and must not stand in the way of ranging.
                if not model.name.startswith("builtin:"):
                    raise
                self._notes.append(f"The echoes are not named: {error}.")
        self._echoes: dict[int, Echoes] = {}
        self._predictions: dict[int, Prediction] = {}
        self._flaws: dict[int, str] = {}
        self._passes: dict[int, list[Detection]] = {}
        self._pass_length = self._settings.pings or len(run)
        self._latest = 0

    def add(self, points: Indices) -> None:
        scan = self._scan
        for point in points.tolist():
            echoes, flaw = listen(self._recording(point), scan.sonar, scan.full_scale_v)
            self._passes.pop(point // self._pass_length, None)
            self._latest = point
            if flaw:
                self._flaws[point] = flaw
                continue
            echoes = echoes.within(*self._settings.range)
            if self._echo_classifier:
                self._predictions[point] = self._echo_classifier.classify(echoes.features)
            # With no model to tell noise from a target, only what is beyond doubt is shown.
            kept = echoes.clearance > (0 if self._echo_classifier else CERTAIN)
            self._echoes[point] = echoes._replace(
                range_m=echoes.range_m[kept], level_db=echoes.level_db[kept], features=np.empty(0)
            )

    def result(self) -> Result:
        objects, counts = self._objects(), Counter(self._flaws.values())
        notes = self._notes + [
            f"{count} {flaw} ping{'s are' if count > 1 else ' is'} not classified: {ADVICE[flaw]}."
            for flaw, count in counts.items()
        ]
        summary = {"clipped_pings": counts[CLIPPED], "silent_pings": counts[SILENT], "notes": notes}
        return Result(objects, self._latest_ping(objects) | self._fingerprints(objects), summary)

    def _objects(self) -> list[Detection]:
        points = np.array(sorted(self._echoes), int)
        numbers, starts = np.unique(points // self._pass_length, return_index=True)
        for number, members in zip(numbers.tolist(), np.split(points, starts[1:]), strict=False):
            if number not in self._passes:
                targets = self._targets(members, number * self._pass_length)
                self._passes[number] = sorted(targets, key=lambda found: found["range_m"])
        return [found for number in numbers.tolist() for found in self._passes[number]]

    def _targets(self, points: Indices, first: int) -> Iterator[Detection]:
        """A range is that of a target's strongest echo, with x as it is at the point `first`."""
        pings = [self._echoes[point] for point in points.tolist()]
        shifts = self._scan.shifts_m
        shifts = shifts[points] - shifts[first]
        ranges = np.concatenate([e.range_m - by for e, by in zip(pings, shifts, strict=True)])
        levels = np.concatenate([each.level_db for each in pings])
        each = None
        if self._echo_classifier:
            each = Prediction.join([self._predictions[point] for point in points.tolist()])
        for track in link(pings, shifts, least=SEEN * len(pings)):
            range_m, level_db = float(ranges[track[0]]), float(levels[track[0]])
            place = {"range_m": range_m, "level_db": level_db, "point": first, "pings": len(track)}
            found = Detection(place)
            if each:
                found = Detection.predicted(place, pool_track(each, track, len(pings)))
            if found.best_label != NO_TARGET:
                yield found

    def _latest_ping(self, objects: list[Detection]) -> dict[str, Any]:
        sonar, point, shifts = self._scan.sonar, self._latest, self._scan.shifts_m
        recording = self._recording(point)
        correlation, duration = correlate(recording, sonar), len(recording) / sonar.rate_hz
        window = max(sonar.sweep.duration_s / 8, duration / 1000)
        picture = spectrogram(recording, sonar.rate_hz, window, max(window / 4, duration / 1000))
        shown = picture.frequencies_hz <= 1.25 * sonar.sweep.band_hz[1]
        after = correlation.times_s > sonar.time_at(0.0)
        current = np.array([f["point"] <= point < f["point"] + self._pass_length for f in objects])
        ranges = np.array([f["range_m"] + shifts[point] - shifts[f["point"]] for f in objects])
        return {
            "times_s": _thinned(np.arange(len(recording)) / sonar.rate_hz),
            "recording_v": _thinned(recording),
            "ranges_m": _thinned(sonar.range_at(correlation.times_s[after])),
            "correlation_db": 20 * np.log10(_thinned(np.abs(correlation.values[after])) + 1e-9),
            "spectrogram_db": picture.level_db[:, shown],
            "spectrogram_times_s": picture.times_s,
            "spectrogram_frequencies_hz": picture.frequencies_hz[shown],
            "object_ranges_m": np.where(current, ranges, np.nan),
        }

    def _fingerprints(self, objects: list[Detection]) -> dict[str, Any]:
        """Of the first few objects: (object, column, frequency), against rotation if it varies."""
        scan, objects = self._scan, objects[:8]
        if not objects:
            return {}
        x, y, _, turns = scan.poses.T
        if turning := bool(np.ptp(turns)):
            by_merit = np.lexsort((np.abs(y), scan.shifts_m))
            axis, firsts = np.unique(np.degrees(turns[by_merit]), return_index=True)
            points = by_merit[firsts]
        else:
            axis = points = np.arange(len(x))
        every = slice(None, None, 1 + (len(points) - 1) // MOST_COLUMNS)
        axis, points, columns = axis[every], points[every], {}
        for column, point in enumerate(points.tolist()):
            if point in self._echoes:
                correlation = correlate(self._recording(point), scan.sonar)
                shifts = scan.shifts_m[point] - scan.shifts_m[[f["point"] for f in objects]]
                ranges = shifts + [found["range_m"] for found in objects]
                columns[column] = [echo_spectrum(correlation, scan.sonar, r) for r in ranges]
        if not columns:
            return {}
        frequencies = next(iter(columns.values()))[0][0]
        levels = np.full((len(objects), len(axis), len(frequencies)), np.nan, np.float32)
        for column, spectra in columns.items():
            levels[:, column] = [level for _, level in spectra]
        name = "fingerprint_angles_deg" if turning else "fingerprint_points"
        return {"fingerprints_db": levels, name: axis, "fingerprint_frequencies_hz": frequencies}

    def _recording(self, point: int) -> Real:
        return np.asarray(self._run.read(RECORDINGS, slice(point, point + 1))[0])


class PaperFollower(SonarFollower):
    """One object for each five neighbours along y, at the range that the plan gives."""

    def __init__(
        self, run: Run, method: Method, model: TrainedModel, settings: Mapping[str, Any]
    ) -> None:
        super().__init__(run, None, settings)
        self._method, self._classifier = method, model.classifier
        self._judged: dict[tuple[int, ...], Detection] = {}

    def _objects(self) -> list[Detection]:
        scan = self._scan
        passes, ranges = scan.passes(np.array(list(self._echoes), int)), scan.target_ranges_m
        fresh = passes[[tuple(five) not in self._judged for five in passes.tolist()]]
        if len(fresh):
            signals = Passes(lambda points: self._run.read(RECORDINGS, points), fresh)
            examples = self._method.prepare(scan.dataset(signals, range_m=ranges[fresh]))
            said = self._classifier.predict(examples)
            for five, label, sure in zip(fresh.tolist(), said.labels, said.confidence, strict=True):
                first = min(five)
                place = {"range_m": float(ranges[first]), "point": first, "pings": len(five)}
                self._judged[tuple(five)] = Detection(place, str(label), float(sure))
        return sorted(self._judged.values(), key=lambda found: found["point"])


def _thinned(values: Real) -> Real:
    """The largest of each few, so that a long ping stays light and loses no peak."""
    few = 1 + len(values) // MOST_SHOWN
    groups = values[: len(values) // few * few].reshape(-1, few)
    return np.asarray(groups[np.arange(len(groups)), np.abs(groups).argmax(axis=1)])


class SonarRecognizer(Recognizer):
    methods = METHODS
    draw = staticmethod(save_result)
    place: ClassVar[Mapping[str, float]] = {"point": 0, "range_m": DEPTH_M / 2}
    suffixes = (".npz", ".wav")

    def examples(
        self, run: Run, method: str, marks: Sequence[Mark], settings: Mapping[str, Any]
    ) -> Dataset:
        """One to a ping; or, if objects are marked, one to each of them in each of its pings."""
        scan, points = SonarScan.of(run), sound_points(run)
        chosen = SonarSettings.parse(dict(settings), "the settings")
        if method != DEFAULT:
            return paper_examples(scan, partial(run.read, RECORDINGS), points)
        if not marks:
            gate = dict(zip(("nearest_m", "farthest_m"), chosen.range, strict=True))
            signals = Rows(run, RECORDINGS, points)
            return scan.dataset(signals, range_m=scan.target_ranges_m[points], **gate)
        places = np.array([mark.at("point", "range_m") for mark in marks])
        firsts = places[:, 0].astype(int)
        since = points - firsts[:, None]
        which, where = np.nonzero((since >= 0) & (since < (chosen.pings or len(run))))
        ranges = places[which, 1] + (scan.shifts_m[points[where]] - scan.shifts_m[firsts[which]])
        labels, specimens = np.array([(mark.label, mark.specimen) for mark in marks])[which].T
        gate = {"nearest_m": ranges - DEPTH_M, "farthest_m": ranges + DEPTH_M}
        return scan.dataset(Rows(run, RECORDINGS, points[where]), labels, specimens, **gate)

    def read(self, path: Path) -> Dataset:
        return wav_example(path) if path.suffix.lower() == ".wav" else super().read(path)

    def simulate(self, method: str, progress: Progress, cluster: str | None) -> Dataset:
        from echobench.rigs.sonar.training import SCENES, varied_pings

        if cluster:
            raise InputError("this rig makes its training set on this computer: give no cluster")
        if method != DEFAULT:
            raise InputError("the paper's method learns from a campaign: see `sonar-table`")
        return varied_pings(SCENES, 1, progress)

    def follow(
        self, run: Run, method: str, model: TrainedModel | None, settings: Mapping[str, Any]
    ) -> Follower:
        if model and method != DEFAULT:
            return PaperFollower(run, method_of(model), model, settings)
        return SonarFollower(run, model, settings)


RECOGNIZER = SonarRecognizer()
