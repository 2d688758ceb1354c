"""Checks that three measured scans, imported and imaged by the commands, show what they should.

    python benchmarks/measured_scans.py DATA_FOLDER

examples/measured_to_npz.py names the sources and the files that DATA_FOLDER must hold.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
from scipy import ndimage

CONVERTER = Path(__file__).parents[1] / "examples" / "measured_to_npz.py"
# (row, column) on the scan's own 2 mm grid, by the depth in mm that the scan's authors give.
NINE_TARGETS = {
    34: [(8, 15), (13, 28), (19, 41)],
    65: [(30, 14), (30, 27), (30, 39)],
    81: [(41, 20), (42, 32), (41, 44)],
}


def run(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def imaged(folder, name, options):
    """The amplitude (x, y, z) of a scan's image, and its axes in mm."""
    scan, image = folder / f"{name}.h5", folder / f"{name}-image.h5"
    run("-m", "echobench", "import", folder / f"{name}.npz", "--out", scan)
    run("-m", "echobench", "image", scan, "--out", image, *options.split())
    with h5py.File(image) as file:
        return np.abs(file["image"][:]), *(1e3 * file[f"{axis}_m"][:] for axis in "xyz")


def nine_targets(folder):
    amplitude, x, _, _ = imaged(folder, "nine-targets", "--background mean --range 25mm 100mm")
    picture, depths = amplitude.max(axis=0).T, x[amplitude.argmax(axis=0)].T
    peaks = picture * (picture == ndimage.maximum_filter(picture, 5))
    brightest = np.unravel_index(np.argsort(peaks, axis=None)[-9:], peaks.shape)
    found = {(int(r), int(c)): round(float(depths[r, c])) for r, c in np.transpose(brightest)}
    # One frequency resolves about 20 mm of depth here, so depths agree only to several mm.
    right = all(
        abs(found.get(pixel, np.inf) - depth) <= 8
        for depth, pixels in NINE_TARGETS.items()
        for pixel in pixels
    )
    return right, f"nine brightest (row, column): depth in mm {dict(sorted(found.items()))}"


def letter_r(folder):
    options = "--conjugate --background mean --delay 5.4ns --range 150mm 250mm --range-pitch 2mm"
    amplitude, x, _, _ = imaged(folder, "letter-r", options)
    # The sharpest plane has the steepest edges for its power.
    edges = np.square(np.gradient(amplitude, axis=(1, 2))).sum(axis=(0, 2, 3))
    sharpest = (edges / np.square(amplitude).sum(axis=(1, 2))).argmax()
    ink = amplitude[sharpest].max() / 2 < amplitude[sharpest].T
    rows, columns = ([int(i.min()), int(i.max())] for i in np.nonzero(ink))
    loops = ndimage.label(ndimage.binary_fill_holes(ink) & ~ink)[1]
    right = abs(x[sharpest] - 196) <= 6 and np.allclose(rows + columns, [19, 52, 27, 53], atol=2)
    shape = f"rows {rows}, columns {columns}, {loops} closed loop"
    return right and loops == 1, f"{shape}, sharpest at {x[sharpest]:.0f} mm"


def merit(folder):
    options = "--permittivity 8 --range -70mm 70mm --y -70mm 70mm --z 0mm 70mm --pitch 5mm"
    amplitude, *axes = imaged(folder, "merit", options)
    index = np.unravel_index(amplitude.argmax(), amplitude.shape)
    peak = [round(float(axis[i])) for axis, i in zip(axes, index, strict=True)]
    return peak == [15, 0, 25], f"peak at {peak} mm"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    data, wrong = parser.parse_args().data, []
    with tempfile.TemporaryDirectory() as folder:
        run(CONVERTER, data, folder)
        for check in nine_targets, letter_r, merit:
            right, seen = check(Path(folder))
            print(f"{check.__name__}: {'right' if right else 'WRONG'}: {seen}")
            wrong += [] if right else [check.__name__]
    if wrong:
        sys.exit(f"wrong: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
