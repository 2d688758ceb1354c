"""A calibration: a file of its own, applied when a run is read and never to the run."""

import hashlib
import json
import math
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

from echobench.errors import InputError
from echobench.files import replacing, require_new
from echobench.io.arrays import open_arrays, reading
from echobench.io.scans.source import describe_sweep
from echobench.parsing import load_json
from echobench.process.calibration import ErrorTerms
from echobench.process.numerics import Floats, Integers
from echobench.units import FREQUENCY

FORMAT_VERSION = 1
_TERMS = [field.name for field in fields(ErrorTerms)]


@dataclass(frozen=True, eq=False)
class Calibration:
    """A SAR rig's error terms at each frequency. `Calibration.load` reads its file."""

    frequencies_hz: Floats
    terms: ErrorTerms
    steps: tuple[dict[str, Any], ...]
    """How it was made, first step first."""
    conjugate: bool = False
    """Whether the instrument's phase grows with delay, which is then put right."""
    name: str = ""

    @classmethod
    def load(cls, source: "Self | str | Path") -> Self:
        if not isinstance(source, str | Path):
            return source
        path = Path(source)
        with open_arrays(path) as arrays, reading(path):
            attributes: dict[str, Any] = {}
            if h5py.is_hdf5(path):
                with h5py.File(path, "r", locking=False) as file:
                    attributes = dict(file.attrs)
            if "calibration_format_version" not in attributes:
                raise InputError("it is not a calibration: make one with `echobench calibrate-sar`")
            if attributes["calibration_format_version"] > FORMAT_VERSION:
                raise InputError("it has a newer format: upgrade echobench to open it")
            frequencies, *terms = (arrays[name].whole() for name in ("frequencies_hz", *_TERMS))
            steps = tuple(load_json(attributes["steps"], "its record of steps"))
            conjugate = bool(attributes["conjugate"])
            found = cls(frequencies, ErrorTerms(*terms), steps, conjugate, path.name)
            if found.digest != attributes["sha256"]:
                raise InputError("it is damaged")
        return found

    @property
    def digest(self) -> str:
        values = self.frequencies_hz, *vars(self.terms).values()
        return hashlib.sha256(b"".join(each.tobytes() for each in values)).hexdigest()

    @property
    def has_reflector(self) -> bool:
        return any(step["kind"] != "one-port" for step in self.steps)

    @property
    def phase_rad(self) -> Floats:
        """What is taken off each frequency, besides the last reflector's delay."""
        tracking = self.terms.tracking.conj() if self.conjugate else self.terms.tracking
        turns = self.frequencies_hz * self.steps[-1].get("delay_s", 0)
        return np.asarray(np.unwrap(np.angle(tracking * np.exp(2j * np.pi * turns))))

    def save(self, path: str | Path) -> None:
        require_new(path := Path(path))
        with replacing(path) as draft, h5py.File(draft, "w") as file:
            axis = file.create_dataset("frequencies_hz", data=self.frequencies_hz)
            axis.attrs["units"] = "Hz"
            axis.make_scale("frequencies_hz")
            for name, values in vars(self.terms).items():
                file.create_dataset(name, data=values).dims[0].attach_scale(axis)
            file.attrs.update(
                calibration_format_version=FORMAT_VERSION,
                created=datetime.now(UTC).isoformat(timespec="seconds"),
                steps=json.dumps(self.steps),
                conjugate=int(self.conjugate),
                sha256=self.digest,
            )

    def terms_at(self, frequencies_hz: Floats) -> ErrorTerms:
        """Error terms turn too fast with frequency to be interpolated."""
        chosen = matching(frequencies_hz, self.frequencies_hz, self.name or "the calibration")
        return ErrorTerms(*(term[chosen] for term in vars(self.terms).values()))

    def describe(self) -> dict[str, Any]:
        return {"file": self.name, "sha256": self.digest, "steps": list(self.steps)}

    def summary(self) -> list[str]:
        """A line for each step, for people."""
        lines = [describe_sweep(self.frequencies_hz)]
        for step in self.steps:
            if "standards" in step:
                lines.append(f"One-port error terms from {', '.join(step['standards'])}")
                continue
            axes = [axis for axis in "xyz" if f"{axis}_m" in step]
            place = ", ".join(f"{axis} = {step[f'{axis}_m'] * 1e3:.1f} mm" for axis in axes)
            lines.append(
                f"A {step['kind']} at {place}: a delay of {step['delay_s'] * 1e9:.4f} ns "
                f"({step['delay_m'] * 1e3:.2f} mm of range), and a phase that strays from it by "
                f"{math.degrees(step['phase_spread_rad']):.1f} deg RMS"
            )
        return lines


def matching(wanted: Floats, held: Floats, holder: str) -> Integers:
    """Where each of the `wanted` frequencies is among those `held`."""
    order = np.argsort(held)
    chosen = order[np.searchsorted(held[order], wanted * (1 - 1e-7)).clip(max=len(held) - 1)]
    if len(lacking := wanted[np.abs(held[chosen] - wanted) > 1e-7 * wanted]):
        nearest = held[np.abs(held - lacking[0]).argmin()]
        raise InputError(
            f"{holder} has {describe_sweep(held)}, and {describe_sweep(wanted)} are needed: "
            f"its nearest to {FREQUENCY.format(lacking[0], 9)} is {FREQUENCY.format(nearest, 9)}"
        )
    return np.asarray(chosen)
