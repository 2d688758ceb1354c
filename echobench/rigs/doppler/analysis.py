"""Finds the tracks in a recording as it grows, with their speed and whose they are."""

import math
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echobench.acquire.damage import sound_points
from echobench.acquire.runfile.reader import Indices, Run
from echobench.analysis.pipeline import described
from echobench.analysis.recognizer import Follower, Mark, Recognizer
from echobench.analysis.result import Detection, Result
from echobench.classify.dataset import UNKNOWN, Dataset, read_npz
from echobench.classify.estimators import Matrix
from echobench.classify.modelfile import TrainedModel
from echobench.classify.pooling import evidence, pool
from echobench.errors import InputError
from echobench.io.iq import read_recording
from echobench.io.mafat import read_set
from echobench.io.wav import wav_names
from echobench.process.doppler import spectra
from echobench.process.doppler.one_output import as_two_outputs, sole_output
from echobench.rigs.doppler.examples import (
    SEGMENT_S,
    SHORTEST,
    Grid,
    Piece,
    RunReader,
    direction_of,
)
from echobench.rigs.doppler.methods import METHODS
from echobench.rigs.doppler.methods.gaits import GaitClassifier, spectra_of
from echobench.rigs.doppler.plots import save_result, shown_bins
from echobench.rigs.doppler.settings import DopplerSettings
from echobench.spread import Progress

OVERLAP = 4
"""Segments begin this many times as often as they last."""
SHOWN_S, COLUMN_S = 60.0, 0.032
DETECTION_DB = 7.5
SWAYING_BINS, SURE = 3, 0.9
"""A slower line may be a plant in the wind, and counts only if a model is so sure of it."""
LOST_AFTER = 3
"""Segments in a row with no line, after which a track has ended."""
ONE_OUTPUT = "The radar has one output, not I and Q, so speeds have no sign."


@dataclass
class Track:
    start_s: float
    end_s: float
    signed: bool
    """Whether its direction is known, which takes I and Q."""
    segments: int = 0
    outliers: int = 0
    speed_sum: float = 0.0
    evidence_sum: Matrix | float = 0.0

    def probabilities(self) -> Matrix:
        independent = 1 + (self.segments - 1) / OVERLAP
        return pool(np.asarray(self.evidence_sum) / self.segments, independent)

    def found(self, classes: tuple[str, ...]) -> Detection:
        when = {"start_s": round(self.start_s, 3), "end_s": round(self.end_s, 3)}
        direction = {} if self.signed else {"direction": "unknown"}
        place = {**when, "speed_m/s": self.speed_sum / self.segments, **direction}
        if not classes:
            return Detection(place)
        pooled = self.probabilities()
        label = UNKNOWN if self.outliers > self.segments / 2 else classes[pooled.argmax()]
        return Detection(place, label, float(pooled.max()))


