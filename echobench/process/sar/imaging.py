"""From sweeps to a volume: corrections, the choice of grid, and focusing."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from echobench.errors import InputError
from echobench.process.numerics import Complexes, Floats
from echobench.process.sar.corrections import corrected, windowed
from echobench.process.sar.estimate import Estimate
from echobench.process.sar.framing import choose_grid, voxel_axes, widened
from echobench.process.sar.gate import Gate
from echobench.process.sar.material.layers import without_layers
from echobench.process.sar.material.rays import Rays
from echobench.process.sar.material.settling import settle
from echobench.process.sar.material.surface import Surface
from echobench.process.sar.reconstruction import focus
from echobench.process.sar.scan import SarScan, Sweeps, in_threads, row_blocks
from echobench.process.sar.settings import ImageSettings
from echobench.process.sar.volume import Volume

_DEFAULTS = ImageSettings()
# A wider volume is kept only if it holds a clearly brighter peak.
MOST_WIDENINGS, WORTH_WIDENING = 4, 1.02
WIDENED = "The volume was widened, as its peak lay on its edge."
AT_THE_END = "The peak lies at an end of the stated range: what is brightest may lie outside it."


def form_image(
    sweeps: Sweeps,
    frequencies_hz: ArrayLike,
    positions_m: ArrayLike,
    settings: ImageSettings = _DEFAULTS,
    receivers_m: ArrayLike | None = None,
) -> Volume:
    """The image of (point, frequency) `sweeps`, on a grid that `settings` give or leave open."""
    scan = SarScan.checked(
        sweeps, frequencies_hz, positions_m, receivers_m, settings.ambient_permittivity
    )
    return volume_of(scan, settings)


def volume_of(
    scan: SarScan,
    settings: ImageSettings,
    found: Estimate | None = None,
    weights: Floats | None = None,
) -> Volume:
    """`found` is the estimate for these settings, if it has been made already.

    `weights` say how much each point counts.
    """
    if settings.axis:
        raise InputError("a turntable's axis needs its angles, which only a run holds")
    found = found or settle(scan, settings)
    scan, surface = corrected(scan, found.settings), Surface.of(found.settings)
    if surface and settings.remove_surface:
        scan = without_layers(scan, surface)
    scan = windowed(scan, found.settings, weights)

    def formed(grid: ImageSettings) -> Volume:
        axes = voxel_axes(grid)
        image, method = focus(scan, axes, grid.method, grid.widest_angle, surface)
        return Volume(image, *axes, grid, method, evidence=found.evidence)

    volume = formed(choose_grid(scan, found.settings))
    for _ in range(MOST_WIDENINGS if scan.faces_scene else 0):
        wider = widened(scan, settings, volume)
        trial = wider and formed(wider)
        if not trial or trial.peak().amplitude < WORTH_WIDENING * volume.peak().amplitude:
            break
        volume = replace(trial, evidence=(*found.evidence, WIDENED))
    if settings.range and len(volume.x_m) > 2 and volume.peak().x_m in volume.x_m[[0, -1]]:
        return replace(volume, evidence=(*volume.evidence, AT_THE_END))
    return volume


def resolve_settings(
    sweeps: Sweeps,
    frequencies_hz: ArrayLike,
    positions_m: ArrayLike,
    settings: ImageSettings = _DEFAULTS,
    receivers_m: ArrayLike | None = None,
) -> ImageSettings:
    """The settings that `form_image` would use, with every choice filled in."""
    scan = SarScan.checked(
        sweeps, frequencies_hz, positions_m, receivers_m, settings.ambient_permittivity
    )
    return choose_grid(scan, settle(scan, settings).settings)


class SweepReducer:
    """Shortens each sweep, once, to what one volume needs; for scans that are still growing.

    `positions_m` are all the positions that the scan will visit, and `settings` come from
    `resolve_settings` or a `Volume`. Reduced rows may be cached and concatenated in any order.
    """

    def __init__(
        self,
        frequencies_hz: ArrayLike,
        positions_m: ArrayLike,
        settings: ImageSettings,
        receivers_m: ArrayLike | None = None,
    ) -> None:
        planned = SarScan.blank(
            frequencies_hz, positions_m, receivers_m, settings.ambient_permittivity
        )
        self.settings, self._planned = settings, planned
        near, far = planned.range_span(voxel_axes(settings))
        if surface := Surface.of(settings):
            # The surface's own echo is kept too, since it may yet have to be taken out.
            rays, own = (
                Rays.between(planned, voxel_axes(settings), surface),
                surface.echo_ranges(planned),
            )
            near, far = min(rays.near, own.min()), max(rays.far, own.max())
        gate = Gate(planned.spatial_frequencies, near, far, keep_positive=True)
        self._gate = gate if gate.size < len(gate.measured) else None
        # What a sweep needs alone is done in `reduce`; what takes all of them, in `form_image`.
        self._each = settings.model_copy(update={"background": "none", "aperture_window": "none"})
        done = {"conjugate": False, "delay": 0.0, "window": "none"}
        self._all = settings.model_copy(update=done | {"background": settings.background or "none"})

    @property
    def frequencies_hz(self) -> Floats:
        """The frequencies of reduced sweeps."""
        if self._gate is None:
            return self._planned.frequencies_hz
        return self._gate.spatial_frequencies * self._planned.speed / 2

    def reduce(self, sweeps: Sweeps) -> Complexes:
        """Any rows of the scan, conjugated, delayed, windowed and gated."""
        measured = len(self._planned.frequencies_hz)
        if len(sweeps.shape) != 2 or sweeps.shape[1] != measured:
            raise InputError(f"sweeps must be shaped (points, {measured}), not {sweeps.shape}")
        scan = windowed(corrected(replace(self._planned, sweeps=sweeps), self._each), self._each)
        reduced = np.empty((sweeps.shape[0], len(self.frequencies_hz)), np.complex64)

        def fill(rows: slice) -> None:
            block = self._gate(scan.sweeps, rows) if self._gate else scan.sweeps[rows]
            # Images are means over frequency, so fewer frequencies must each count for less.
            reduced[rows] = block * (reduced.shape[1] / measured)

        in_threads(fill, row_blocks(sweeps))
        return reduced

    def form_image(
        self, reduced: Sweeps, positions_m: ArrayLike, receivers_m: ArrayLike | None = None
    ) -> Volume:
        """What `form_image` gives for the original rows of `reduced`."""
        volume = form_image(reduced, self.frequencies_hz, positions_m, self._all, receivers_m)
        return replace(volume, settings=self.settings)
