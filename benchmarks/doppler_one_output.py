"""Simulated targets, seen with I and Q and with I alone: how the labels and speeds compare.

python benchmarks/doppler_one_output.py [TARGETS]
"""

import sys

import numpy as np
from scipy.signal import butter, lfilter

import echobench
from echobench.classify.dataset import Dataset
from echobench.process.doppler import spectra
from echobench.process.doppler.one_output import as_two_outputs
from echobench.rigs.doppler.analysis import DETECTION_DB
from echobench.rigs.doppler.methods.gaits import spectra_of
from echobench.simulators.doppler.sets import RATE_HZ, SNR_DB, random_target
from echobench.simulators.doppler.settings import Scene
from echobench.simulators.doppler.world import World


def simulate(count, snr, rng):
    """Segments of 2 s, their labels and speeds. No site is one that the model was trained on."""
    segments, labels, speeds = [], [], []
    for n in range(count):
        kind = ("human", "animal")[n % 2] if snr else "empty"
        targets = (random_target(kind, rng.uniform(*SNR_DB[snr]), rng),) if snr else ()
        site, sensor = rng.integers(1000, 100_000, 2).tolist()
        world = World(Scene(site=site, sensor=sensor, targets=targets), seed=n)
        segments.append(world.signal(0, spectra.SEGMENT, RATE_HZ, 5.0))
        times = 5 + np.linspace(0, spectra.SEGMENT / RATE_HZ)
        speeds.append(abs(sum(each.closing_speed(times).mean() for each in world.walkers)))
        labels.append(kind)
    return np.array(segments), np.array(labels), np.array(speeds)


def main(count):
    model, rng = echobench.load_model("builtin:doppler"), np.random.default_rng(7)
    known = {"sample_rate_hz": RATE_HZ, "carrier_hz": spectra.X_BAND_HZ}
    for snr in *SNR_DB, None:
        iq, labels, speeds = simulate(count, snr, rng)
        centred = iq.real - iq.real.mean(axis=1, keepdims=True)
        amplified = lfilter(*butter(2, 300, fs=RATE_HZ), centred) + rng.normal(0, 5e-5, iq.shape)
        seen = {"I and Q": iq, "I alone": iq.real + 0j, "I to 300 Hz": amplified + 0j}
        for name, signals in seen.items():
            named = model.classifier.predict(Dataset.of(signals, **known)).labels
            line = spectra_of(as_two_outputs(signals, RATE_HZ)).line
            found = np.abs(line.mean_bin) * spectra.speed_per_bin(RATE_HZ, spectra.X_BAND_HZ)
            error = f", median speed error {np.median(np.abs(found - speeds)):.3f} m/s"
            tracked = (line.strength_db > DETECTION_DB) & (named != "empty")
            print(
                f"{snr or 'empty':8} {name:12} {np.mean(named == labels):6.1%} right, "
                f"{tracked.mean():6.1%} with a line{error if snr else ''}"
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
