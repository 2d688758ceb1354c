"""Simulated sets in the manner of the MAFAT radar challenge, with its biases.

As in the challenge, people are few, mostly seen at a high SNR and mostly at two of four sites,
and the test set comes from other sites, with one segment from each track.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.simulators.doppler.settings import Scene, Target
from echobench.simulators.doppler.world import World

RATE_HZ, FRAME, FRAMES = 2000.0, 128, 32
SNR_DB = {"HighSNR": (4.0, 20.0), "LowSNR": (-9.0, 1.0)}
DAYS = 6
IDS_TO_A_SET = 1_000_000
Columns = dict[str, NDArray[Any]]
"""The arrays of a set's pickle and the columns of its CSV, by name."""


@dataclass(frozen=True)
class Quota:
    target_type: str
    snr_type: str
    segments: int
    tracks: int
    sites: Sequence[int]
    """Each track is at one of these, so a site that is named twice gets twice the tracks."""


NEW_SITES = tuple(range(8, 16))
TRAINING = (
    Quota("animal", "LowSNR", 4091, 1010, (1, 2, 2, 3, 3, 3, 4)),
    Quota("animal", "HighSNR", 1666, 340, (1, 2, 2, 3, 3, 3, 4)),
    Quota("human", "HighSNR", 799, 130, (1, 4)),
    Quota("human", "LowSNR", 100, 30, (1, 4)),
)
EXPERIMENT = (
    Quota("human", "HighSNR", 1200, 200, (5, 6, 7)),
    Quota("human", "LowSNR", 300, 50, (5, 6, 7)),
)
BACKGROUND = (Quota("empty", "LowSNR", 1000, 250, tuple(range(1, 8))),)
KINDS = "animal", "human"
TEST = tuple(Quota(kind, snr, 400, 400, NEW_SITES) for kind in KINDS for snr in SNR_DB)


def challenge_sets(seed: int = 0, scale: float = 1.0) -> dict[str, Columns]:
    """The five sets, by name. At a scale of 1 the training set is as large as the challenge's."""
    named = {"training": TRAINING, "experiment": EXPERIMENT, "background": BACKGROUND, "test": TEST}
    sets = {
        name: simulate_set(quotas, [seed, number], scale, (10 * seed + number) * IDS_TO_A_SET)
        for number, (name, quotas) in enumerate(named.items())
    }
    clear = _join([_rows(sets[name], "HighSNR") for name in ("training", "experiment")])
    return sets | {"synthetic": _drowned(clear, np.random.default_rng([seed, len(sets)]))}


def simulate_set(
    quotas: Sequence[Quota], seed: Sequence[int], scale: float = 1.0, first_id: int = 0
) -> Columns:
    rng = np.random.default_rng(seed)
    wanted = [(quota, count) for quota in quotas for count in _track_lengths(quota, scale, rng)]
    shuffled = [wanted[index] for index in rng.permutation(len(wanted))]
    tracks = [_track(quota, count, first_id + n, rng) for n, (quota, count) in enumerate(shuffled)]
    columns = _join(tracks)
    return {"segment_id": first_id + np.arange(len(columns["track_id"])), **columns}


def _track_lengths(quota: Quota, scale: float, rng: np.random.Generator) -> Iterator[int]:
    tracks, segments = (max(1, round(count * scale)) for count in (quota.tracks, quota.segments))
    yield from (1 + rng.multinomial(segments - tracks, rng.dirichlet(np.ones(tracks)))).tolist()


def random_target(kind: str, snr_db: float, rng: np.random.Generator) -> Target:
    """People and animals go at the same speeds, so that speed alone tells nothing."""
    return Target.build(
        kind=kind,
        speed=rng.uniform(0.7, 1.9) if rng.random() < 0.7 else rng.uniform(1.9, 4.5),
        heading=rng.uniform(-1.1, 1.1) + np.pi * int(rng.integers(2)),
        snr=snr_db,
        specimen=int(rng.integers(2**62)),
    )


def _track(quota: Quota, segments: int, track_id: int, rng: np.random.Generator) -> Columns:
    site = int(rng.choice(quota.sites))
    sensor, day = 2 * site - int(rng.integers(2)), DAYS * (site - 1) + int(rng.integers(DAYS))
    snr_db, empty = rng.uniform(*SNR_DB[quota.snr_type]), quota.target_type == "empty"
    targets = () if empty else (random_target(quota.target_type, snr_db, rng),)
    world = World(Scene(site=site, sensor=sensor, targets=targets), seed=day)
    start_s, frames = rng.uniform(1, 3600), segments * FRAMES
    iq = world.signal(0, frames * FRAME, RATE_HZ, start_s).reshape(segments, FRAMES, FRAME)
    times = start_s + (np.arange(frames) + 0.5) * FRAME / RATE_HZ
    speed = sum(walker.closing_speed(times) for walker in world.walkers)
    # The radar's own tracker marks the body's line, and is now and then a bin off.
    burst = 2 * speed / world.wavelength * FRAME / RATE_HZ + rng.normal(0, 0.5, frames)
    facts = {
        "track_id": track_id,
        "geolocation_type": "ABCD"[site % 4],
        "geolocation_id": site,
        "sensor_id": sensor,
        "snr_type": quota.snr_type,
        "date_index": day,
        "target_type": quota.target_type,
        "simulated": True,
    }
    return {
        "iq_sweep_burst": _standardized(iq.transpose(0, 2, 1)),
        "doppler_burst": (np.rint(burst) % FRAME).astype(np.uint8).reshape(segments, FRAMES),
        **{name: np.full(segments, fact) for name, fact in facts.items()},
    }


def _standardized(iq: NDArray[np.complex64]) -> NDArray[np.complex64]:
    iq = iq - iq.mean(axis=(1, 2), keepdims=True)
    return np.ascontiguousarray(iq / iq.std(axis=(1, 2), keepdims=True))


def _drowned(clear: Columns, rng: np.random.Generator) -> Columns:
    """The same tracks under added noise."""
    iq = clear["iq_sweep_burst"]
    noise = rng.standard_normal((*iq.shape, 2), np.float32).view(np.complex64)[..., 0]
    noise *= rng.uniform(0.4, 1.2, (len(iq), 1, 1))
    return clear | {
        "iq_sweep_burst": _standardized(iq + noise),
        "segment_id": clear["segment_id"] + 5 * IDS_TO_A_SET,
        "snr_type": np.full(len(iq), "SynthSNR"),
    }


def _rows(columns: Columns, snr_type: str) -> Columns:
    return {name: values[columns["snr_type"] == snr_type] for name, values in columns.items()}


def _join(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
