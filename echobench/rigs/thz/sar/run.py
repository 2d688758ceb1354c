"""A SAR run with its corrections applied as it is read."""

import hashlib
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from echobench.acquire.damage import require_points, sound_points
from echobench.acquire.drift import Drift
from echobench.acquire.identity import digest, run_id
from echobench.acquire.logbook import stored_poses
from echobench.acquire.parameters import drift_table, find_parameter, parameters_of
from echobench.acquire.runfile.reader import DamagedPoint, Indices, Rows, Run
from echobench.acquire.scene import stated_scene
from echobench.acquire.setup import setup_of
from echobench.analysis.image import record_of
from echobench.errors import InputError
from echobench.instruments.vna import Parameter, is_reflection
from echobench.io.scans.source import Places
from echobench.parsing import load_json
from echobench.process.coherence import remove_offset
from echobench.process.numerics import Floats
from echobench.process.sar.scan import SarScan
from echobench.rigs.thz.sar.antennas import Antennas, Geometry, Offset, hears_echoes
from echobench.rigs.thz.sar.calibration import Calibration, matching
from echobench.rigs.thz.sar.twins import NO_TWIN, counterpart, twins_of

if TYPE_CHECKING:
    from echobench.process.alignment import Alignment

RunSource = Run | str | Path
CORRECTIONS = "calibration", "empty", "inverse", "receiver_offset", "parameter", "pin"
"""The settings that `SarRun.of` takes."""


