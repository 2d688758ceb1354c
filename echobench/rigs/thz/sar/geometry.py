"""What depends on the shape of the aperture: a plane, several planes, or a turntable."""

from dataclasses import dataclass, replace

import numpy as np

from echobench.errors import InputError
from echobench.files import printable
from echobench.process.numerics import Floats
from echobench.process.sar import imaging
from echobench.process.sar.estimate import Estimate
from echobench.process.sar.framing import choose_grid
from echobench.process.sar.material.settling import settle
from echobench.process.sar.scan import ChosenRows, SarScan
from echobench.process.sar.settings import ImageSettings
from echobench.process.sar.volume import Volume
from echobench.process.turntable import imaging as turntable
from echobench.process.turntable.axis import USUAL_SENSE, locate_axis
from echobench.rigs.thz.sar.run import SarRun
from echobench.rigs.thz.sar.statements import statements


@dataclass(frozen=True)
class Views:
    """A scan with the antenna's places in the room, and what else decides what each point saw."""

    scan: SarScan
    angles_rad: Floats | None
    """Of the turntable at each point, if it turns."""
    looks_along_x: bool
    """An imported scan may have come from antennas that surround the scene."""
    weights: Floats | None = None

    def settle(self, settings: ImageSettings, pin: SarRun | None = None) -> Estimate:
        """The settings, with what they leave open found from the data."""
        if self.angles_rad is not None:
            if settings.surface is not None:
                raise InputError("a flat surface cannot be imaged through on a turntable")
            found = _by_pin(pin, settings) if pin else Estimate(settings)
            located = locate_axis(self.scan, self.angles_rad, found.settings)
            located = replace(located, evidence=found.evidence + located.evidence)
            return turntable.choose_grid(self.scan, self.angles_rad, located)
        if settings.axis or settings.reverse_rotation or pin:
            raise InputError("the scan turns no turntable, so it takes no axis, pin or sense")
        if self.looks_along_x and not self.scan.faces_scene:
            return _by_one_plane(self.scan, settings)
        return settle(self.scan, settings)

    def volume(self, settings: ImageSettings, found: Estimate) -> Volume:
        if self.angles_rad is not None:
            return turntable.volume_of(self.scan, self.angles_rad, found, self.weights)
        return imaging.volume_of(self.scan, settings, found, self.weights)


def is_plane(sar: SarRun) -> bool:
    """Whether the whole of the run will be a scan in one plane, as far as is known."""
    planned = SarScan.blank(sar.frequencies_hz, sar.positions_m, sar.receivers_m, 1.0)
    return sar.angles_rad is None and (planned.faces_scene or not sar.looks_along_x)


def _by_pin(pin: SarRun, settings: ImageSettings) -> Estimate:
    name = printable(pin.run.path.name)
    if pin.angles_rad is None:
        raise InputError(f"{name} is no scan of a pin on a turntable: its table does not turn")
    stated = {key: value for key, (value, _) in statements(pin).items()}
    # The pin need not stand where the objects do, but it is seen through the same cables.
    own = {"axis": None, "range": stated.get("range")}
    own |= {
        k: stated[k]
        for k in ("delay", "antenna_reach")
        if k in stated and getattr(settings, k) is None
    }
    points = pin.finished()
    scan = pin.scan(points, settings.permittivity)
    try:
        found = locate_axis(scan, pin.angles_rad[points], settings.model_copy(update=own), True)
    except InputError as error:
        raise InputError(f"the pin in {name}: {error}") from None
    shown = found.settings.model_copy(update={"range": settings.range})
    if USUAL_SENSE in found.evidence:
        # The objects' own scan may yet show it.
        shown = shown.model_copy(update={"reverse_rotation": None})
    said = [each for each in found.evidence if each != USUAL_SENSE]
    return Estimate(shown, (f"The axis is that of the pin in {name}.", *said))


def _by_one_plane(scan: SarScan, settings: ImageSettings) -> Estimate:
    """The search needs a plane. The sum that follows takes every point from where it was."""
    x = scan.middles_m[:, 0]
    side = float(np.ptp(scan.antenna_box[:, 1:], axis=0).max())
    for depth in side / 20 + scan.wavelength, scan.wavelength / 2:
        layers = np.floor((x - x.min()) / depth).astype(np.intp)
        rows = np.flatnonzero(layers == np.bincount(layers).argmax())
        plane = scan.subset(rows, ChosenRows(scan.sweeps, rows))
        if plane.faces_scene:
            break
    y, z = (tuple(ends) for ends in scan.antenna_box.T[1:].tolist())
    whole = settings.model_copy(update={"y": settings.y or y, "z": settings.z or z})
    found = settle(plane, whole)
    where = f"What is not stated comes from the points at x = {x[rows].mean() * 1e3:z.1f} mm."
    evidence = (where, *found.evidence) if found.evidence else ()
    return Estimate(choose_grid(plane, found.settings), evidence)
