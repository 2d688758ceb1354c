"""The volume in which objects are sought, from a scan that may still be growing."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.process.detect.depths import Depths, scene_depths
from echobench.process.detect.ghosts import Ghosts, ghosts_in
from echobench.process.detect.levelling import band_taper, levelled
from echobench.process.sar import ImageSettings, SweepReducer, Sweeps, resolution, resolve_settings
from echobench.process.sar.corrections import corrected
from echobench.process.sar.profile import MIN_FREQUENCIES, require_band
from echobench.process.sar.sampling import Resolution
from echobench.process.sar.scan import Floats, Scan, in_threads, read_rows, row_blocks

Points = NDArray[np.intp]
# Views wide enough to resolve finer than this add nothing to recognition.
FINEST_M = 1.2e-3
RANGE_PITCH_CELLS = 0.8
LEAST_SPAN, FEW = 0.25, 1000


@dataclass(frozen=True, eq=False)
class View:
    amplitude: NDArray[np.float32]
    """(x, y, z). If levelled, the RMS of its noise is 1."""
    x_m: Floats
    y_m: Floats
    z_m: Floats
    resolution_m: tuple[float, float, float]
    points: int
    levelled: bool
    depths: Depths
    broad: bool = True
    """Whether the positions so far span enough of the aperture to give things a shape."""
    ghosts: Ghosts | None = None
    evidence: tuple[str, ...] = ()
    """What was chosen because the settings left it open, and why."""

    @property
    def axes(self) -> tuple[Floats, Floats, Floats]:
        return self.x_m, self.y_m, self.z_m

    @property
    def pitch_m(self) -> Floats:
        return np.array([np.ptp(axis) / max(len(axis) - 1, 1) or 1e-3 for axis in self.axes])


class Survey:
    """Keeps each sweep gated to the volume. `read(points)` gives rows of the planned scan.

    The depths are chosen again each time the points have doubled, and when the scan is whole, so
    a sweep is read about twice in all, and the last view does not depend on the earlier ones.
    """

    def __init__(
        self, read: Callable[[Points], Sweeps], frequencies_hz: Floats, positions_m: Floats,
        settings: ImageSettings, receivers_m: Floats | None = None, level: bool = True,
    ) -> None:  # fmt: skip
        blank = np.broadcast_to(np.complex64(0), (len(positions_m), len(frequencies_hz)))
        self._planned = Scan.checked(
            blank, frequencies_hz, positions_m, receivers_m, settings.permittivity
        )
        self._read, self._settings = read, settings
        depth, *sides = np.ptp(self._planned.antenna_box, axis=0)
        self._planar = depth <= 0.1 * max(sides)
        if self._planar and not settings.range:
            require_band(frequencies_hz)
        steps = np.diff(self._planned.frequencies_hz)
        even = len(steps) + 1 >= MIN_FREQUENCIES and np.ptp(steps) < 0.05 * abs(steps.mean())
        self._may_level = bool(level and even and self._planar)
        self._points = np.empty(0, np.intp)
        self._framed_at = self._kept = 0
        self._depths: Depths | None = None

    def add(self, points: Points) -> None:
        self._points = np.append(self._points, points)

    def view(self) -> View | None:
        """None while no echo stands out from the noise."""
        count, total = len(self._points), len(self._planned.positions_m)
        if not self._depths or count >= 2 * self._framed_at or self._framed_at < count == total:
            self._frame()
        if not self._depths:
            return None
        self._keep(slice(self._kept, count))
        scan = self._scan(self._points)
        volume = self._reducer.form_image(self._reduced[:count], scan.positions_m, scan.receivers_m)
        amplitude = np.abs(volume.image)
        if self._level:
            amplitude *= math.sqrt(count)
        axes = volume.x_m, volume.y_m, volume.z_m
        ghosts = ghosts_in(scan, self._distance, self._depths.faint) if self._planar else None
        return View(
            amplitude, *axes, self._resolution(scan), count, self._level, self._depths,
            self._is_broad(scan), ghosts,
        )  # fmt: skip

    def _is_broad(self, scan: Scan) -> bool:
        spans, planned = (np.ptp(each.antenna_box, axis=0) for each in (scan, self._planned))
        return bool((spans >= LEAST_SPAN * planned).all())

    def _scan(self, points: Points) -> Scan:
        planned = self._planned
        receivers = None if planned.receivers_m is None else planned.receivers_m[points]
        return replace(
            planned, sweeps=self._read(points), positions_m=planned.positions_m[points],
            receivers_m=receivers,
        )  # fmt: skip

    @property
    def _distance(self) -> float:
        """From the aperture to the nearest depth."""
        assert self._depths
        return max(abs(self._depths.near_m - self._planned.antenna_box[0, 0]), 1e-3)

    def _resolution(self, scan: Scan) -> tuple[float, float, float]:
        """Of the positions so far, at the nearest depth."""
        widest = 2 * self._distance * math.tan(self._reducer.settings.widest_angle or math.pi / 2)
        y, z = (self._resolved(min(side, widest)) for side in np.ptp(scan.antenna_box, axis=0)[1:])
        return y.range_m, y.cross_range_m, z.cross_range_m

    def _resolved(self, side_m: float) -> Resolution:
        low, high = np.sort(self._planned.frequencies_hz)[[0, -1]]
        return resolution(low, high, side_m, self._distance, self._planned.permittivity)

    def _frame(self) -> None:
        self._points.sort()
        scan = self._scan(self._points)
        self._framed_at, self._kept, self._depths = len(self._points), 0, None
        self._depths = self._depths_in(scan)
        if self._depths:
            self._prepare(scan, self._depths)

    def _depths_in(self, scan: Scan) -> Depths | None:
        settings, box = self._settings, self._planned.antenna_box
        if settings.range or not self._planar:
            return Depths(*settings.range or box[:, 0])
        try:
            depths = scene_depths(corrected(scan, settings), bool(settings.delay))
        except InputError:
            # The first few positions leave the range in doubt, where more may settle it.
            if self._is_broad(scan) and len(self._points) >= min(
                FEW, self._planned.sweeps.shape[0]
            ):
                raise
            return None
        plane = box[:, 0].mean()
        return depths and depths._replace(near_m=plane + depths.near_m, far_m=plane + depths.far_m)

    def _prepare(self, scan: Scan, depths: Depths) -> None:
        """Choose the volume, and what is done to each sweep that is kept."""
        settings, planned = self._settings, self._planned
        chosen: dict[str, object] = {"range": depths[:2]}
        self._mean: complex | NDArray[np.complex64] = 0j
        self._taper: Floats | float = 1.0
        # Where focus tells the depth far better than the band does, levelling only adds ghosts.
        along, across = self._resolved(np.ptp(planned.antenna_box, axis=0).max())
        self._level = bool(self._may_level and along <= 2 * max(across, FINEST_M))
        if self._level:
            frequencies, speed = planned.frequencies_hz, planned.speed
            sine = speed / frequencies.mean() / (4 * FINEST_M)
            chosen["widest_angle"] = settings.widest_angle or (
                math.asin(sine) if sine < 0.3 else None
            )
            chosen["range_pitch"] = settings.range_pitch or min(RANGE_PITCH_CELLS * along, 5e-3)
            self._taper = band_taper(frequencies).astype(np.float32)
            if settings.background == "mean":
                # The mean has to go before the sweeps are levelled.
                sums = [read_rows(scan.sweeps, rows).sum(0) for rows in row_blocks(scan.sweeps)]
                self._mean, chosen["background"] = np.sum(sums, 0) / len(self._points), "none"
        geometry = planned.frequencies_hz, planned.positions_m
        unread = settings.model_copy(update=chosen | {"background": "none"})
        framed = resolve_settings(planned.sweeps, *geometry, unread, planned.receivers_m)
        framed = framed.model_copy(
            update={"background": chosen.get("background", settings.background)}
        )
        self._reducer = SweepReducer(*geometry, framed, planned.receivers_m)
        # Pages that are never written take no memory.
        shape = len(planned.positions_m), len(self._reducer.frequencies_hz)
        self._reduced = np.empty(shape, np.complex64)

    def _keep(self, part: slice) -> None:
        sweeps, kept = self._read(self._points[part]), self._reduced[part]

        def fill(rows: slice) -> None:
            reduced = self._reducer.reduce((read_rows(sweeps, rows) - self._mean) * self._taper)
            kept[rows] = levelled(reduced) if self._level else reduced

        in_threads(fill, row_blocks(sweeps))
        self._kept = part.stop
