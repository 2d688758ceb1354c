"""Times `echobench import` on a folder of Touchstone files, beside a plain loop over scikit-rf.

    python benchmarks/touchstone.py [FILES] [--points 3001] [--folder DIR]

Both run as whole processes on the same files, already in the disk's cache. The loop only parses.
The import also checks each file and writes the run, which is then compared with what was saved.
Memory is the peak of the import's processes together, at a fifth of the files and at all of them.
"""

import argparse
import tempfile
from pathlib import Path

import h5py
import numpy as np
import psutil
from timing import compile_sources, timed

KINDS = 16
PLAIN_LOOP = """
import sys
from pathlib import Path
from skrf.io.touchstone import Touchstone
for path in sorted(Path(sys.argv[1]).glob("*.s1p")):
    Touchstone(path).s
"""


def write_files(folder, count, points):
    """Returns the few different sweeps that the files take in turn."""
    sweeps = np.random.default_rng(0).normal(0, 0.1, (KINDS, points, 2)).view(complex)[..., 0]
    frequencies = np.linspace(325e9, 500e9, points)
    texts = [
        "! A benchmark\n# Hz S RI R 50\n"
        + "".join(
            f"{f:.3f} {v.real:.9e} {v.imag:.9e}\n" for f, v in zip(frequencies, s, strict=True)
        )
        for s in sweeps
    ]
    for n in range(count):
        (folder / f"{n}.s1p").write_text(texts[n % KINDS])
    rows = ["file,y_mm,z_mm", *(f"{n}.s1p,{n % 100},{n // 100}" for n in range(count))]
    (folder / "positions.csv").write_text("\n".join(rows))
    (folder / "fifth.csv").write_text("\n".join(rows[: 1 + max(count // 5, 1)]))
    return sweeps


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", type=int, nargs="?", default=10_000)
    parser.add_argument("--points", type=int, default=3001)
    parser.add_argument("--folder", help="where to put the files: about 0.18 MB for each")
    options = parser.parse_args()
    compile_sources()
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name)
        sweeps = write_files(folder, options.files, options.points)
        convert = "-m", "echobench", "import", folder, "--out"
        _, small, _ = timed(
            *convert, folder / "fifth.h5", "--positions", "fifth.csv", "--irregular"
        )
        plain, _, _ = timed("-c", PLAIN_LOOP, folder)
        ours, large, _ = timed(*convert, folder / "run.h5")
        with h5py.File(folder / "run.h5") as run:
            for n in range(options.files):
                np.testing.assert_allclose(run["sweeps"][n], sweeps[n % KINDS], atol=1e-7)
    print(f"{options.files:,} files of {options.points:,} points, on {psutil.cpu_count()} cores")
    print(f"plain loop: {plain:.1f} s; import: {ours:.1f} s; ratio: {plain / ours:.2f}")
    print(f"memory: {small:.0f} MB for a fifth of the files, and {large:.0f} MB for all")


if __name__ == "__main__":
    main()
