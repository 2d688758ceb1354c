"""A calibration: a file of its own, applied when a run is read and never to the run."""

import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field, fields, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from echobench.acquire.parameters import parameters_of
from echobench.acquire.plan import Constant
from echobench.acquire.runfile.reader import Run
from echobench.errors import InputError
from echobench.files import replacing, require_new
from echobench.instruments.vna import is_reflection
from echobench.io.arrays import open_arrays, reading
from echobench.io.scans.source import describe_sweep
from echobench.model import Model
from echobench.parsing import load_json
from echobench.process.calibration import ErrorTerms
from echobench.process.numerics import Floats, Integers
from echobench.units import FREQUENCY

Steps = Sequence[dict[str, Any]]

FORMAT_VERSION = 2
"""A calibration that names no parameter is still written as version 1."""
UNNAMED = "S11"
"""Among several reflections, the one that such a calibration corrects."""
REFLECTORS = "plate", "point"
AT_THE_CABLES = "standards"
"""The kind of step that measures standards on the bench, in the antennas' place."""
_TERMS = [each.name for each in fields(ErrorTerms)]
_TERMS_IN_RUN, _RECORD_IN_RUN = "calibration_terms", "calibration_record"


class _Record(Model):
    """What a run keeps beside the terms."""

    name: str
    parameters: list[str] = Field(min_length=1)
    conjugate: bool
    steps: list[dict[str, Any]]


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
    parameter: str = ""
    """The S-parameter that `terms` correct, if that is known."""
    further: Mapping[str, ErrorTerms] = field(default_factory=dict)
    """The terms of other S-parameters."""

    @classmethod
    def of_parameters(
        cls, frequencies_hz: Floats, terms: Mapping[str, ErrorTerms], steps: Steps
    ) -> Self:
        (parameter, first), *further = terms.items()
        return cls(frequencies_hz, first, tuple(steps), parameter=parameter, further=dict(further))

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
            parameters = str(attributes.get("parameters", "")).split() or [""]
            terms = {
                parameter: ErrorTerms(*(arrays[term + suffix].whole() for term in _TERMS))
                for parameter, suffix in _suffixes(parameters).items()
            }
            steps = load_json(attributes["steps"], "its record of steps")
            found = cls.of_parameters(arrays["frequencies_hz"].whole(), terms, steps)
            if found.digest != attributes["sha256"]:
                raise InputError("it is damaged")
        return replace(found, conjugate=bool(attributes["conjugate"]), name=path.name)

    @classmethod
    def for_run(cls, run: Run, given: "Self | str | Path | None") -> Self | None:
        """The one that is given, or else the run's own. It never serves two ports' reflections."""
        found = cls.kept_in(run) if given is None else cls.load(given)
        reflections = sum(is_reflection(each.parameter) for each in parameters_of(run).values())
        if found and not found.parameter and reflections > 1:
            return replace(found, parameter=UNNAMED)
        return found

    @classmethod
    def kept_in(cls, run: Run) -> Self | None:
        """The copy of the calibration that the run's bench named, if it named one."""
        if _TERMS_IN_RUN not in run.extents:
            return None
        source = f"the calibration in {run.path}"
        text = run.constant(_RECORD_IN_RUN).tobytes().decode(errors="replace")
        record = _Record.parse(load_json(text, source), source)
        frequencies, rows = run.constant("frequencies_hz"), run.constant(_TERMS_IN_RUN)
        if rows.shape != (len(record.parameters), len(_TERMS), len(frequencies)):
            raise InputError(f"{source} is damaged")
        terms = {name: ErrorTerms(*row) for name, row in zip(record.parameters, rows, strict=True)}
        found = cls.of_parameters(frequencies, terms, record.steps)
        return replace(found, conjugate=record.conjugate, name=record.name)

    def to_keep(self, frequencies_hz: Floats) -> dict[str, Constant]:
        """The arrays in which a run at these frequencies keeps its copy."""
        parameters = list(self.all_terms)
        rows = [astuple(self.terms_at(frequencies_hz, name or None)) for name in parameters]
        record = _Record(
            name=self.name, parameters=parameters, conjugate=self.conjugate, steps=list(self.steps)
        )
        text = np.frombuffer(json.dumps(record.to_table()).encode(), np.uint8)
        dimensions = "calibration_parameter", "calibration_term", "frequency"
        return {
            _TERMS_IN_RUN: Constant(dimensions, np.array(rows, complex)),
            _RECORD_IN_RUN: Constant(("calibration_byte",), text),
        }

    @property
    def all_terms(self) -> dict[str, ErrorTerms]:
        return {self.parameter: self.terms, **self.further}

    @property
    def digest(self) -> str:
        digest = hashlib.sha256(self.frequencies_hz.tobytes())
        for parameter, terms in self.all_terms.items():
            digest.update(parameter.encode() + b"".join(each.tobytes() for each in astuple(terms)))
        return digest.hexdigest()

    @property
    def has_reflector(self) -> bool:
        return any(step["kind"] in REFLECTORS for step in self.steps)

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
            for parameter, suffix in _suffixes(list(self.all_terms)).items():
                for name, values in vars(self.all_terms[parameter]).items():
                    file.create_dataset(name + suffix, data=values).dims[0].attach_scale(axis)
            if self.parameter:
                file.attrs["parameters"] = " ".join(self.all_terms)
            file.attrs.update(
                calibration_format_version=FORMAT_VERSION if self.parameter else 1,
                created=datetime.now(UTC).isoformat(timespec="seconds"),
                steps=json.dumps(self.steps),
                conjugate=int(self.conjugate),
                sha256=self.digest,
            )

    def corrects(self, parameter: str | None) -> bool:
        return self._name_for(parameter) in self.all_terms

    def _name_for(self, parameter: str | None) -> str:
        wanted = (parameter or self.parameter).upper()
        # One that names no parameter was made for a reflection.
        return "" if not self.parameter and wanted[1:2] == wanted[2:] else wanted

    def terms_at(self, frequencies_hz: Floats, parameter: str | None = None) -> ErrorTerms:
        """Of `parameter`, or of the first. They turn too fast with frequency to be interpolated."""
        holder, wanted = self.name or "the calibration", self._name_for(parameter)
        if wanted not in self.all_terms:
            held = ", ".join(self.all_terms) or "a reflection"
            raise InputError(
                f"{holder} corrects {held}, and not {wanted}: make one with `echobench "
                f"calibrate-sar` or `calibrate-vna` that measures {wanted}, or choose another "
                "--parameter"
            )
        chosen = matching(frequencies_hz, self.frequencies_hz, holder)
        return ErrorTerms(*(term[chosen] for term in vars(self.all_terms[wanted]).values()))

    def correct(
        self, sweeps: NDArray[Any], frequencies_hz: Floats, parameter: str | None = None
    ) -> NDArray[Any]:
        """The true values behind raw (..., frequency) sweeps of `parameter`, such as "S21"."""
        corrected = self.terms_at(frequencies_hz, parameter).correct(sweeps)
        return corrected.conj() if self.conjugate else corrected

    def describe(self) -> dict[str, Any]:
        return {"file": self.name, "sha256": self.digest, "steps": list(self.steps)}

    def summary(self) -> list[str]:
        """A line for each step, for people."""
        lines = [describe_sweep(self.frequencies_hz)]
        for step in self.steps:
            if step["kind"] == AT_THE_CABLES:
                measured = ", ".join(step["standards"])
                lines.append(f"Error terms of {', '.join(self.all_terms)} from {measured}")
                continue
            if "standards" in step:
                lines.append(f"One-port error terms from {', '.join(step['standards'])}")
                continue
            axes = [axis for axis in "xyz" if f"{axis}_m" in step]
            place = ", ".join(f"{axis} = {step[f'{axis}_m'] * 1e3:.1f} mm" for axis in axes)
            heard = f", in {step['parameter']}" if "parameter" in step else ""
            lines.append(
                f"A {step['kind']} at {place}{heard}: a delay of {step['delay_s'] * 1e9:.4f} ns "
                f"({step['delay_m'] * 1e3:.2f} mm of range), and a phase that strays from it by "
                f"{math.degrees(step['phase_spread_rad']):.1f} deg RMS"
            )
        return lines


def ends_at_the_cables(steps: Steps, parameter: str) -> bool:
    """Whether a calibration made by these steps leaves the antennas' delay in `parameter`."""
    kinds = {step["kind"] for step in steps if step.get("parameter", parameter) == parameter}
    return kinds == {AT_THE_CABLES}


def _suffixes(parameters: Sequence[str]) -> dict[str, str]:
    """The first parameter's arrays have the terms' bare names, and the others' end as `_S21`."""
    return {name: f"_{name}" if number else "" for number, name in enumerate(parameters)}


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
