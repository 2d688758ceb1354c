"""A SAR run with its corrections applied as it is read."""

import hashlib
import math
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
from echobench.files import printable
from echobench.instruments.vna import Parameter, receiver_port, source_port
from echobench.io.scans.source import Places
from echobench.model import Length, Model
from echobench.parsing import load_json
from echobench.process.coherence import remove_offset
from echobench.process.numerics import Floats
from echobench.process.sar.scan import SarScan
from echobench.rigs.thz.sar.calibration import Calibration, ends_at_the_cables, matching
from echobench.units import DURATION, LENGTH

if TYPE_CHECKING:
    from echobench.process.alignment import Alignment

RunSource = Run | str | Path
CORRECTIONS = "calibration", "empty", "inverse", "receiver_offset", "parameter", "pin"
"""The settings that `SarRun.of` takes."""
SAME_PLACE_M, STANDING_STILL_M = 1e-6, 20e-6
POOR_CANCELLATION_DB = 6
OWN_ECHO = (
    "Background: the mean sweep is taken off, since in this analyser's band the antenna's own echo "
    "spills over the scene. A flat wall goes with it: give --empty to keep one."
)


class Geometry(Model):
    inverse: bool | None = None
    """Whether the stages moved the scene, and not the antenna. By default, as the bench says."""
    receiver_offset: tuple[Length, Length, Length] | None = None
    """The x, y and z of a separate receiver, from the transmitter."""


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
        setup = setup_of(run)
        inverse = setup.stages_carry == "scene" if inverse is None else inverse
        array, chosen = find_parameter(run, parameter)
        if receiver_offset is None and "receivers_m" not in run.extents:
            receiver_offset = chosen.receiver_offset
        geometry = Geometry.build(inverse=inverse, receiver_offset=receiver_offset)
        stages, offset = run.constant("positions_m"), geometry.receiver_offset
        positions = -stages if geometry.inverse else stages
        receivers = None if offset is None else positions + offset
        if "receivers_m" in run.extents:
            if offset is not None:
                raise InputError(f"{run.path} has receivers of its own, so it takes no offset")
            receivers = run.constant("receivers_m") + (positions - stages)
        loaded = Calibration.kept_in(run) if calibration is None else Calibration.load(calibration)
        # A calibration sets the reference plane itself.
        delay_s = 0.0 if loaded else setup.delay
        frequencies = run.constant("frequencies_hz")
        scene = None
        if empty is not None:
            same = counterpart(run, chosen.parameter, empty := Run.of(empty))
            scene = cls.of(empty, loaded, None, inverse, receiver_offset, same)
            scene = replace(scene, calibration=loaded)  # Never one of its own.
        made = cls(run, frequencies, positions, receivers, delay_s, geometry, loaded, scene)
        if pin is not None:
            same = counterpart(run, chosen.parameter, pin := Run.of(pin))
            made = replace(made, pin=cls.of(pin, loaded, None, inverse, receiver_offset, same))
        return replace(made, array=array)

    @cached_property
    def angles_rad(self) -> Floats | None:
        """Of the turntable at each point, if it turns during the scan."""
        angles = stored_poses(self.run)[:, 3]
        return angles if np.ptp(angles) else None

    @property
    def looks_along_x(self) -> bool:
        """As the antenna on a bench does. An import does not say."""
        return "plan" in self.run.attributes

    def require_no_turn(self, purpose: str) -> None:
        if self.angles_rad is not None:
            raise InputError(f"{self.run.path} turns a turntable, so it cannot be used {purpose}")

    @property
    def parameter(self) -> Parameter:
        return parameters_of(self.run)[self.array]

    @property
    def calibrated_parameter(self) -> str | None:
        """None if neither the run nor its calibration has a need to name one."""
        named = self.calibration and self.calibration.parameter
        return self.parameter.parameter if named or len(parameters_of(self.run)) > 1 else None

    @property
    def sees_through(self) -> bool:
        """Whether it was measured from one port to another, with nothing said of the receiver.

        An import is taken at its word: many radars have two horns side by side, and save S21.
        """
        unplaced = self.receivers_m is None and "plan" in self.run.attributes
        return unplaced and is_transmission(self.parameter.parameter)

    @property
    def pairs_m(self) -> Floats:
        """Each point's transmitter and then its receiver, shaped (point, 6)."""
        receivers = self.positions_m if self.receivers_m is None else self.receivers_m
        return np.hstack([self.positions_m, receivers])

    def finished(self) -> Indices:
        points = sound_points(self.run)
        require_points(self.run, len(points))
        return points

    _finished_once = cached_property(finished)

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
            return sweeps

        return Rows(self.run, self.array, points, correct)

    def _empty_sweeps(self, empty: "SarRun", points: Indices) -> Callable[[Indices], NDArray[Any]]:
        """Reads the empty scene at the places of any of `points`, and at this run's frequencies."""
        columns = matching(self.frequencies_hz, empty.frequencies_hz, str(empty.run.path))
        twins, sweeps = self._twins(empty, points), empty.sweeps(points[:0])
        return lambda rows: replace(sweeps, indices=twins[rows])[:][:, columns]

    def _twins(self, empty: "SarRun", points: Indices) -> Indices:
        """For each point, the empty scene's at the same place. A lone sweep serves them all."""
        from scipy.spatial import KDTree

        theirs, twins = empty._finished_once, np.zeros(len(self.run), np.intp)
        if len(empty.run) == 1:
            return twins
        places = [each.pairs_m for each in (empty, self)]
        # An axis that was left out reads a little differently in each run.
        spread = np.ptp(np.vstack(places), axis=0)
        places = [each * (spread > STANDING_STILL_M) for each in places]
        # An empty table that has not turned serves for every angle.
        if empty.angles_rad is not None:
            turns = (np.exp(1j * stored_poses(each.run)[:, 3]) for each in (empty, self))
            places = [np.c_[p, t.real, t.imag] for p, t in zip(places, turns, strict=True)]
        distances, nearest = KDTree(places[0][theirs]).query(places[1][points])
        if len(lacking := points[distances > SAME_PLACE_M]):
            raise InputError(
                f"{empty.run.path} lacks {len(lacking):,} of the scan's positions, such as "
                + Places(self.run.constant("positions_m")).describe(lacking[0])
            )
        twins[points] = theirs[nearest]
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

    def evidence(self) -> list[str]:
        """How well the empty scene cancels, once it is aligned."""
        if not (self.empty and self.alignment):
            return []
        fit = self.alignment.describe()
        sentence = f"Empty scene: {printable(self.empty.run.path.name)} "
        sentence += f"cancels its echoes by {fit['cancelled_db']:z.1f} dB"
        if fit["phase_rad"] or fit["delay_s"]:
            sentence += (
                f", once moved by {math.degrees(fit['phase_rad']):z.0f} deg and "
                f"{fit['delay_s'] * 1e12:z.2f} ps ({fit['cancelled_unaligned_db']:z.1f} dB unmoved)"
            )
        if fit["cancelled_db"] < POOR_CANCELLATION_DB:
            sentence += ". That is little: the set-up may have changed between the two scans"
        return [f"{sentence}."]

    def statements(self) -> dict[str, tuple[Any, str]]:
        """The image settings that the plan, the bench or a calibration state, and who says so."""
        stated: dict[str, tuple[Any, str]] = {}
        scene = stated_scene(self.run)
        by = "the plan states" if "plan" in self.run.attributes else "stated with the run"
        for name, text in scene.in_words().items():
            stated[name] = getattr(scene, name), f"{name.capitalize()}: {text}, as {by}."

        made = self._all_corrections()
        if "calibration" in made:
            if not self.why_delay_is_unknown():
                stated["delay"] = 0.0, "Delay: none is left by the calibration."
        elif made.get("delay_s"):
            stated["delay"] = 0.0, "Delay: the bench's was taken off this copy."
        elif self.delay_s:
            sentence = f"Delay: {DURATION.format(self.delay_s, 6)}, as the bench states."
            stated["delay"] = self.delay_s, sentence
        echoes = hears_echoes(self.parameter.parameter, self.geometry.receiver_offset)
        if "raw" in made and echoes and "empty" not in made:
            stated["background"] = "mean", OWN_ECHO
        if reach := made.get("antenna_reach"):
            sentence = f"Echoes from within {reach} are the antenna's own, as the bench states."
            stated["antenna_reach"] = LENGTH.parse(reach), sentence
        return stated

    def _all_corrections(self) -> dict[str, Any]:
        # A corrected copy has no bench, but records what has come off it.
        recorded = self.run.attributes.get("corrections", "{}")
        return dict(load_json(recorded, f"the corrections in {self.run.path}")) | self.describe()

    @property
    def is_raw(self) -> bool:
        """Whether an analyser that corrects nothing measured it, and no calibration applies."""
        made = self._all_corrections()
        return "raw" in made and "calibration" not in made

    def why_delay_is_unknown(self) -> str:
        """With the remedy. Cables and antennas would put the scene at a wrong range, unnoticed."""
        made = self._all_corrections()
        if self.is_raw and not (self.delay_s or made.get("delay_s")):
            return (
                f"{self.run.path} holds raw sweeps, with the cables' delay in them: give "
                "--calibration with a file from `echobench calibrate-vna`, or else --delay"
            )
        steps = made.get("calibration", {}).get("steps", [])
        if ends_at_the_cables(steps, self.parameter.parameter):
            return (
                f"the calibration of {self.parameter.parameter} ends at the cables, and leaves the "
                "antennas' delay in: calibrate with --plate to measure that, or give --delay"
            )
        return ""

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
            self.empty and self.empty.digest(self.empty._finished_once),
            self.pin and self.pin.digest(self.pin._finished_once),
        )


def hears_echoes(parameter: str, receiver_offset: tuple[float, float, float] | None) -> bool:
    """Whether it is a reflection, or has its receiver beside the transmitter and not facing it."""
    x, y, z = receiver_offset or (0.0, 0.0, 0.0)
    return not is_transmission(parameter) or abs(x) < math.hypot(y, z)


def is_transmission(parameter: str) -> bool:
    return receiver_port(parameter) != source_port(parameter)


def counterpart(run: Run, parameter: str, other: Run) -> str | None:
    """Which parameter to read of a run to compare with. An import need not know its only one."""
    runs = run, other
    unsure = any("plan" not in each.attributes for each in runs)
    return None if unsure and all(len(parameters_of(each)) == 1 for each in runs) else parameter
