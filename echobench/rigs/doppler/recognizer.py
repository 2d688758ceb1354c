"""What `train`, `predict`, `recognize` and live analysis need of the Doppler rig."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from echobench.acquire.damage import sound_points
from echobench.acquire.runfile.reader import Run
from echobench.classify.dataset import Dataset, read_npz
from echobench.classify.modelfile import TrainedModel
from echobench.process.doppler.spectra import resample, working_rate
from echobench.rigs.daq import wav_names
from echobench.rigs.doppler import mafat
from echobench.rigs.doppler.following import TrackFollower
from echobench.rigs.doppler.importing import read_iq_wav
from echobench.rigs.doppler.methods import BaselineMethod, DefaultMethod
from echobench.rigs.doppler.pictures import save_result
from echobench.rigs.doppler.recordings import RunReader
from echobench.rigs.doppler.segments import SEGMENT_S, SHORTEST
from echobench.rigs.doppler.showing import Settings
from echobench.rigs.recognition import DEFAULT, Mark, Recognizer, Result
from echobench.rigs.results import marked


class DopplerRecognizer(Recognizer):
    methods = {DEFAULT: DefaultMethod(), "baseline": BaselineMethod()}  # noqa: RUF012
    place: ClassVar[Mapping[str, float]] = {"start_s": 1.5}
    suffixes = (".npz", ".pkl", ".wav")

    def read(self, path: Path) -> Dataset:
        """A WAV file is one example, labelled with the name of its folder."""
        if path.suffix.lower() in (".pkl", ".csv"):
            return mafat.read_set(path)
        if path.suffix.lower() != ".wav":
            return read_npz(path)
        iq, rate = read_iq_wav(path)
        return Dataset.of(iq[None], *wav_names(path), sample_rate_hz=rate)

    def examples(
        self, run: Run, method: str, marks: Sequence[Mark], settings: Mapping[str, Any]
    ) -> Dataset:
        """Segments end to end. With marks, only those within a marked track."""
        Settings.parse(dict(settings), "the settings")
        reader, signals, middles = RunReader(run), [], []
        own_rate, carrier = reader.rate_hz, reader.plan.recording.carrier
        rate = working_rate(own_rate, carrier)
        length = round(max(SEGMENT_S, 2 * SHORTEST / rate) * own_rate)
        waiting = np.empty(0, np.complex64)
        for piece in reader.pieces(sound_points(run)):
            waiting = waiting if piece.gap_s == 0 else waiting[:0]
            start_s, waiting = piece.start_s - len(waiting) / own_rate, np.append(waiting, piece.iq)
            for n in range(whole := len(waiting) // length):
                signals.append(resample(waiting[n * length :][:length], own_rate, rate))
                middles.append(start_s + (n + 0.5) * length / own_rate)
            waiting = waiting[whole * length :]
        data = Dataset.of(np.array(signals), sample_rate_hz=rate, carrier_hz=carrier)
        times = np.array(middles)
        tracks = [
            data[(start <= times) & (times <= end)].filled(mark.label, mark.specimen)
            for mark in marks
            for start, end in [marked(mark, "start_s", "end_s")]
        ]
        return Dataset.join(tracks) if tracks else data

    def simulate(self, method: str, progress: Callable[[int, int], None]) -> Dataset:
        return self.simulate_on(None, method, progress)

    def simulate_on(
        self, cluster: str | None, method: str, progress: Callable[[int, int], None]
    ) -> Dataset:
        from echobench.rigs.doppler.simulated import training_set

        return training_set(progress, cluster)

    def follow(
        self, run: Run, method: str, model: TrainedModel | None, settings: Mapping[str, Any]
    ) -> TrackFollower:
        return TrackFollower(run, model, Settings.parse(dict(settings), "the settings").until)

    def draw(self, result: Result, png: Path) -> None:
        save_result(result, png)


RECOGNIZER = DopplerRecognizer()