@dataclass(frozen=True)
class SarRun:
    """A run as imaging sees it: antenna positions in the scene's frame, and sweeps corrected.

    The order is drift, the calibration, then the empty scene, which is corrected likewise.
    """

    run: Run
    frequencies_hz: Floats
    positions_m: Floats
    receivers_m: Floats | None
    delay_s: float
    geometry: Geometry
    calibration: Calibration | None = None
    empty: "SarRun | None" = None
    alignment: "Alignment | None" = None
    array: str = "sweeps"
    """The run's array that holds the chosen S-parameter."""
    pin: "SarRun | None" = None
    """A scan of a pin on the same turntable, which shows its axis."""
    notch: Callable[[NDArray[Any]], NDArray[Any]] | None = None
    """Takes off the antenna's own echo, where a survey has found it."""

    @classmethod
    def of(
        cls,
        run: RunSource,
        calibration: Calibration | str | Path | None = None,
        empty: RunSource | None = None,
        inverse: bool | None = None,
        receiver_offset: Any = None,
        parameter: str | None = None,
        pin: RunSource | None = None,
    ) -> Self:
        run = Run.of(run)
        if run.rig != "thz":
            raise InputError(f"{run.path} is a {run.rig} run, not a SAR scan")
        array, chosen = find_parameter(run, parameter)
        antennas = Antennas.of(run, chosen, inverse, receiver_offset)
        geometry = antennas.geometry
        loaded = Calibration.for_run(run, calibration)
        # A calibration sets the reference plane itself.
        delay_s = 0.0 if loaded else setup_of(run).delay_of(chosen.parameter)

        def alike(source: RunSource) -> "SarRun":
            other = Run.of(source)
            same = counterpart(run, chosen.parameter, other)
            return cls.of(other, loaded, None, geometry.inverse, geometry.receiver_offset, same)

        return cls(
            run,
            run.constant("frequencies_hz"),
            antennas.positions_m,
            antennas.receivers_m,
            delay_s,
            geometry,
            calibration=loaded,
            # Never with a calibration of its own.
            empty=None if empty is None else replace(alike(empty), calibration=loaded),
            array=array,
            pin=None if pin is None else alike(pin),
        )

    @cached_property
    def angles_rad(self) -> Floats | None:
        """Of the turntable at each point, if it turns during the scan."""
        angles = stored_poses(self.run)[:, 3]
        return angles if np.ptp(angles) else None

    @cached_property
    def looks_along_x(self) -> bool:
        """As the antenna on a bench does. An import does not say."""
        return setup_of(self.run).antenna_port is not None

    def require_no_turn(self, purpose: str) -> None:
        if self.angles_rad is not None:
            raise InputError(f"{self.run.path} turns a turntable, so it cannot be used {purpose}")

    @cached_property
    def parameter(self) -> Parameter:
        return parameters_of(self.run)[self.array]

    @property
    def calibrated_parameter(self) -> str | None:
        """None if neither the run nor its calibration has a need to name one."""
        name = self.parameter.parameter
        named = self.calibration and self.calibration.parameter
        measured_otherwise = self.looks_along_x and not is_reflection(name)
        return name if named or measured_otherwise or len(parameters_of(self.run)) > 1 else None

    @property
    def receiver_offset_m(self) -> Offset | None:
        if self.receivers_m is None:
            return None
        x, y, z = (self.receivers_m[0] - self.positions_m[0]).tolist()
        return x, y, z

    @property
    def sees_through(self) -> bool:
        """Whether it was measured from one port to another, by no receiver beside the transmitter.

        An import is taken at its word: many radars have two horns side by side, and save S21.
        """
        ends = stated_scene(self.run).range
        scene_m = ends[0] - self.positions_m[:, 0].max() if ends else 0.0
        echoes = hears_echoes(self.parameter.parameter, self.receiver_offset_m, scene_m)
        return self.looks_along_x and not echoes

    @property
    def pairs_m(self) -> Floats:
        """Each point's transmitter and then its receiver, shaped (point, 6)."""
        receivers = self.positions_m if self.receivers_m is None else self.receivers_m
        return np.hstack([self.positions_m, receivers])

    def finished(self) -> Indices:
        points = sound_points(self.run)
        require_points(self.run, len(points))
        return points

    finished_once = cached_property(finished)

    def drift(self) -> Drift:
        return Drift.of(self.run, drift_table(self.array))

    def sweeps(self, points: Indices) -> Rows:
        drift = self.drift()
        offsets = drift.at(self.run.read("time_s")) if len(drift.offsets) > 1 else None
        parameter = self.calibrated_parameter
        if self.calibration:  # One that does not fit is refused now, before anything is read.
            self.calibration.terms_at(self.frequencies_hz, parameter)
        empty_sweeps = self.empty and self._empty_sweeps(self.empty, points)

        def correct(sweeps: NDArray[Any], rows: Indices) -> NDArray[Any]:
            if offsets:
                phases, delays = (each[rows] for each in offsets)
                sweeps = remove_offset(sweeps, self.frequencies_hz, phases, delays)
            if self.calibration:
                sweeps = self.calibration.correct(sweeps, self.frequencies_hz, parameter)
            if empty_sweeps:
                empty = empty_sweeps(rows)
                sweeps = sweeps - (self.alignment.apply(empty) if self.alignment else empty)
            return self.notch(sweeps) if self.notch else sweeps

        return Rows(self.run, self.array, points, correct)

    def _empty_sweeps(self, empty: "SarRun", points: Indices) -> Callable[[Indices], NDArray[Any]]:
        """Reads the empty scene at the places of any of `points`, and at this run's frequencies."""
        columns = matching(self.frequencies_hz, empty.frequencies_hz, str(empty.run.path))
        twins, sweeps = self._twins(empty, points), empty.sweeps(points[:0])
        return lambda rows: replace(sweeps, indices=twins[rows])[:][:, columns]

    def _twins(self, empty: "SarRun", points: Indices) -> Indices:
        """For each point, the empty scene's at the same place. A lone sweep serves them all."""
        twins = np.zeros(len(self.run), np.intp)
        if len(empty.run) > 1:
            twins[points] = twins_of(self, points, empty, empty.finished_once)
        if len(lacking := np.flatnonzero(twins == NO_TWIN)):
            raise InputError(
                f"{empty.run.path} lacks {len(lacking):,} of the scan's positions, such as "
                + Places(self.run.constant("positions_m")).describe(lacking[0])
            )
        return twins

    def aligned(self, points: Indices) -> Self:
        """With the empty scene moved in phase and delay to where it cancels best in `points`."""
        if not (self.empty and len(points)):
            return self
        from echobench.process.alignment import ENOUGH_POINTS, align_empty

        # Drawn at random, since a stride could keep to one column of the grid.
        sample = np.sort(np.random.default_rng(0).permutation(points)[:ENOUGH_POINTS])
        if not len(sample := self.run.intact(sample)):
            raise DamagedPoint(f"points of {self.run.path} are damaged")
        own = replace(self, empty=None).sweeps(sample)[:]
        empty = self._empty_sweeps(self.empty, points)(sample)
        return replace(self, alignment=align_empty(own, empty, self.frequencies_hz))

    def scan(self, points: Indices, permittivity: float, verify: bool = False) -> SarScan:
        require_points(self.run, len(points))
        receivers = None if self.receivers_m is None else self.receivers_m[points]
        sweeps, positions = replace(self.sweeps(points), verify=verify), self.positions_m[points]
        return SarScan.checked(sweeps, self.frequencies_hz, positions, receivers, permittivity)

    def describe(self) -> dict[str, Any]:
        """What is done to the run, for the record."""
        made = self.geometry.to_table() | {"drift_removed": len(self.drift().offsets) > 1}
        if reach := setup_of(self.run).to_table().get("antenna_reach"):
            made["antenna_reach"] = reach
        if len(parameters_of(self.run)) > 1:
            made["parameter"] = self.parameter.parameter
        if load_json(str(self.run.attributes.get("settings", "{}")), str(self.run.path)).get("raw"):
            made["raw"] = True
        if self.calibration:
            made["calibration"] = self.calibration.describe()
        if self.pin:
            made["pin"] = record_of(self.pin.run)
        if self.empty:
            fit = self.alignment.describe() if self.alignment else {}
            made["empty"] = record_of(self.empty.run) | fit
        return {"run": record_of(self.run), **made}

    def digest(self, points: Indices) -> str:
        """Changes whenever the corrected scan of these points does."""
        checksums = np.append(points, self.run.read("checksum")[points])
        return digest(
            run_id(self.run) + self.array.removeprefix("sweeps"),
            hashlib.sha256(checksums.astype("<i8").tobytes()).hexdigest(),
            [astuple(offset) for offset in self.drift().offsets],
            self.geometry.to_table(),
            self.calibration and (self.calibration.digest, self.calibration.conjugate),
            self.empty and self.empty.digest(self.empty.finished_once),
            self.pin and self.pin.digest(self.pin.finished_once),
        )
