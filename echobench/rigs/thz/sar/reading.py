"""A run's sweeps as the plots before focusing see them: corrected, and read a block at a time."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from echobench.acquire.runfile.reader import Indices, Run
from echobench.analysis.projection import caption, origin_of
from echobench.analysis.settings import Kept, RunSettings
from echobench.errors import InputError
from echobench.model import Table
from echobench.process.numerics import Complexes, phasor, slices
from echobench.process.profiles import BLOCK_VALUES, RangeProfiler
from echobench.process.sar.sampling import wave_speed
from echobench.process.sar.scan import mean_sweep
from echobench.rigs.thz.sar.focusing import Focusing
from echobench.rigs.thz.sar.layout import Cut, Layout
from echobench.rigs.thz.sar.run import CORRECTIONS, RunSource
from echobench.rigs.thz.sar.unfocused_settings import UnfocusedSettings
from echobench.units import DURATION, FREQUENCY

AS_FOR_IMAGES = *CORRECTIONS, "delay", "conjugate", "permittivity"
"""Given, these go before those that are kept for the run. They are never kept from here."""
LEAST_LEVEL = 1e-20


class Reading:
    """`takes` are the fields of UnfocusedSettings that mean something for this `kind` of plot."""

    def __init__(
        self, run: RunSource, kind: str, takes: Collection[str], given: Mapping[str, Any]
    ) -> None:
        own = {k: v for k, v in given.items() if k not in AS_FOR_IMAGES and v is not None}
        self.kind, self.settings = kind, UnfocusedSettings.build(**own)
        if idle := own.keys() - set(takes):
            raise InputError(f"a {kind} takes no {min(idle)}, only {', '.join(takes)}")
        run = Run.of(run)
        choices = RunSettings(run, {k: v for k, v in given.items() if k in AS_FOR_IMAGES})
        with choices.in_use():
            focusing = Focusing(run, choices)
            self.finished = focusing.sar.finished()
            self.sar = focusing.sar.aligned(self.finished)
        self.imaging, found = focusing.settings, _found_earlier(focusing)
        delay, conjugate = self.imaging.delay, self.imaging.conjugate
        self.delay_s: float = found.get("delay") or 0.0 if delay is None else delay
        self.conjugate: bool = bool(found.get("conjugate")) if conjugate is None else conjugate
        background = self.settings.background or focusing.chosen.background
        self.less_mean = background == "mean" and "background" in takes
        self.frequencies_hz = self.sar.frequencies_hz
        self.layout = Layout.of(self.sar, self.finished)

    def blocks(self, points: Indices, rows_at_once: int | None = None) -> Iterator[Complexes]:
        """The sweeps, with the usual sign, and less the delay and any background."""
        sweeps = self.sar.sweeps(points)
        advance = phasor(self.frequencies_hz * self.delay_s, np.complex64)
        for rows in slices(len(points), rows_at_once or BLOCK_VALUES // len(advance)):
            block = sweeps[rows] - self._background
            yield ((block.conj() if self.conjugate else block) * advance).astype(np.complex64)

    def profiler(self, span_m: tuple[float, float] | None) -> RangeProfiler:
        speed = wave_speed(self.imaging.ambient_permittivity)
        return RangeProfiler.over(self.frequencies_hz, speed, self.settings.window, span_m)

    @property
    def scene_range_m(self) -> tuple[float, float] | None:
        """The range that is stated or kept for the scene, from an antenna that keeps its x."""
        ends, surface = self.imaging.range, self.imaging.surface
        if not ends or isinstance(surface, str) or self.layout.stops.keys() & {"x", "rotation"}:
            return None
        x = np.array(ends)
        if surface is not None:
            # What lies inside a material seems deeper than it is.
            x += (np.sqrt(self.imaging.permittivity) - 1) * np.maximum(x - surface, 0)
        near, far = (x - self.layout.poses[0, 0]).tolist()
        return (near, far) if near < far else None

    def column_at(self, frequency_hz: float) -> int:
        """That of the nearest frequency. Outside the band there is none."""
        distinct = np.unique(self.frequencies_hz)
        spare = np.median(np.diff(distinct)) / 2 if len(distinct) > 1 else 1e-3 * distinct[0]
        if not distinct[0] - spare <= frequency_hz <= distinct[-1] + spare:
            band = " to ".join(dict.fromkeys(FREQUENCY.format(distinct[i], 6) for i in (0, -1)))
            raise InputError(f"{FREQUENCY.format(frequency_hz, 6)} is outside the band: {band}")
        return int(np.abs(self.frequencies_hz - frequency_hz).argmin())

    def plane(self) -> Cut:
        """The points of a map: along two axes, or along the one that moved."""
        along, at = self.settings.along, self.settings.at
        free = [name for name in self.layout.stops if getattr(at, name) is None]
        axes = list(dict.fromkeys([along, *free] if along else free))[:2]
        # A turntable's angle goes across the page, like the y that it takes the place of.
        axes.sort(key=["y", "rotation", "x", "z", "point"].index)
        return self.layout.cut(["point"] if along == "point" or not axes else axes, at)

    def dataset(
        self, values: xr.DataArray, level: str, phase: str, shown: str = "level phase"
    ) -> xr.Dataset:
        """Complex `values`, with their level and phase, and the record. The texts are titles."""
        run, parameter = self.sar.run, self.sar.parameter
        name = parameter.parameter + (f" ({parameter.name})" if parameter.name else "")
        damaged = max(len(run.done()) - len(self.finished), 0)
        done = [f"{DURATION.format(self.delay_s, 5)} of delay off"] * bool(self.delay_s)
        done += ["conjugated"] * self.conjugate + ["calibrated"] * bool(self.sar.calibration)
        done += ["less the empty scene"] * bool(self.sar.empty)
        done += ["less the mean sweep"] * self.less_mean
        decibels = 20 * np.log10(np.maximum(abs(values), LEAST_LEVEL))
        degrees = values.copy(data=np.angle(values.values, deg=True))
        arrays = {
            "value": values.assign_attrs(units="1"),
            "level_db": values.copy(data=decibels).assign_attrs(units="dB", long_name=level),
            "phase_deg": degrees.assign_attrs(units="deg", long_name=phase),
        }
        record = {
            "kind": self.kind,
            "run": str(run.path.resolve()),
            "origin": origin_of(run),
            "simulated": int(run.simulated),
            "parameter": parameter.parameter,
            "delay_s": self.delay_s,
            "conjugate": int(self.conjugate),
            "caption": f"{caption(run, len(self.finished), damaged)}; {', '.join([name, *done])}",
            "shown": shown,
            "flip": Kept.beside(run).for_images.get("flip", ""),
        }
        return xr.Dataset(arrays, attrs=record)

    @cached_property
    def _background(self) -> Complexes | int:
        if not self.less_mean:
            return 0
        if len(self.finished) == 1:
            raise InputError(
                "a single sweep less the mean sweep is nothing: give --background none"
            )
        return mean_sweep(self.sar.sweeps(self.finished))


def _found_earlier(focusing: Focusing) -> Table:
    """The sign and the delay that the run's last search found, unless its path differs now."""
    calibration = focusing.sar.calibration
    if "calibration" in focusing.choices.given or (calibration and calibration.conjugate):
        return {}
    found = focusing.choices.found_earlier
    if focusing.chosen.autofocus and "autofocus" in found:
        focus = found["autofocus"]["result"]
        return {"conjugate": focus["conjugate"], "delay": focus["delay_s"]}
    return dict(found["estimate"]["result"]["settings"]) if "estimate" in found else {}