class TrackFollower(Follower):
    """No segment and no track reaches across a gap. Only one minute is kept to show."""

    def __init__(self, run: Run, model: TrainedModel | None, until_s: float | None = None) -> None:
        self._until_s = until_s or math.inf
        self.reader, classifier = RunReader(run), model.classifier if model else None
        if not isinstance(classifier, GaitClassifier | None):
            raise InputError("tracks take a model of the default method: train one on recordings")
        self._classifier, self._own_rate = classifier, self.reader.rate_hz
        self._carrier = self.reader.plan.recording.carrier
        self._shown_rate = spectra.working_rate(self._own_rate, self._carrier)
        unaided = Grid(max(round(SEGMENT_S * self._shown_rate), 2 * SHORTEST))
        grid = classifier.grid if classifier else unaided
        self._rate, samples = grid.fit_to(self._own_rate, self._carrier)
        self._length = round(samples * self._own_rate / self._rate)
        self._hop = self._length // OVERLAP
        self._hop_s = self._hop / self._own_rate
        classes = classifier.classes if classifier else ()
        self._kinds = tuple(name for name in classes if classifier and name != classifier.empty)
        self._columns = [classes.index(name) for name in self._kinds]
        self._waiting, self._waiting_s = np.empty(0, np.complex64), 0.0
        self._recent: deque[Piece] = deque()
        self._readings: deque[list[float]] = deque(maxlen=round(SHOWN_S / self._hop_s) + 1)
        self._tracks: list[Track] = []
        self._gaps: list[dict[str, Any]] = []
        self._quiet = LOST_AFTER

    def add(self, points: Indices) -> None:
        for piece in self.reader.pieces(points):
            if piece.gap_s != 0:
                self._break_off(piece)
            if piece.start_s < self._until_s or not self._recent:
                self._recent.append(piece)
                while self._end_of(self._recent[0]) < self._end_of(piece) - SHOWN_S:
                    self._recent.popleft()
            self._waiting = np.concatenate([self._waiting, piece.iq])
            if len(self._waiting) >= self._length:
                segments = sliding_window_view(self._waiting, self._length)[:: self._hop]
                self._judge(spectra.resample(segments, self._own_rate, self._rate))
                self._waiting = self._waiting[len(segments) * self._hop :]

    def result(self) -> Result:
        readings = np.array(self._readings).reshape(-1, 2 + 2 * len(self._kinds))
        each, pooled = np.hsplit(readings[:, 2:], 2) if self._kinds else (readings[:, 2:],) * 2
        arrays = {"reading_s": readings[:, 0], "speed": readings[:, 1], "each": each}
        notes = [
            f"Samples are missing at {gap['at_s']:.2f} s of the recording"
            + ("." if gap["lost_s"] is None else f", for {gap['lost_s']:.2f} s.")
            for gap in self._gaps[-10:]
        ]
        signed = any(piece.iq.imag.any() for piece in self._recent)
        if not (signed and all(track.signed for track in self._tracks)):
            notes.append(ONE_OUTPUT)
        return Result(
            [track.found(self._kinds) for track in self._tracks if track.segments > 1],
            {**arrays, "pooled": pooled, **self._spectrogram(signed)},
            {
                "classes": list(self._kinds),
                "gaps": list(self._gaps),
                "signed": signed,
                "notes": notes,
            },
        )

    def _break_off(self, piece: Piece) -> None:
        if self._recent:
            lost = None if math.isnan(piece.gap_s) else piece.gap_s
            self._gaps.append({"at_s": piece.start_s, "lost_s": lost})
            self._note(piece.start_s, [])
        self._waiting, self._waiting_s, self._quiet = self._waiting[:0], piece.start_s, LOST_AFTER

    def _judge(self, segments: spectra.Complex) -> None:
        seen = spectra_of(as_two_outputs(segments, self._rate))
        signed = [bool(segment.imag.any()) for segment in segments]
        speeds = seen.line.mean_bin * spectra.speed_per_bin(self._rate, self._carrier)
        speeds = np.where(signed, speeds, np.abs(speeds))
        present, known = seen.line.strength_db > DETECTION_DB, np.ones(len(speeds), bool)
        chances: Matrix = np.empty((len(speeds), 0))
        slow, moving = np.abs(seen.line.mean_bin) < SWAYING_BINS, np.full(len(speeds), 0.5)
        if self._classifier:
            prediction = self._classifier.classify(seen)
            chances, known = prediction.probabilities[:, self._columns], prediction.known
            moving = chances.sum(axis=1) if self._classifier.empty else moving
            chances = chances / (chances.sum(axis=1, keepdims=True) + 1e-12)
        present &= moving >= np.where(slow, SURE, 0.5)
        for n, speed in enumerate(speeds.tolist()):
            middle_s = self._waiting_s + self._length / 2 / self._own_rate
            self._waiting_s += self._hop_s
            reading = []
            if present[n]:
                if self._quiet >= LOST_AFTER:
                    self._tracks.append(Track(middle_s - self._hop_s / 2, middle_s, signed[n]))
                track = self._tracks[-1]
                track.end_s, track.segments = middle_s + self._hop_s / 2, track.segments + 1
                track.speed_sum += speed
                track.outliers += not known[n]
                track.evidence_sum = track.evidence_sum + evidence(chances[n])
                reading = [speed, *chances[n], *(track.probabilities() if self._kinds else ())]
            self._quiet = 0 if present[n] else self._quiet + 1
            self._note(middle_s, reading)

    def _note(self, time_s: float, reading: list[float]) -> None:
        if time_s <= self._until_s:
            self._readings.append([time_s, *(reading or [math.nan] * (1 + 2 * len(self._kinds)))])

    def _spectrogram(self, signed: bool) -> dict[str, Any]:
        """Each unbroken stretch is transformed by itself, and a blank column marks a gap."""
        stretches: list[list[Piece]] = []
        for piece in self._recent:
            if piece.gap_s != 0 or not stretches:
                stretches.append([])
            stretches[-1].append(piece)
        hop = round(COLUMN_S * self._shown_rate)
        column_s, end_s = hop / self._shown_rate, self._end_of(self._recent[-1])
        first_s = max(self._recent[0].start_s, end_s - SHOWN_S)
        times = np.arange(first_s, end_s, column_s)
        levels = np.full((len(times), len(spectra.BINS)), np.nan, np.float32)
        for pieces in stretches:
            iq = np.concatenate([piece.iq for piece in pieces])
            iq = spectra.resample(iq, self._own_rate, self._shown_rate)
            columns = spectra.spectrogram_db(iq, self._shown_rate, hop)
            places = round((pieces[0].start_s - first_s) / column_s) + np.arange(len(columns))
            inside = (places >= 0) & (places < len(times))
            inside[:2] &= pieces is stretches[0]
            levels[places[inside]] = columns[inside]
        speeds = spectra.BINS * spectra.speed_per_bin(self._shown_rate, self._carrier)
        levels, speeds = shown_bins(levels, speeds, signed)
        return {"spectrogram_db": levels, "column_s": times, "bin_speeds": speeds}

    def _end_of(self, piece: Piece) -> float:
        """As far as it is shown."""
        end_s = piece.start_s + len(piece.iq) / self._own_rate
        return min(end_s, max(self._until_s, piece.start_s + COLUMN_S))


