"""Pings with the facts of how they were made: from a run, an .npz file or a WAV file."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from echobench.acquire.logbook import stored_poses
from echobench.acquire.routes import Poses
from echobench.acquire.runfile.reader import Indices, Run
from echobench.classify.dataset import Dataset
from echobench.errors import InputError
from echobench.instruments.nidaq import MAX_SAMPLES
from echobench.instruments.nidaq_settings import Microphone
from echobench.io.wav import read_wav, wav_names
from echobench.process.sonar.chirp import Real, Sonar, Sweep
from echobench.rigs.daq import sample_rate_of, wired
from echobench.rigs.lookup import bench_of, plan_of
from echobench.rigs.sonar.plan import SonarPlan

NO_TARGET = "no-target"
PASS_LENGTH = 5
FEWEST_SAMPLES, MOST_SAMPLES = 32, 20 * MAX_SAMPLES
CHIRP_KEYS = ("chirp_start_hz", "chirp_stop_hz", "chirp_duration_s")
SONAR_KEYS = {
    "sound_speed_m_per_s": "speed_m_per_s",
    "delay_s": "delay_s",
    "offset_m": "offset_m",
    "chirp_amplitude_v": "amplitude_v",
}


@dataclass(frozen=True, eq=False)
class SonarScan:
    """What is known of a run besides its recordings."""

    plan: SonarPlan
    sonar: Sonar
    poses: Poses
    full_scale_v: float = math.inf
    away: int = 1
    """1 if the targets move away as x grows, -1 if the sonar moves towards them."""

    @classmethod
    def of(cls, run: Run) -> Self:
        plan, bench = plan_of(run, SonarPlan), bench_of(run)
        microphone = wired(Microphone, bench)
        sonar = plan.sonar._replace(
            rate_hz=sample_rate_of(run), delay_s=microphone.delay, offset_m=microphone.offset
        )
        away = 1 if bench.stages_carry == "scene" else -1
        return cls(plan, sonar, stored_poses(run), microphone.range, away)

    @cached_property
    def shifts_m(self) -> Real:
        """How much farther the targets are at each point than at x = 0."""
        return self.away * self.poses[:, 0]

    @property
    def target_ranges_m(self) -> Real:
        """NaN if the plan does not say."""
        start = math.nan if self.plan.target_range is None else self.plan.target_range
        return np.asarray(np.hypot(start + self.shifts_m, self.poses[:, 1]))

    def passes(self, points: Indices) -> Indices:
        """(pass, 5): every five neighbours along y that are among `points`, by rising y."""
        pings, y = self.plan.grid.pings, self.plan.grid.y
        if not y or y.count < PASS_LENGTH:
            return np.empty((0, PASS_LENGTH), np.intp)
        rows = np.arange(len(self.poses)).reshape(-1, y.count, pings).swapaxes(1, 2)
        rows = np.take_along_axis(rows, self.poses[rows, 1].argsort(axis=2), axis=2)
        fives = np.lib.stride_tricks.sliding_window_view(rows, PASS_LENGTH, axis=2)
        fives = fives.reshape(-1, PASS_LENGTH)
        return fives[np.isin(fives, points).all(axis=1)]

    def dataset(
        self, signals: Any, labels: ArrayLike = "", groups: ArrayLike = "", **extras: Any
    ) -> Dataset:
        sonar = self.sonar
        facts = dict(zip(CHIRP_KEYS, sonar.sweep, strict=True))
        facts |= {key: getattr(sonar, name) for key, name in SONAR_KEYS.items()}
        facts |= {"sample_rate_hz": sonar.rate_hz, "full_scale_v": self.full_scale_v}
        return Dataset.of(signals, labels, groups, False, **facts | extras)


@dataclass(frozen=True, eq=False)
class Passes:
    """Signals that are read when sliced, since passes share most of their pings."""

    read: Callable[[Any], Real]
    points: Indices

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, part: slice) -> list[Real]:
        return [self.read(points) for points in self.points[part]]


class Example(NamedTuple):
    pings: Real
    """(ping, sample): one ping, or a pass."""
    rate_hz: float
    """NaN if it is not given."""
    sonar: Sonar | None
    """None if the chirp is unknown."""
    full_scale: float
    range_m: Real
    """Of the labelled target at each ping, or NaN."""
    gate_m: tuple[float, float]
    """The ranges between which to look."""


def each_example(data: Dataset) -> Iterator[Example]:
    given = [key for key in CHIRP_KEYS if key in data.extras]
    if given and (missing := {*CHIRP_KEYS, "sample_rate_hz"} - data.extras.keys()):
        raise InputError(f"{given[0]} is given, so {min(missing)} is needed too")
    for row in range(len(data)):
        pings = np.atleast_2d(data.signals[row : row + 1][0])
        shaped = pings.ndim == 2 and len(pings) > 0
        if not shaped or pings.dtype.kind == "c" or not np.isfinite(pings).all():
            raise InputError(
                "sonar signals are finite real numbers, shaped (examples, samples) or, for "
                "passes, (examples, pings, samples)"
            )
        if not FEWEST_SAMPLES <= pings.shape[1] <= MOST_SAMPLES:
            raise InputError(f"a ping has {FEWEST_SAMPLES} to {MOST_SAMPLES:,} samples")
        rate, sonar = _number(data, row, "sample_rate_hz", math.nan), None
        if given:
            sweep = Sweep(*(_number(data, row, key, math.nan) for key in CHIRP_KEYS))
            if max(sweep[:2]) >= rate / 2 or not 8 <= sweep.duration_s * rate <= pings.shape[1]:
                raise InputError(f"a chirp of {sweep} does not fit these recordings")
            known = {name: key for key, name in SONAR_KEYS.items() if key in data.extras}
            sonar = Sonar(rate, sweep, **{n: _number(data, row, k, 0) for n, k in known.items()})
        ranges = data.extras["range_m"][row] if "range_m" in data.extras else math.nan
        if np.size(ranges) not in (1, len(pings)) or np.asarray(ranges).dtype.kind not in "iuf":
            raise InputError("range_m must be a number for each example or each ping")
        full_scale = _number(data, row, "full_scale_v", math.inf)
        gate = _number(data, row, "nearest_m", 0), _number(data, row, "farthest_m", math.inf)
        pings = pings.astype(np.float32, copy=False)
        yield Example(pings, rate, sonar, full_scale, np.resize(ranges, len(pings)), gate)


def _number(data: Dataset, row: int, key: str, otherwise: float) -> float:
    if key not in data.extras:
        return otherwise
    value, may_be_zero = data.extras[key][row], key in ("delay_s", "offset_m", "nearest_m")
    if value.size != 1 or value.dtype.kind not in "iuf" or np.isnan(value):
        raise InputError(f"{key} must be a number")
    if np.isinf(value) and key not in ("full_scale_v", "farthest_m"):
        raise InputError(f"{key} must be finite")
    if not (value > 0 or may_be_zero):
        raise InputError(f"{key} must be above 0")
    return float(value.item())


def wav_example(path: Path) -> Dataset:
    """The first channel, with whole numbers scaled to a full scale of 1."""
    samples, rate = read_wav(path)
    samples, full_scale = samples[:, 0] if samples.ndim > 1 else samples, math.inf
    if samples.dtype.kind in "iu":
        limits, full_scale = np.iinfo(samples.dtype), 1.0
        samples = np.interp(samples, (limits.min, limits.max), (-1, 1))
    return Dataset.of([samples], *wav_names(path), sample_rate_hz=rate, full_scale_v=full_scale)


def warn_of(flaws: Iterable[str]) -> None:
    for flaw, count in Counter(filter(None, flaws)).items():
        logging.getLogger(__name__).warning("%d %s pings are left out", count, flaw)
