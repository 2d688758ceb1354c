"""From a run file to an image."""

import inspect
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from echobench.acquire.drift import Drift
from echobench.acquire.runfile.reader import DamagedPoint, Indices, Rows, Run
from echobench.errors import InputError
from echobench.model import Length, Model, parse_toml
from echobench.process.coherence import remove_offset
from echobench.process.sar import ImageSettings, Volume
from echobench.process.sar.imaging import volume_of
from echobench.process.sar.scan import Floats, Scan
from echobench.rigs.thz.calibration import Calibration, matching
from echobench.rigs.thz.imagefile import Image, check_replaceable
from echobench.rigs.thz.pictures import caption, save_projection
from echobench.rigs.thz.sources.source import Places
from echobench.units import DURATION

if TYPE_CHECKING:
    from echobench.process.autofocus import Focus

RunSource = Run | str | Path
SAME_PLACE_M = 1e-6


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

    @classmethod
    def of(
        cls, run: RunSource, calibration: Calibration | str | Path | None = None,
        empty: RunSource | None = None, inverse: bool | None = None, receiver_offset: Any = None,
    ) -> Self:  # fmt: skip
        run = run if isinstance(run, Run) else Run(run)
        if run.rig != "thz":
            raise InputError(f"{run.path} is a {run.rig} run, not a SAR scan")
        # Only two facts are needed, so that a run images where its drivers are not installed.
        bench = parse_toml(str(run.attributes.get("bench", "")), f"the bench in {run.path}")
        delays = [
            each["delay"] for each in bench.get("instruments", {}).values() if "delay" in each
        ]
        inverse = bench.get("stages_carry") == "scene" if inverse is None else inverse
        geometry = Geometry.build(inverse=inverse, receiver_offset=receiver_offset)
        stages, offset = run.constant("positions_m"), geometry.receiver_offset
        positions = -stages if geometry.inverse else stages
        receivers = None if offset is None else positions + offset
        if "receivers_m" in run.extents:
            if offset is not None:
                raise InputError(f"{run.path} has receivers of its own, so it takes no offset")
            receivers = run.constant("receivers_m") + (positions - stages)
        loaded = None if calibration is None else Calibration.load(calibration)
        return cls(
            run, run.constant("frequencies_hz"), positions, receivers,
            # A calibration sets the reference plane itself.
            DURATION.parse(delays[0]) if delays and not loaded else 0.0, geometry, loaded,
            None if empty is None else cls.of(empty, loaded, None, inverse, receiver_offset),
        )  # fmt: skip

    @classmethod
    def taking(cls, run: RunSource, settings: Mapping[str, Any]) -> tuple[Self, dict[str, Any]]:
        """With those of `settings` that are arguments of `of`; and the others."""
        names = inspect.signature(cls.of).parameters
        mine = {name: value for name, value in settings.items() if name in names}
        return cls.of(run, **mine), {k: v for k, v in settings.items() if k not in mine}

    @property
    def pairs_m(self) -> Floats:
        """Each point's transmitter and then its receiver, shaped (point, 6)."""
        receivers = self.positions_m if self.receivers_m is None else self.receivers_m
        return np.hstack([self.positions_m, receivers])

    def finished(self) -> Indices:
        if not len(points := self.run.intact()):
            raise InputError(f"{self.run.path} has no finished point yet")
        return points

    _finished_once = cached_property(finished)

    def sweeps(self, points: Indices) -> Rows:
        drift = Drift.of(self.run)
        offsets = drift.at(self.run.read("time_s")) if len(drift.offsets) > 1 else None
        terms = self.calibration.terms_at(self.frequencies_hz) if self.calibration else None
        if self.empty:
            name = str(self.empty.run.path)
            columns = matching(self.frequencies_hz, self.empty.frequencies_hz, name)
            twins, background = self._twins(self.empty, points), self.empty.sweeps(points[:0])

        def correct(sweeps: NDArray[Any], rows: Indices) -> NDArray[Any]:
            if offsets:
                phases, delays = (each[rows] for each in offsets)
                sweeps = remove_offset(sweeps, self.frequencies_hz, phases, delays)
            if terms and self.calibration:
                sweeps = terms.correct(sweeps)
                sweeps = sweeps.conj() if self.calibration.conjugate else sweeps
            if self.empty:
                sweeps = sweeps - replace(background, indices=twins[rows])[:][:, columns]
            return sweeps

        return Rows(self.run, "sweeps", points, correct)

    def _twins(self, empty: "SarRun", points: Indices) -> Indices:
        """For each point, the empty scene's at the same place. A lone sweep serves them all."""
        from scipy.spatial import KDTree

        theirs, twins = empty._finished_once, np.zeros(len(self.run), np.intp)
        if len(empty.run) == 1:
            return twins
        distances, nearest = KDTree(empty.pairs_m[theirs]).query(self.pairs_m[points])
        if len(lacking := points[distances > SAME_PLACE_M]):
            raise InputError(
                f"{empty.run.path} lacks {len(lacking):,} of the scan's positions, such as "
                + Places(self.run.constant("positions_m")).describe(lacking[0])
            )
        twins[points] = theirs[nearest]
        return twins

    def completed(self, settings: ImageSettings) -> ImageSettings:
        """With the bench's delay, unless one is given."""
        given = "delay" in settings.model_fields_set
        return settings if given else settings.model_copy(update={"delay": self.delay_s})

    def scan(self, points: Indices, permittivity: float, verify: bool = False) -> Scan:
        if not len(points):
            raise InputError(f"{self.run.path} has no finished point yet")
        receivers = None if self.receivers_m is None else self.receivers_m[points]
        return Scan.checked(
            replace(self.sweeps(points), verify=verify), self.frequencies_hz,
            self.positions_m[points], receivers, permittivity,
        )  # fmt: skip

    def image(self, points: Indices, settings: ImageSettings, verify: bool = False) -> Volume:
        return volume_of(self.scan(points, settings.permittivity, verify), self.completed(settings))

    def autofocus(self, points: Indices, settings: ImageSettings) -> "Focus":
        from echobench.process.autofocus import autofocus

        scan = self.scan(points, settings.permittivity)
        return autofocus(scan, settings.range, settings.y, settings.z)

    def describe(self) -> dict[str, Any]:
        """What is done to the run, for the record."""
        made = self.geometry.to_table() | {"drift_removed": len(Drift.of(self.run).offsets) > 1}
        if self.calibration:
            made["calibration"] = self.calibration.describe()
        if self.empty:
            made["empty"] = _identity(self.empty.run)
        return {"run": _identity(self.run), **made}


