"""Where the antennas of one S-parameter stood at each point of a run, in the scene's frame."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from echobench.acquire.parameters import parameters_of
from echobench.acquire.runfile.reader import Run
from echobench.acquire.setup import setup_of
from echobench.errors import InputError
from echobench.instruments.vna import Parameter, is_reflection, receiver_port, source_port
from echobench.model import Length, Model
from echobench.process.numerics import Floats

Offset = tuple[float, float, float]


class Geometry(Model):
    inverse: bool | None = None
    """Whether the stages moved the scene, and not the antenna. By default, as the bench says."""
    receiver_offset: tuple[Length, Length, Length] | None = None
    """The x, y and z of a separate receiver, from the transmitter."""
    transmitter_offset: tuple[Length, Length, Length] | None = None
    """Of a second module that transmits, from the antenna whose positions the run holds."""


@dataclass(frozen=True)
class Antennas:
    positions_m: Floats
    receivers_m: Floats | None
    geometry: Geometry

    @classmethod
    def of(cls, run: Run, parameter: Parameter, inverse: bool | None, receiver_offset: Any) -> Self:
        inverse = setup_of(run).stages_carry == "scene" if inverse is None else inverse
        if receiver_offset is None and "receivers_m" not in run.extents:
            receiver_offset = parameter.receiver_offset
        geometry = Geometry.build(
            inverse=inverse,
            receiver_offset=receiver_offset,
            transmitter_offset=_transmitter_offset(run, parameter.parameter),
        )
        stages, offset = run.constant("positions_m"), geometry.receiver_offset
        positions = -stages if geometry.inverse else stages
        if geometry.transmitter_offset:
            positions = positions + geometry.transmitter_offset
        receivers = None if offset is None else positions + offset
        if "receivers_m" in run.extents:
            if offset is not None:
                raise InputError(f"{run.path} has receivers of its own, so it takes no offset")
            receivers = run.constant("receivers_m") + (positions - stages)
        return cls(positions, receivers, geometry)


def hears_echoes(parameter: str, receiver_offset: Offset | None, scene_m: float = 0.0) -> bool:
    """Whether it is a reflection, or has its receiver beside the transmitter and not facing it.

    One that stands well ahead faces it, unless the scene is known to begin beyond, at `scene_m`.
    """
    if is_reflection(parameter):
        return True
    if receiver_offset is None:
        return False
    x, y, z = receiver_offset
    return x <= max(math.hypot(y, z), scene_m)


def _transmitter_offset(run: Run, parameter: str) -> Offset | None:
    """The offset of S21's receiver also says where S22 and S12 are sent from."""
    first, sender = setup_of(run).antenna_port, source_port(parameter)
    for link in parameters_of(run).values() if first != sender else ():
        ports = source_port(link.parameter), receiver_port(link.parameter)
        if not link.receiver_offset or {*ports} != {first, sender}:
            continue
        sign = 1 if ports[0] == first else -1
        x, y, z = (sign * np.array(link.receiver_offset)).tolist()
        if hears_echoes(link.parameter, (x, y, z)):
            return x, y, z
    return None
