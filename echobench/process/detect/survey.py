"""The volume in which objects are sought, from a scan that may still be growing."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.process.detect.depths import Depths, scene_depths
from echobench.process.detect.levelling import band_taper, levelled
from echobench.process.sar import ImageSettings, SweepReducer, Sweeps, resolution, resolve_settings
from echobench.process.sar.corrections import corrected
from echobench.process.sar.ranging import MIN_FREQUENCIES
from echobench.process.sar.scan import Floats, Scan, in_threads, read_rows, row_blocks

Points = NDArray[np.intp]
# Views wide enough to resolve finer than this add nothing to recognition.
FINEST_M = 1.2e-3
RANGE_PITCH_CELLS = 0.8
LEAST_SPAN = 0.25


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
        self._wide = len(np.unique(frequencies_hz)) >= MIN_FREQUENCIES
        depth, *sides = np.ptp(self._planned.antenna_box, axis=0)
        self._planar = depth <= 0.1 * max(sides)
        if self._planar and not (self._wide or settings.range):
            raise InputError(
                f"finding the range takes {MIN_FREQUENCIES} frequencies and this scan has "
                f"{len(frequencies_hz)}: give a range"
            )
        steps = np.diff(self._planned.frequencies_hz)
        even = self._wide and np.ptp(steps) < 0.05 * abs(steps.mean())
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
        spans, planned = (np.ptp(each.antenna_box, axis=0) for each in (scan, self._planned))
        return View(
            amplitude, *axes, self._resolution(scan), count, self._level, self._depths,
            bool((spans >= LEAST_SPAN * planned).all()),
        )  # fmt: skip

    def _scan(self, points: Points) -> Scan:
        planned = self._planned
        receivers = None if planned.receivers_m is None else planned.receivers_m[points]
        return replace(
            planned, sweeps=self._read(points), positions_m=planned.positions_m[points],
            receivers_m=receivers,
        )  # fmt: skip

    def _resolution(self, scan: Scan) -> tuple[float, float, float]:
        """Of the positions so far, at the nearest depth."""
        assert self._depths
        settings, (low, high) = self._reducer.settings, np.sort(scan.frequencies_hz)[[0, -1]]
        distance = max(abs(self._depths.near_m - scan.antenna_box[0, 0]), 1e-3)
        widest = 2 * distance * math.tan(settings.widest_angle or math.pi / 2)
        y, z = (
            resolution(low, high, min(side, widest), distance, scan.permittivity)
            for side in np.ptp(scan.antenna_box, axis=0)[1:]
        )
        return y.range_m, y.cross_range_m, z.cross_range_m

    def _frame(self) -> None:
        self._points.sort()
        settings, planned, scan = self._settings, self._planned, self._scan(self._points)
        self._framed_at, self._kept = len(self._points), 0
        if settings.range or not self._planar:
            self._depths = Depths(*settings.range or planned.antenna_box[:, 0])
        elif depths := scene_depths(corrected(scan, settings)):
            plane = planned.antenna_box[:, 0].mean()
            self._depths = depths._replace(near_m=plane + depths.near_m, far_m=plane + depths.far_m)
        else:
            self._depths = None
            return
        chosen: dict[str, object] = {"range": self._depths[:2]}
        self._mean: complex | NDArray[np.complex64] = 0j
        self._taper: Floats | float = 1.0
        # Where focus tells the depth far better than the band does, levelling only adds ghosts.
        side, distance = (
            np.ptp(planned.antenna_box, axis=0).max(),
            self._depths.near_m - planned.antenna_box[0, 0],
        )
        low, high = np.sort(planned.frequencies_hz)[[0, -1]]
        along, across = resolution(low, high, side, abs(distance), planned.permittivity)
        self._level = bool(self._may_level and along <= 2 * max(across, FINEST_M))
        if self._level:
            frequencies, speed = planned.frequencies_hz, planned.speed
            sine = speed / frequencies.mean() / (4 * FINEST_M)
            chosen["widest_angle"] = settings.widest_angle or (
                math.asin(sine) if sine < 0.3 else None
            )
            cell = speed / (2 * np.ptp(frequencies))
            chosen["range_pitch"] = settings.range_pitch or min(RANGE_PITCH_CELLS * cell, 5e-3)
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