def follow_runs(
    runs: Iterable[Run], model: TrainedModel | None, until_s: float | None = None
) -> Result:
    """The runs of a stream as one recording. A track goes on from one file into the next."""
    follower, used, total = None, 0, 0
    for run in runs:
        if follower:
            follower.reader.go_on_with(run)
        follower = follower or TrackFollower(run, model, until_s)
        follower.add(points := sound_points(run))
        used, total = used + len(points), total + len(run)
    if not (follower and used):
        raise InputError("nothing has been recorded yet: wait for the first quarter second")
    return described(follower.result(), run, model, used, total)


class DopplerRecognizer(Recognizer):
    methods = METHODS
    draw = staticmethod(save_result)
    place: ClassVar[Mapping[str, float]] = {"start_s": 1.5}
    suffixes = (".npz", ".pkl", ".wav")

    def read(self, path: Path) -> Dataset:
        """A WAV file is one example, labelled with the name of its folder."""
        if path.suffix.lower() in (".pkl", ".csv"):
            return read_set(path)
        if path.suffix.lower() != ".wav":
            return read_npz(path)
        iq, rate = read_recording(path)
        iq = sole_output(iq, direction_of([iq], rate, spectra.X_BAND_HZ))
        return Dataset.of(iq[None], *wav_names(path), sample_rate_hz=rate)

    def examples(
        self, run: Run, method: str, marks: Sequence[Mark], settings: Mapping[str, Any]
    ) -> Dataset:
        """Segments end to end. With marks, only those within a marked track."""
        DopplerSettings.parse(dict(settings), "the settings")
        reader, signals, middles = RunReader(run), [], []
        own_rate, carrier = reader.rate_hz, reader.plan.recording.carrier
        rate = spectra.working_rate(own_rate, carrier)
        length = round(max(SEGMENT_S, 2 * SHORTEST / rate) * own_rate)
        waiting = np.empty(0, np.complex64)
        for piece in reader.pieces(sound_points(run)):
            waiting = waiting if piece.gap_s == 0 else waiting[:0]
            start_s, waiting = piece.start_s - len(waiting) / own_rate, np.append(waiting, piece.iq)
            for n in range(whole := len(waiting) // length):
                signals.append(spectra.resample(waiting[n * length :][:length], own_rate, rate))
                middles.append(start_s + (n + 0.5) * length / own_rate)
            waiting = waiting[whole * length :]
        data = Dataset.of(np.array(signals), sample_rate_hz=rate, carrier_hz=carrier)
        times = np.array(middles)
        tracks = []
        for mark in marks:
            start, end = mark.at("start_s", "end_s")
            tracks.append(data[(start <= times) & (times <= end)].filled(mark.label, mark.specimen))
        return Dataset.join(tracks) if tracks else data

    def simulate(self, method: str, progress: Progress, cluster: str | None) -> Dataset:
        from echobench.rigs.doppler.training import varied_segments

        return varied_segments(progress, cluster)

    def follow(
        self, run: Run, method: str, model: TrainedModel | None, settings: Mapping[str, Any]
    ) -> TrackFollower:
        chosen = DopplerSettings.parse(dict(settings), "the settings")
        return TrackFollower(run, model, chosen.until)


RECOGNIZER = DopplerRecognizer()
