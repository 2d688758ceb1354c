"""A transmission scan as maps of level, phase and delay, against a through reference."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np
import xarray as xr

from echobench.acquire.parameters import parameters_of
from echobench.acquire.runfile.reader import Indices, Run
from echobench.analysis.settings import Kept, RunSettings
from echobench.errors import InputError
from echobench.files import printable
from echobench.instruments.vna import is_reflection
from echobench.process.numerics import Complexes, slices
from echobench.process.profiles import BLOCK_VALUES, RangeProfiler
from echobench.process.sar.sampling import SPEED_OF_LIGHT
from echobench.process.sar.scan import mean_sweep
from echobench.rigs.thz.sar.calibration import matching
from echobench.rigs.thz.sar.reading import Reading
from echobench.rigs.thz.sar.run import RunSource, SarRun
from echobench.rigs.thz.sar.twins import NO_TWIN, counterpart, twins_of
from echobench.rigs.thz.sar.unfocused_settings import Place
from echobench.units import FREQUENCY

EARLY = 0.125
"""The share of the unambiguous delay that counts as ahead of the reference. Samples only delay."""


def transmission(
    run: RunSource,
    through: RunSource | None = None,
    clear: str | Mapping[str, Any] | None = None,
    **settings: Any,
) -> xr.Dataset:
    """Maps of what a sample does to the wave through it: `level_db`, `phase_deg` and `delay_s`.

    The reference is a run with no sample (`through`), or a place in this scan where there is none
    (`clear`, such as "y=-40mm,z=0mm"). Left out, it is the one that is kept for the run.
    The level is of the band's energy, and the phase is at the band's middle, unless a `frequency`
    is given. The delay is that of the strongest path.
    Other `settings` are `parameter`, `conjugate`, `inverse`, `at`, `along` and `window`.
    """
    if idle := {key for key in ("empty", "calibration", "delay") if settings.get(key) is not None}:
        raise InputError(f"transmission takes no {min(idle)}: the reference does that job")
    run = Run.of(run)
    if through is None and clear is None:
        kept = RunSettings(
            run, {"parameter": settings.get("parameter") or _first_transmission(run)}
        )
        through, clear = kept.get("through"), kept.get("clear")
    if (through is None) == (clear is None):
        raise InputError(
            "a transmission scan needs one reference: a run with no sample (--through RUN.h5), "
            'or a place in this scan that is clear of it (--clear "y=-40mm,z=0mm")'
        )
    given = {"parameter": _first_transmission(run)} | {
        k: v for k, v in settings.items() if v is not None
    }
    return maps_of(run, through, clear, given)


def maps_of(
    run: Run,
    through: RunSource | None,
    clear: str | Mapping[str, Any] | None,
    given: Mapping[str, Any],
) -> xr.Dataset:
    """With neither reference, against the run's first point."""
    takes = "along", "at", "frequency", "window"
    reading = Reading(run, "transmission map", takes, {**given, "empty": None})
    # What would come off the sweeps is in the reference too.
    reading.conjugate ^= bool(reading.sar.calibration and reading.sar.calibration.conjugate)
    reading.sar, reading.delay_s = replace(reading.sar, calibration=None), 0.0
    plane, frequencies, chosen = reading.plane(), reading.frequencies_hz, reading.settings
    middle = (frequencies.min() + frequencies.max()) / 2
    column = reading.column_at(middle if chosen.frequency is None else chosen.frequency)
    profiler = None
    if np.ptp(frequencies):
        profiler = RangeProfiler.over(frequencies, SPEED_OF_LIGHT, chosen.window, before=EARLY)
    at_once = profiler.rows_at_once if profiler else BLOCK_VALUES // len(frequencies)
    if through is not None:
        against = printable((through := Run.of(through)).path.name)
        references = _through(reading, through, plane.finished, at_once)
    else:
        point = int(reading.finished[0])
        if clear is not None:
            point = reading.layout.nearest(Place.parse(clear, "clear", typed=False))
        against = reading.layout.describe(point) or f"point {point}"
        references = repeat(next(reading.blocks(np.array([point]))))

    ratios, delays = [], []
    band = slice(None) if chosen.frequency is None else [column]
    for sweeps, reference in zip(reading.blocks(plane.finished, at_once), references, strict=False):
        energy, full = (np.square(abs(each[:, band])).sum(axis=1) for each in (sweeps, reference))
        if not full.all():
            raise InputError(f"the reference ({against}) is all zero, so nothing came through it")
        cross = sweeps * reference.conj()
        ratios.append(np.sqrt(energy / full) * np.exp(1j * np.angle(cross[:, column])))
        if profiler:
            delays.append(2 * profiler.peaks(cross)[1] / SPEED_OF_LIGHT)

    at = f"at {FREQUENCY.format(frequencies[column], 6)}"
    level = "Level over the band" if profiler and chosen.frequency is None else f"Level {at}"
    data = reading.dataset(plane.labelled(np.concatenate(ratios)), level, f"Phase {at}")
    if profiler:
        delay = plane.labelled(np.concatenate(delays))
        data["delay_s"] = delay.assign_attrs(units="s", long_name="Added delay")
        data.attrs["shown"] += " delay"
    data.attrs["caption"] += f", against {against}" + (plane.where and f"; at {plane.where}")
    data.attrs["against"] = against
    return data.assign_attrs(frequency_hz=frequencies[column], scattered_over=plane.scattered_over)


def _first_transmission(run: Run) -> str | None:
    """The kept one, if that is one. An import need not know what its only parameter is."""
    held = [each.parameter for each in parameters_of(run).values()]
    kept = Kept.beside(run).chosen.get("parameter")
    if through := [name for name in held if not is_reflection(name)]:
        return kept if kept in through else through[0]
    if "plan" in run.attributes:
        raise InputError(f'{run.path} has only {", ".join(held)}: add "S21" to sweep.parameters')
    return None


def _through(reading: Reading, run: Run, points: Indices, at_once: int) -> Iterator[Complexes]:
    """Block by block: its sweeps at the same places, or its mean if it was measured elsewhere."""
    own = reading.sar
    parameter = counterpart(own.run, own.parameter.parameter, run)
    other = SarRun.of(run, inverse=own.geometry.inverse, parameter=parameter)
    # Where its receiver stood need not be stated twice.
    own, other = (replace(each, calibration=None, receivers_m=None) for each in (own, other))
    columns = matching(own.frequencies_hz, other.frequencies_hz, str(run.path))
    twins = twins_of(own, points, other, other.finished_once)
    if NO_TWIN in twins:
        blocks: Iterator[Complexes] = repeat(mean_sweep(other.sweeps(other.finished_once))[None])
    else:
        sweeps = other.sweeps(twins)
        blocks = (sweeps[rows] for rows in slices(len(points), at_once))
    return ((each.conj() if reading.conjugate else each)[:, columns] for each in blocks)
