"""Takes published, measured files through the commands alone, and checks what comes out.

    python benchmarks/measured_files.py DATA_FOLDER

DATA_FOLDER holds files from these GitHub repositories:

    sar-letter-r/      Ritchizh/Radar-Image-Processing-Class
    sar-nine-targets/  RosaZheng/Compressive-Sensing-for-Microwave-Imaging
    sar-merit/         EMFMed/MERIT
    touchstone/        scikit-rf/scikit-rf: two .s2p files, wr1p5-measured/ and wr1p5-ideal/
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import h5py
import numpy as np
import skrf
from scipy import ndimage

# (row, column) on the scan's own 2 mm grid, by the depth in mm that the scan's authors give.
NINE_TARGETS = {
    34: [(8, 15), (13, 28), (19, 41)],
    65: [(30, 14), (30, 27), (30, 39)],
    81: [(41, 20), (42, 32), (41, 44)],
}


def echobench(*parts):
    """Strings are split into words, and paths are not."""
    words = [w for part in parts for w in (part.split() if isinstance(part, str) else [part])]
    line = [sys.executable, "-m", "echobench", *map(os.fspath, words), "--json"]
    return json.loads(subprocess.run(line, check=True, stdout=subprocess.PIPE).stdout)


def imaged(options):
    """The amplitude (x, y, z) of an image with no other options than these, and its axes in mm."""
    echobench("settings", options.split()[0], "--reset")
    echobench("image --out image.h5", options)
    with h5py.File("image.h5") as file:
        return np.abs(file["image"][:]), *(1e3 * file[f"{axis}_m"][:] for axis in "xyz")


def letter_r(data):
    """The file's rows run from the top down, and are counted so here."""
    layout = "--axes frequency,z,y --frequencies 22GHz:22.5GHz --step 3.34mm:-3.34mm"
    echobench("import", data / "sar-letter-r" / "d_R.npy", layout, "--out r.h5")
    focus = echobench("autofocus r.h5")
    # Before: the right sign, plane and background, so that the gain is the delay's alone.
    plane = f"r.h5 --range {focus['range_m']}m {focus['range_m']}m --conjugate --background mean"
    before, after = (imaged(f"{plane} --delay {s}s")[0][0].T[::-1] for s in (0, focus["delay_s"]))
    letter = np.s_[19:53, 27:54]
    gain = 10 * np.log10(np.square(after[letter]).sum() / np.square(before[letter]).sum())
    picture = imaged("r.h5")[0].max(axis=0).T[::-1]
    ink = picture > picture.max() / 2
    box = [int(end(i)) for i in np.nonzero(ink) for end in (np.min, np.max)]
    loops = ndimage.label(ndimage.binary_fill_holes(ink) & ~ink)[1]
    right = [
        focus["conjugate"],
        abs(focus["range_m"] - 0.196) <= 0.01,
        abs(focus["delay_m"] - 0.81) <= 0.06,
        abs(focus["ambiguity_m"] - 1.5) <= 0.01,
        gain >= 9,
        np.allclose(box, [19, 52, 27, 53], atol=2) and loops == 1,
    ]
    found = ", ".join(f"{key} {focus[key]:.3f}" for key in ("range_m", "delay_m", "ambiguity_m"))
    shape = f"rows and columns {box}, {loops} closed loop"
    return all(right), f"conjugate {focus['conjugate']}, {found}, gain {gain:.1f} dB; {shape}"


def letter_r_by_hand(data):
    """With no autofocus: the sharpest plane has the steepest edges for its power."""
    options = "--conjugate --background mean --delay 5.4ns --range 150mm 250mm --range-pitch 2mm"
    amplitude, x, _, _ = imaged(f"r.h5 {options}")
    edges = np.square(np.gradient(amplitude, axis=(1, 2))).sum(axis=(0, 2, 3))
    sharpest = x[(edges / np.square(amplitude).sum(axis=(1, 2))).argmax()]
    return abs(sharpest - 196) <= 6, f"sharpest at {sharpest:.0f} mm"


def nine_targets(data):
    layout = "--axes z,y --frequencies 44.56GHz --step 2mm"
    echobench("import", data / "sar-nine-targets" / "blue_foam_2d.mat", layout, "--out nine.h5")
    amplitude, x, _, _ = imaged("nine.h5")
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


def merit(data):
    """The difference of two scans a rotation apart cancels the skin."""
    layout = "--frequencies frequencies.csv --positions antenna_locations.csv --unit m"
    for turn in "p000", "p036":
        source = data / "sar-merit" / f"B0_P3_{turn}.csv"
        echobench("import", source, layout, f"--channels channel_names.csv --out {turn}.h5")
    amplitude, *axes = imaged("p000.h5 --empty p036.h5 --permittivity 8")
    index = np.unravel_index(amplitude.argmax(), amplitude.shape)
    peak = [round(float(axis[i])) for axis, i in zip(axes, index, strict=True)]
    # MERIT's own example finds the tumour there, on a grid of 5 mm.
    return np.allclose(peak, [15, 0, 25], atol=2.5), f"peak at {peak} mm"


def one_port(data):
    measured, ideal = (data / "touchstone" / f"wr1p5-{kind}" for kind in ("measured", "ideal"))
    names = sorted(path.name for path in measured.glob("*.s1p"))
    Path("list.csv").write_text("file,y_mm\n" + "".join(f"{n},{i}\n" for i, n in enumerate(names)))
    echobench("calibrate-sar --measured", measured, "--ideal", ideal, "--out cal.h5")
    echobench("import", measured, "--positions list.csv --out standards.h5")
    echobench("correct standards.h5 --calibration cal.h5 --out corrected.h5")
    raw, ideals = ([skrf.Network(str(folder / n)) for n in names] for folder in (measured, ideal))
    calibration = skrf.calibration.OnePort(measured=raw, ideals=ideals)
    theirs = [calibration.apply_cal(network).s[:, 0, 0] for network in raw]
    with h5py.File("corrected.h5") as file:
        worst = np.abs(file["sweeps"][:] - theirs).max()
    return worst < 1e-6, f"{len(names)} corrected sweeps differ from scikit-rf's by {worst:.1e}"


def instrument_files(data):
    """Against the bare numbers, as NumPy reads them: the columns are S11, S21, S12 and S22."""
    worst = 0.0
    for name, polar in ("190ghz_tx_measured.S2P", True), ("resonator_36mm.s2p", False):
        table = np.loadtxt(path := data / "touchstone" / name, comments=("!", "#"))
        a, b = table[:, 1::2].T, table[:, 2::2].T
        columns = a * np.exp(1j * np.radians(b)) if polar else a + 1j * b
        for parameter, expected in zip(("S11", "S21", "S12", "S22"), columns, strict=True):
            echobench("import", path, f"--parameter {parameter} --out {name}.{parameter}.h5")
            with h5py.File(f"{name}.{parameter}.h5") as file:
                np.testing.assert_array_equal(file["frequencies_hz"], table[:, 0])
                worst = max(worst, np.abs(file["sweeps"][0] / expected - 1).max())
    return worst < 1e-7, f"8 sweeps from a ZVA67 and an N5242A differ by {worst:.1e} of their value"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    data, wrong = parser.parse_args().data.absolute(), []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for check in letter_r, letter_r_by_hand, nine_targets, merit, one_port, instrument_files:
            right, seen = check(data)
            print(f"{check.__name__}: {'right' if right else 'WRONG'}: {seen}", flush=True)
            wrong += [] if right else [check.__name__]
    if wrong:
        sys.exit(f"wrong: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
