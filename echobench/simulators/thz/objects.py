"""From an entry in a scene to its specimen: its size, its parts, and the truth about it."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from echobench.simulators.thz import devices, sundries
from echobench.simulators.thz.settings import Kind, Scene, SceneObject
from echobench.simulators.thz.shapes import MM, Array, Parts, Size, turn

Span = tuple[float, float]


@dataclass(frozen=True)
class Design:
    build: Callable[[np.random.Generator, Size], Parts]
    thickness_mm: Span
    width_mm: Span
    height_per_width: Span


DESIGNS: dict[Kind, Design] = {
    "point": Design(sundries.point, (0, 0), (0, 0), (1, 1)),
    "plate": Design(sundries.plate, (1, 1), (40, 40), (1, 1)),
    "keyboard": Design(devices.keyboard, (10, 20), (190, 285), (0.34, 0.44)),
    "calculator": Design(devices.calculator, (8, 16), (50, 85), (1.45, 2.2)),
    "phone": Design(devices.phone, (10, 18), (43, 60), (1.95, 2.45)),
    "usb-stick": Design(devices.usb_stick, (6, 10), (15, 22), (2.3, 3.4)),
    "box": Design(devices.box, (45, 90), (100, 180), (0.8, 1.4)),
    "key": Design(sundries.key, (2, 2.6), (21, 28), (2.1, 2.6)),
    "scissors": Design(sundries.scissors, (6, 10), (52, 75), (2.2, 2.7)),
    "coin": Design(sundries.coin, (1.5, 2.5), (17, 31), (1, 1)),
    "mug": Design(sundries.mug, (72, 88), (102, 122), (0.75, 0.95)),
    "circuit-board": Design(sundries.circuit_board, (1.2, 2), (40, 90), (0.7, 1.7)),
    "pen": Design(sundries.pen, (9, 11), (9, 11), (13, 15)),
    "wrench": Design(sundries.wrench, (4, 8), (21, 32), (5.2, 6.4)),
}


@dataclass(frozen=True)
class Truth:
    """An object as it really stands, for tests and training labels."""

    kind: Kind
    specimen: int
    centre_m: Size
    """The centre of the front face."""
    size_m: Size
    """Thickness, width and height, along the object's own axes."""
    rotation_rad: float
    tilt_rad: tuple[float, float]

    @property
    def axes(self) -> Array:
        """The object's own x, y and z in the room, as columns."""
        return turn(2, self.tilt_rad[1]) @ turn(1, self.tilt_rad[0]) @ turn(0, self.rotation_rad)

    @property
    def corners_m(self) -> Array:
        """The (8, 3) corners of its bounding cuboid in the room, those of the front face first."""
        unit = np.array(list(np.ndindex(2, 2, 2))) - (0, 0.5, 0.5)
        corners: Array = self.centre_m + (unit * self.size_m) @ self.axes.T
        return corners


def specimen_rng(item: SceneObject, purpose: str) -> np.random.Generator:
    """One stream to a purpose, so that stating a size leaves the layout as it was."""
    return np.random.default_rng([zlib.crc32(f"{item.kind} {purpose}".encode()), item.specimen])


def truth_of(item: SceneObject) -> Truth:
    design, rng = DESIGNS[item.kind], specimen_rng(item, "size")
    thickness, width = rng.uniform(*design.thickness_mm) * MM, rng.uniform(*design.width_mm) * MM
    size = item.size or (thickness, width, width * rng.uniform(*design.height_per_width))
    return Truth(item.kind, item.specimen, item.position, size, item.rotation, item.tilt)


def truth(scene: Scene) -> list[Truth]:
    return [truth_of(item) for item in scene.objects]


def parts_of(item: SceneObject) -> Parts:
    return DESIGNS[item.kind].build(specimen_rng(item, "layout"), truth_of(item).size_m)
