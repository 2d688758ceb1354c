"""From a run of a slab to its permittivity and loss."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from echobench.acquire.parameters import parameters_of
from echobench.acquire.runfile.reader import Indices, Run
from echobench.analysis.projection import origin_of
from echobench.analysis.settings import RunSettings
from echobench.errors import InputError
from echobench.model import Length, Model
from echobench.process.dielectric.reflection import Backing, from_two_faces
from echobench.process.dielectric.result import Dielectric, Spectrum
from echobench.process.dielectric.transmission import from_transmission
from echobench.process.numerics import Complexes, phasor
from echobench.process.sar import thresholds
from echobench.process.sar.corrections import corrected
from echobench.process.sar.material.layers import from_surface, over_material
from echobench.process.sar.material.settling import with_surface
from echobench.process.sar.material.surface import Surface
from echobench.process.sar.scan import SarScan, pick_rows
from echobench.process.sar.settings import Extent
from echobench.rigs.thz.sar.calibration import matching
from echobench.rigs.thz.sar.focusing import Focusing
from echobench.rigs.thz.sar.run import RunSource, SarRun
from echobench.rigs.thz.sar.twins import counterpart

MOST_POINTS = 2000
# A sweep is like the median if it differs by less than this share, and most must be.
ALIKE, MOST = 0.3, 0.6


class Sample(Model):
    """What is known of a slab."""

    thickness: Annotated[Length, Field(ge=1e-6, le=1)]
    thickness_uncertainty: Annotated[Length, Field(ge=0)] = 0.0
    backing: Backing = "air"
    y: Extent | None = None
    z: Extent | None = None


def permittivity(
    run: RunSource, thickness: float | str, through: RunSource | None = None, **settings: Any
) -> Dielectric:
    """The permittivity and the loss tangent of a flat slab of that `thickness`.

    They come from the echoes of its two faces, or from transmission if `through` is a run with no
    sample. One point is enough; of a scan, the median counts, so small flaws do not.

    `thickness_uncertainty` goes into the result's. `backing` is "air" or "metal". `y` and `z` limit
    the points that count. Other `settings`, such as `surface`, `delay` and `parameter`, are as for
    `image`, and go before those that are kept. Nothing is kept from here.
    """
    run, given = Run.of(run), {k: v for k, v in settings.items() if v is not None}
    own = {name: given.pop(name) for name in Sample.model_fields.keys() & given.keys()}
    sample = Sample.build(thickness=thickness, **own)
    if through is not None:
        if idle := ({*own} & {"backing"}) | ({*given} & {"surface", "empty", "calibration"}):
            raise InputError(f"{min(idle)} means nothing in transmission: leave it out")
        passing = [p.parameter for p in parameters_of(run).values() if len({*p.parameter[1:]}) > 1]
        if not passing and "plan" in run.attributes:
            raise InputError(f'{run.path} has no transmission: add "S21" to sweep.parameters')
        given = {"parameter": next(iter(passing), None), "empty": None, "calibration": None} | given
    choices = RunSettings(run, given)
    with choices.in_use():
        focusing = Focusing(run, choices)
        points = _within(focusing.sar, sample)
        if through is None:
            found = _from_echoes(focusing, points, sample)
        else:
            found = _from_passage(focusing, points, sample, Run.of(through))
    share = sample.thickness_uncertainty / sample.thickness
    said = [*found.evidence, f"The run is {origin_of(run)}."]
    if not share:
        said.insert(-1, "The thickness is taken as exact: each 1 % in it is up to 2 % here.")
    return replace(found.with_thickness_error(share, through is not None), evidence=tuple(said))


def _within(sar: SarRun, sample: Sample) -> Indices:
    points = sar.finished()
    for axis, extent in enumerate((sample.y, sample.z), 1):
        if extent:
            at = sar.positions_m[points, axis]
            points = points[(min(extent) - 1e-9 <= at) & (at <= max(extent) + 1e-9)]
    if not len(points):
        raise InputError(f"{sar.run.path} has no finished point within that y and z")
    return np.sort(np.random.default_rng(0).permutation(points)[:MOST_POINTS])


def _median(sweeps: Complexes) -> Spectrum:
    median = np.median(sweeps.real, axis=0) + 1j * np.median(sweeps.imag, axis=0)
    if not median.any():
        raise InputError("the sweeps are all zero")
    return np.asarray(median, complex)


def _from_echoes(focusing: Focusing, points: Indices, sample: Sample) -> Dielectric:
    focusing.sar = focusing.sar.aligned(points)
    scan = focusing.sar.scan(points, 1.0)
    if len(np.unique(scan.frequencies_hz)) < thresholds.FEWEST_FREQUENCIES:
        raise InputError(f"to part two faces takes {thresholds.FEWEST_FREQUENCIES} frequencies")
    stated = focusing.settings.surface
    air = {"background": "none", "surface": "auto" if stated is None else stated}
    found = with_surface(scan, focusing.settings.model_copy(update=air))
    surface = Surface.of(found.settings)
    assert surface
    level = from_surface(corrected(scan, found.settings), surface)
    sweep = _median(pick_rows(level.sweeps, np.flatnonzero(over_material(level))))
    distance = float(surface.echo_ranges(scan).mean())
    sine = float(np.linalg.norm(scan.middles_m - scan.positions_m, axis=1).mean()) / distance
    k = scan.spatial_frequencies
    return from_two_faces(sweep, k, sample.thickness, distance, sample.backing, sine)


def _from_passage(focusing: Focusing, points: Indices, sample: Sample, run: Run) -> Dielectric:
    sar, settings = focusing.sar, focusing.settings
    scan = sar.scan(points, 1.0)
    other = SarRun.of(run, parameter=counterpart(sar.run, sar.parameter.parameter, run))
    columns = matching(sar.frequencies_hz, other.frequencies_hz, str(run.path))
    theirs = other.finished()
    through = _median(other.sweeps(theirs[:: 1 + len(theirs) // MOST_POINTS])[:][:, columns])
    sweeps = scan.sweeps[:]
    passed = _median(sweeps)
    alike = np.linalg.norm(sweeps - passed, axis=1) < ALIKE * np.linalg.norm(passed)
    if alike.mean() < MOST:
        raise InputError(
            "what comes through differs from point to point, or is lost in noise: give the y and "
            "z of an even part of the sample"
        )
    if settings.conjugate:
        passed, through = passed.conj(), through.conj()
    distance = _distance(scan, through * phasor(scan.frequencies_hz * (settings.delay or 0.0)))
    if distance <= sample.thickness:
        raise InputError("the antennas seem nearer than the slab is thick: state receiver_offset")
    return from_transmission(passed, through, scan.spatial_frequencies, sample.thickness, distance)


def _distance(scan: SarScan, through: Spectrum) -> float:
    """Between the antennas: as stated, or else by the delay of the reference."""
    if scan.receivers_m is not None:
        return float(np.linalg.norm(scan.receivers_m - scan.positions_m, axis=1).mean())
    k, order = np.unique(scan.spatial_frequencies, return_index=True)
    if len(k) < 2:
        raise InputError("one frequency cannot tell a slab's permittivity: sweep a band")
    turns = -np.angle(np.vdot(through[order][:-1], through[order][1:])) / (2 * np.pi)
    return float(2 * (turns % 1) / np.median(np.diff(k)))
