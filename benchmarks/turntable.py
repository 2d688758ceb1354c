"""How often a turntable's axis is found, refused or missed, in random simulated scenes.

python benchmarks/turntable.py [SCENES]
"""

import sys

import numpy as np

from echobench.errors import InputError
from echobench.process.sar.sampling import SPEED_OF_LIGHT
from echobench.process.sar.scan import SarScan
from echobench.process.sar.settings import ImageSettings
from echobench.process.turntable.axis import locate_axis
from echobench.simulators.thz.settings import Scene
from echobench.simulators.thz.world import World

BANDS = {"W band": (75e9, 110e9, 201), "325-500 GHz": (325e9, 500e9, 801)}
KINDS = "box", "point", "plate", "usb-stick", "phone", "pen", "mug"
ANGLES = np.radians(np.arange(0, 360, 3.0))


def miss_in_cells(kind, band, rng):
    """None if the scan is refused. The delay is stated, and the range to within 20 mm."""
    axis = rng.uniform(0.18, 0.35)
    place = axis + rng.uniform(-0.025, 0.01), rng.uniform(-0.02, 0.02), 0.0
    thing = {"kind": kind, "position": place, "specimen": int(rng.integers(1000))}
    thing["tilt"] = 0.0, rng.uniform(0, np.pi / 2)
    if kind == "box":
        thing["size"] = tuple(rng.uniform(0.02, 0.06, 3))
    size = 4e-3 if band[0] < 1e11 else 1.93e-3
    world = World(Scene.build(objects=[thing], turntable=(axis, 0), antenna={"size": size}))
    frequencies, places = np.linspace(*band), np.zeros((len(ANGLES), 3))
    sweeps = np.array([world.sweep(places[0], frequencies, 1e4, rotation_rad=a) for a in ANGLES])
    middle = axis + rng.uniform(-0.02, 0.02)
    settings = ImageSettings(delay=0.0, range=(middle - 0.05, middle + 0.05))
    try:
        found = locate_axis(SarScan.checked(sweeps, frequencies, places, None, 1), ANGLES, settings)
    except InputError:
        return None
    return abs(found.settings.axis[0] - axis) * 2 * (band[1] - band[0]) / SPEED_OF_LIGHT


def main(scenes=8):
    rng = np.random.default_rng(0)
    print("band, object: found within half a range cell, farther off, refused; worst, in cells")
    for name, band in BANDS.items():
        for kind in KINDS:
            misses = [miss_in_cells(kind, band, rng) for _ in range(scenes)]
            found = np.array([each for each in misses if each is not None])
            counts = (found <= 0.5).sum(), (found > 0.5).sum(), scenes - len(found)
            print(f"{name}, {kind}: {', '.join(map(str, counts))}; {found.max(initial=0):.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
