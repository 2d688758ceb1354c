"""Feature sets, and the probes that tie a model to the one that it was trained with.

A model is only as good as its features' order and scale. So it carries a few signals with the
features that they gave in training, and it is refused if they now give others.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from echobench.classify.dataset import read_arrays
from echobench.classify.stored import Stored
from echobench.errors import InputError

FIRST_PROBES = Path(__file__).with_name("format-1-probes.npz")
"""Models of format 1 carry no probes. These hold what the release that wrote them computed."""

Signals = tuple[NDArray[Any], ...]


@dataclass(frozen=True)
class FeatureSet:
    """Its values must never change. To change them, add a version: see `Method.earlier`."""

    name: str
    version: int
    make_signals: Callable[[np.random.Generator], Signals]
    """Small ones, with a plain peak wherever the features look for one: no near ties."""
    compute: Callable[..., NDArray[Any]]
    """From those signals to their features, through the code that a prediction runs."""
    tolerance: float = 0.005
    """Of a feature's size plus the median size. Other processors and libraries differ far less."""


@dataclass(frozen=True, eq=False)
class Probe(Stored, kind="probe"):
    name: str
    version: int
    signals: Signals
    features: NDArray[np.float32]

    @classmethod
    def of(cls, feature_set: FeatureSet) -> Self:
        signals = feature_set.make_signals(np.random.default_rng(0))
        features = np.asarray(feature_set.compute(*signals), np.float32).ravel()
        return cls(feature_set.name, feature_set.version, signals, features)

    @classmethod
    def of_format_1(cls, name: str) -> Self | None:
        arrays = read_arrays(FIRST_PROBES)
        if name not in arrays:
            return None
        signals = tuple(arrays[key] for key in sorted(arrays) if key.startswith(f"{name} "))
        return cls(name, 1, signals, arrays[name])

    def deviation(self, feature_set: FeatureSet) -> float:
        """The largest difference from the features that are computed now, in tolerances."""
        now = np.ravel(feature_set.compute(*self.signals))
        if now.shape != self.features.shape or not np.isfinite(now).all():
            return np.inf
        size = np.abs(self.features)
        allowed = feature_set.tolerance * (size + np.median(size)) + 1e-9
        return float(np.max(np.abs(now - self.features) / allowed))

    def check(self, feature_set: FeatureSet) -> None:
        if not self.deviation(feature_set) <= 1:
            raise InputError(
                f"the features {self.name} (version {self.version}) are not computed as they were "
                "in its training, so its answers would be wrong. The model is sound: undo any "
                "change to the code that computes them, or else report this as a bug"
            )
