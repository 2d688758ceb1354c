"""Turning the objects one way is carrying the antenna round them the other way."""

from dataclasses import replace

import numpy as np

from echobench.process.numerics import Floats
from echobench.process.sar.scan import SarScan


def in_object_frame(places_m: Floats, angles_rad: Floats, axis_m: tuple[float, float]) -> Floats:
    """(point, 3) places in the room, as the objects see them when turned by these angles."""
    axis = complex(*axis_m)
    turned = axis + (places_m[:, 0] + 1j * places_m[:, 1] - axis) * np.exp(-1j * angles_rad)
    return np.column_stack([turned.real, turned.imag, places_m[:, 2]])


def as_objects_see(scan: SarScan, angles_rad: Floats, axis_m: tuple[float, float]) -> SarScan:
    senders, *receivers = (in_object_frame(each, angles_rad, axis_m) for each in scan.antennas_m)
    return replace(scan, positions_m=senders, receivers_m=receivers[0] if receivers else None)