def _identity(run: Run) -> dict[str, str]:
    return {"file": run.path.name, "created": str(run.attributes.get("created", ""))}


def _opened(run: RunSource, settings: dict[str, Any]) -> tuple[SarRun, ImageSettings]:
    sar, rest = SarRun.taking(run, settings)
    return sar, ImageSettings.build(**rest)


def autofocus(run: RunSource, **settings: Any) -> "Focus":
    """The sign convention, range and cable delay, from the data alone.

    `range`, `y` and `z` limit the region. Other `settings` are as for `image`.
    """
    sar, chosen = _opened(run, settings)
    return sar.autofocus(sar.finished(), chosen)


def image(
    run: RunSource, out: str | Path | None = None, *, autofocus: bool = False, **settings: Any
) -> Image:
    """Focus the run's finished, undamaged points.

    `settings` are the fields of ImageSettings, and `calibration`, `empty`, `inverse` and
    `receiver_offset`. `autofocus` finds the sign, the delay and the range, and takes off the mean
    sweep. With `out`, the volume is saved there, and a PNG of its projection beside it.
    """
    sar, chosen = _opened(run, settings)
    if out is not None:
        check_replaceable(Path(out))
    made = sar.describe()
    if autofocus:
        if chosen.conjugate or "delay" in settings:
            raise InputError("autofocus finds the sign and the delay: leave them out")
        focus = sar.autofocus(points := sar.finished(), chosen)
        chosen = focus.applied(sar.scan(points, chosen.permittivity), chosen)
        made["autofocus"] = asdict(focus)
    try:
        volume = sar.image(points := sar.run.done(), chosen, verify=True)
    except DamagedPoint:
        volume = sar.image(points := sar.finished(), chosen)
    formed = Image.of(volume, made, sar.run, len(points))
    if out is not None:
        formed.save(Path(out))
        save_projection(formed, Path(out).with_suffix(".png"), caption(sar.run, len(points)))
    return formed
