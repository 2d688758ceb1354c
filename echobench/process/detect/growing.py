"""The volume in which objects are sought, from a scan that may still be growing."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.process.detect.depths import Depths, depths_to_search
from echobench.process.detect.ghosts import Ghosts, ghosts_in
from echobench.process.detect.normalising import band_taper, range_normalised
from echobench.process.numerics import Floats
from echobench.process.sar.estimate import Estimate
from echobench.process.sar.estimate.reading import NoEcho
from echobench.process.sar.framing import choose_grid
from echobench.process.sar.imaging import SweepReducer
from echobench.process.sar.material.layers import from_surface
from echobench.process.sar.material.settling import settle
from echobench.process.sar.material.surface import Surface
from echobench.process.sar.sampling import Resolution, resolution
from echobench.process.sar.scan import SarScan, Sweeps, in_threads, read_rows, row_blocks
from echobench.process.sar.settings import ImageSettings

Points = NDArray[np.intp]
# Views wide enough to resolve finer than this add nothing to recognition.
FINEST_M = 1.2e-3
RANGE_PITCH_CELLS = 0.8
# An aperture is broad once it spans this share of the plan. Until it is, and has over FEW
# positions, a range that is in doubt is no error.
LEAST_SPAN, FEW = 0.25, 1000
FEWEST_TO_NORMALISE = 16
# Flexing cables and uneven stages leave less than this share of a face that is taken out.
LEFT_OF_FACE = 0.1


@dataclass(frozen=True, eq=False)
class SearchVolume:
    amplitude: NDArray[np.float32]
    """(x, y, z). If range-normalised, the RMS of its noise is 1."""
    x_m: Floats
    y_m: Floats
    z_m: Floats
    resolution_m: tuple[float, float, float]
    points: int
    normalised: bool
    depths: Depths
    broad: bool = True
    """Whether the positions so far span enough of the aperture to give things a shape."""
    ghosts: Ghosts | None = None
    evidence: tuple[str, ...] = ()
    """What was chosen because the settings left it open, and why."""
    slabs: tuple["SearchVolume", ...] = ()
    """Where x has gaps, a view of each stretch. The other fields then describe the nearest."""
    surface: Surface | None = None
    least_flaw: float = 0.0
    """In a material: the amplitude that what is left of its faces may have."""

    @property
    def axes(self) -> tuple[Floats, Floats, Floats]:
        return self.x_m, self.y_m, self.z_m

    @property
    def pitch_m(self) -> Floats:
        return np.array([axis[1] - axis[0] if len(axis) > 1 else 1e-3 for axis in self.axes])

    def slab_at(self, x_m: float) -> "SearchVolume":
        return min(self.slabs, key=lambda slab: np.abs(slab.x_m - x_m).min(), default=self)


class GrowingVolume:
    """Keeps each sweep gated to the volume. `read(points)` gives rows of the planned scan.

    The depths are chosen again each time the points have doubled, and when the scan is whole, so
    a sweep is read about twice in all, and the last view does not depend on the earlier ones.
    """

    def __init__(
        self,
        read: Callable[[Points], Sweeps],
        frequencies_hz: Floats,
        positions_m: Floats,
        settings: ImageSettings,
        receivers_m: Floats | None = None,
        normalised: bool = True,
        estimator: Callable[[SarScan, ImageSettings], Estimate] = settle,
    ) -> None:
        planned = SarScan.blank(
            frequencies_hz, positions_m, receivers_m, settings.ambient_permittivity
        )
        self._planned, self._read = planned, read
        self._settings, self._estimator = settings, estimator
        steps = np.diff(planned.frequencies_hz)
        even = len(steps) + 1 >= FEWEST_TO_NORMALISE and np.ptp(steps) < 0.05 * abs(steps.mean())
        in_air = settings.surface is None
        if normalised and not in_air:
            # What evens out a material's volume is to take away its faces.
            self._settings = settings.model_copy(update={"remove_surface": True})
        self._may_normalise = bool(normalised and even and planned.faces_scene and in_air)
        self._points = np.empty(0, np.intp)
        self._chosen_at = 0
        self._slabs: list[_Slab] = []
        self._evidence: tuple[str, ...] = ()

    def add(self, points: Points) -> None:
        self._points = np.append(self._points, points)

    def view(self) -> SearchVolume | None:
        """None while the points so far show no echo, or leave its range in doubt."""
        count, total = len(self._points), len(self._planned.positions_m)
        if not self._slabs or count >= 2 * self._chosen_at or self._chosen_at < count == total:
            self._choose_slabs()
        if not self._slabs:
            return None
        scan = self._scan()
        for slab in self._slabs:
            slab.keep(self._read(self._points[slab.kept :]))
        views = [slab.view(scan, self._is_broad(scan)) for slab in self._slabs]
        whole = replace(views[0], evidence=self._evidence)
        if len(views) == 1:
            return whole
        amplitude = np.concatenate([view.amplitude for view in views])
        x_m = np.concatenate([view.x_m for view in views])
        return replace(whole, amplitude=amplitude, x_m=x_m, slabs=tuple(views))

    def _is_broad(self, scan: SarScan) -> bool:
        spans, planned = (np.ptp(each.antenna_box, axis=0) for each in (scan, self._planned))
        return bool((spans >= LEAST_SPAN * planned).all())

    def _scan(self) -> SarScan:
        return self._planned.subset(self._points, self._read(self._points))

    def _choose_slabs(self) -> None:
        self._points.sort()
        scan, planned, given = self._scan(), self._planned, self._settings
        self._chosen_at, self._slabs = len(self._points), []
        try:
            found = self._estimator(scan, given)
        except NoEcho:
            return
        except InputError:
            # The first few positions leave the range in doubt, where more may settle it.
            enough = min(FEW, len(planned.positions_m))
            if self._is_broad(scan) and len(self._points) >= enough:
                raise
            return
        # The grid suits the whole of the planned aperture, and not the points so far.
        settled = {"conjugate", "delay", "background", "surface", "surface_tilt"}
        reading = found.settings.model_dump(include=settled)
        settings = given.model_copy(update=reading | {"slabs": None})
        if given.range or not planned.faces_scene:
            stated = given.slabs or [given.range or tuple(planned.antenna_box[:, 0])]
            depths = [Depths(*slab) for slab in stated]
        elif given.surface is not None and found.settings.range:
            depths = [Depths(*found.settings.range)]
        else:
            depths = depths_to_search(scan, found.settings)
        if not depths:
            return
        grid, normalised = _grid(planned, settings, depths, self._may_normalise)
        self._slabs = [_Slab(planned, scan, grid, each, normalised) for each in depths]
        self._evidence = found.evidence


def _distance(planned: SarScan, depths: Depths) -> float:
    """From the aperture to the nearest depth."""
    return max(abs(depths.near_m - planned.antenna_box[0, 0]), 1e-3)


def _resolution(planned: SarScan, side_m: float, depths: Depths) -> Resolution:
    return resolution(*planned.band_hz, side_m, _distance(planned, depths), planned.permittivity)


def _grid(
    planned: SarScan, settings: ImageSettings, depths: list[Depths], may_normalise: bool
) -> tuple[ImageSettings, bool]:
    """The grid that all slabs share, and whether sweeps are range-normalised."""
    chosen: dict[str, object] = {"range": (depths[0].near_m, depths[-1].far_m)}
    along, across = _resolution(planned, np.ptp(planned.antenna_box, axis=0).max(), depths[0])
    # Where focus tells the depth far better than the band does, normalising only adds ghosts.
    normalised = bool(may_normalise and along <= 2 * max(across, FINEST_M))
    if normalised:
        sine = planned.speed / planned.frequencies_hz.mean() / (4 * FINEST_M)
        chosen["widest_angle"] = settings.widest_angle or (math.asin(sine) if sine < 0.3 else None)
        chosen["range_pitch"] = settings.range_pitch or min(RANGE_PITCH_CELLS * along, 5e-3)
    return choose_grid(planned, settings.model_copy(update=chosen)), normalised


class _Slab:
    """The sweeps so far, gated to one stretch of depth."""

    def __init__(
        self, planned: SarScan, scan: SarScan, grid: ImageSettings, depths: Depths, normalised: bool
    ) -> None:
        self._planned, self._depths, self._normalised = planned, depths, normalised
        self._mean: complex | NDArray[np.complex64] = 0j
        self._taper = band_taper(planned.frequencies_hz).astype(np.float32) if normalised else 1.0
        assert grid.range
        assert grid.range_pitch
        skipped = math.floor((depths.near_m - grid.range[0]) / grid.range_pitch)
        near_m = grid.range[0] + skipped * grid.range_pitch
        chosen: dict[str, object] = {"range": (near_m, depths.far_m)}
        if normalised and grid.background == "mean":
            # The mean has to go before the sweeps are range-normalised.
            sums = [read_rows(scan.sweeps, rows).sum(0) for rows in row_blocks(scan.sweeps)]
            self._mean, chosen["background"] = np.sum(sums, 0) / len(scan.positions_m), "none"
        own = grid.model_copy(update=chosen)
        geometry = planned.frequencies_hz, planned.positions_m
        self._reducer = SweepReducer(*geometry, own, planned.receivers_m)
        # Pages that are never written take no memory.
        shape = len(planned.positions_m), len(self._reducer.frequencies_hz)
        self._reduced = np.empty(shape, np.complex64)
        self.kept = 0

    def keep(self, sweeps: Sweeps) -> None:
        kept = self._reduced[self.kept :]

        def fill(rows: slice) -> None:
            reduced = self._reducer.reduce((read_rows(sweeps, rows) - self._mean) * self._taper)
            kept[rows] = range_normalised(reduced) if self._normalised else reduced

        in_threads(fill, row_blocks(sweeps))
        self.kept += sweeps.shape[0]

    def view(self, scan: SarScan, broad: bool) -> SearchVolume:
        planned, depths, reduced = self._planned, self._depths, self._reduced[: self.kept]
        volume = self._reducer.form_image(reduced, scan.positions_m, scan.receivers_m)
        amplitude = np.abs(volume.image)
        if self._normalised:
            amplitude *= math.sqrt(self.kept)
        distance = _distance(planned, depths)
        widest = 2 * distance * math.tan(volume.settings.widest_angle or math.pi / 2)
        sides = np.ptp(scan.antenna_box, axis=0)[1:]
        y, z = (_resolution(planned, min(side, widest), depths) for side in sides)
        surface = Surface.of(volume.settings)
        index = surface.index if surface else 1.0
        return SearchVolume(
            amplitude,
            volume.x_m,
            volume.y_m,
            volume.z_m,
            resolution_m=(y.range_m / index, y.cross_range_m, z.cross_range_m),
            points=self.kept,
            normalised=self._normalised,
            depths=depths,
            broad=broad,
            ghosts=ghosts_in(scan, distance, depths.faint) if planned.faces_scene else None,
            surface=surface,
            least_flaw=LEFT_OF_FACE * self._face_amplitude(scan, surface) if surface else 0.0,
        )

    def _face_amplitude(self, scan: SarScan, surface: Surface) -> float:
        """An image holds of a flat echo its first Fresnel zone's share of the aperture."""
        rows = scan.sample(256)
        sample = scan.subset(rows, self._reduced[rows])
        level = from_surface(replace(sample, frequencies_hz=self._reducer.frequencies_hz), surface)
        echo = np.quantile(np.abs(level.sweeps[:].mean(axis=1)), 0.9)
        zone = scan.wavelength * surface.echo_ranges(sample).mean() / 2
        sides = np.ptp(scan.antenna_box[:, 1:], axis=0)
        return float(echo * np.sqrt(np.prod(zone / np.maximum(sides**2, zone))))
