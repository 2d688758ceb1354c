"""The data before focusing: a sweep, a range profile, a B-scan and a C-scan.

Each is an xarray Dataset with the complex `value`, its `level_db` and its `phase_deg`, and with
coordinates in SI units. Points that are not measured yet, or are damaged, read as NaN.
"""

from typing import Any

import numpy as np
import xarray as xr

from echobench.acquire.runfile.reader import Indices, Run
from echobench.errors import InputError
from echobench.process.profiles import RangeProfiler
from echobench.rigs.thz.sar.focusing import Focusing
from echobench.rigs.thz.sar.reading import Reading
from echobench.rigs.thz.sar.run import RunSource
from echobench.rigs.thz.sar.transmission import transmission
from echobench.units import FREQUENCY, LENGTH

MAX_VALUES = 20_000_000
"""Of a B-scan, which is held in memory."""
_PROFILE = "range", "window", "background"


def sweep(run: RunSource, **settings: Any) -> xr.Dataset:
    """One point's level and phase over `frequency_hz`, with the run's delay taken off.

    `settings` are `at`, `point` and `background` of UnfocusedSettings. Like the other plots it also
    takes `parameter`, `delay`, `conjugate`, `permittivity`, `calibration`, `empty` and `inverse`,
    which go before those that are kept for the run. `save_figure` and `export` take the result.
    """
    reading = Reading(run, "sweep", ("at", "point", "background"), settings)
    point, where = _one_point(reading)
    values, order = next(reading.blocks(point))[0], reading.frequencies_hz.argsort()
    axis = {"frequency_hz": ("frequency_hz", reading.frequencies_hz[order], {"units": "Hz"})}
    labelled = xr.DataArray(values[order], axis, "frequency_hz")
    return reading.dataset(labelled, f"Level {where}", f"Phase {where}").assign_attrs(
        point=point[0]
    )


def range_profile(run: RunSource, **settings: Any) -> xr.Dataset:
    """One point's echoes over `range_m`, by default through one whole unambiguous range.

    A lone echo peaks at its own level, with its phase at the middle of the band. `settings` are as
    for `sweep`, and `range` and `window`.
    """
    reading = Reading(run, "range profile", ("at", "point", *_PROFILE), settings)
    point, where = _one_point(reading)
    profiler = reading.profiler(reading.settings.range)
    values = xr.DataArray(profiler(next(reading.blocks(point)))[0], _ranges(profiler), "range_m")
    titles = f"Range profile {where}", f"Phase {where}"
    return reading.dataset(values, *titles, shown="level").assign_attrs(point=point[0])


def b_scan(run: RunSource, **settings: Any) -> xr.Dataset:
    """The range profiles along one line of the scan, by default over the scene's stated range.

    `settings` are as for `range_profile`, with `along` in place of `point`.
    """
    reading = Reading(run, "B-scan", ("along", "at", *_PROFILE), settings)
    chosen, layout = reading.settings, reading.layout
    free = (name for name in layout.stops if getattr(chosen.at, name) is None)
    line = layout.cut([chosen.along or next(free, "point")], chosen.at)
    profiler = reading.profiler(chosen.range or reading.scene_range_m)
    if len(line.points) * len(profiler.samples) > MAX_VALUES:
        raise InputError(
            f"a B-scan of {len(line.points):,} points by {len(profiler.samples):,} ranges is over "
            f"{MAX_VALUES:,} values: narrow it with --range NEAR FAR"
        )
    blocks = reading.blocks(line.finished, profiler.rows_at_once)
    values = line.labelled(np.concatenate(list(map(profiler, blocks))), "range_m")
    where = line.where and f" at {line.where}"
    titles = f"B-scan{where}", f"Phase{where}"
    return reading.dataset(values.assign_coords(_ranges(profiler)), *titles, shown="level")


def c_scan(run: RunSource, **settings: Any) -> xr.Dataset:
    """A map over the aperture: at one `frequency`, or of the strongest echo in a `range` gate.

    With neither, the gate is the scene's stated range, or else the frequency is the middle one.
    A gate also gives that echo's `peak_range_m`. Other `settings` are as for `b_scan`.
    """
    reading = Reading(run, "C-scan", ("along", "at", "frequency", *_PROFILE), settings)
    chosen, plane, frequencies = reading.settings, reading.plane(), reading.frequencies_hz
    where = plane.where and f", {plane.where}"
    has_band = chosen.frequency is None and np.ptp(frequencies) > 0
    if gate := chosen.range or (reading.scene_range_m if has_band else None):
        profiler = reading.profiler(gate)
        blocks = reading.blocks(plane.finished, profiler.rows_at_once)
        echoes, ranges = map(np.concatenate, zip(*map(profiler.peaks, blocks), strict=True))
        level = f"Peak from {' to '.join(LENGTH.format(end, 5) for end in gate)}{where}"
        phase = f"Its phase at {FREQUENCY.format(profiler.centre_hz, 6)}"
        data = reading.dataset(plane.labelled(echoes), level, phase)
        data["peak_range_m"] = plane.labelled(ranges).assign_attrs(units="m", long_name="Its range")
        data.attrs["frequency_hz"] = profiler.centre_hz
    else:
        middle = (frequencies.min() + frequencies.max()) / 2
        column = reading.column_at(middle if chosen.frequency is None else chosen.frequency)
        values = np.concatenate([each[:, column].copy() for each in reading.blocks(plane.finished)])
        at = f"at {FREQUENCY.format(frequencies[column], 6)}{where}"
        data = reading.dataset(plane.labelled(values), f"Level {at}", f"Phase {at}")
        data.attrs["frequency_hz"] = float(frequencies[column])
    return data.assign_attrs(scattered_over=plane.scattered_over)


def in_place_of_an_image(run: Run) -> list[xr.Dataset]:
    """What to show of a run that has nothing to focus. Nothing, for any other run."""
    focusing = Focusing(run, {})
    sar = focusing.sar
    if not np.ptp(sar.pairs_m, axis=0).any() and sar.angles_rad is None:
        return [sweep(run), range_profile(run)] if np.ptp(sar.frequencies_hz) else [sweep(run)]
    if not sar.sees_through:
        return []
    if focusing.choices.keys() & {"through", "clear"}:
        return [transmission(run, parameter=sar.parameter.parameter)]
    return [c_scan(run, frequency=np.median(sar.frequencies_hz))]


def _one_point(reading: Reading) -> tuple[Indices, str]:
    """The chosen point, and where it is in words."""
    point = reading.settings.point
    if point is None:
        point = reading.layout.nearest(reading.settings.at)
    elif point not in reading.finished:
        run = reading.sar.run
        cause = "is not measured, or damaged" if point < len(run) else f"is past {len(run) - 1}"
        raise InputError(f"point {point} of {run.path} {cause}")
    place = reading.layout.describe(point)
    return np.array([point]), f"at {place}" if place else f"of point {point}"


def _ranges(profiler: RangeProfiler) -> dict[str, Any]:
    return {"range_m": ("range_m", profiler.ranges_m, {"units": "m"})}
