"""Processor time and peak memory of `echobench import` for a long CSV table of random numbers.

    python benchmarks/csv_import.py --rows 10000000 [--against CHECKOUT]

`--against` also times another checkout of echobench, on at most a million rows. The peak is what
the operating system reports for the whole command, so this needs Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np

ROWS_AT_ONCE = 100_000


def value(point, frequency):
    return np.round(np.exp(1j * (0.37 * point + 1.3 * frequency)), 8)


def write(path, rows, frequencies, order, german):
    """`order` says what changes from row to row."""
    points = rows // frequencies
    side = round(points**0.5)
    with path.open("w") as file:
        file.write("y_mm;z_mm;f_mhz;re;im\n" if german else "y_mm,z_mm,f_mhz,re,im\n")
        for start in range(0, points * frequencies, ROWS_AT_ONCE):
            row = np.arange(start, min(start + ROWS_AT_ONCE, points * frequencies))
            point, f = (
                divmod(row, frequencies) if order == "frequency" else divmod(row, points)[::-1]
            )
            s = value(point, f)
            columns = point % side * 1.5, point // side * 1.5, 75_000 + 25 * f, s.real, s.imag
            form = "{};{};{:,};{};{}\n" if german else "{},{},{},{},{}\n"
            text = "".join(map(form.format, *(column.tolist() for column in columns)))
            file.write(text.translate(str.maketrans(",.", ".,")) if german else text)
    return points * frequencies


def measure(table, run, checkout):
    """Processor seconds, and the peak of resident memory in MB."""
    line = [sys.executable, "-m", "echobench", "import", table, "--out", run]
    process = subprocess.Popen(line, cwd=checkout, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit("the import failed")
    with h5py.File(run) as file:
        sweeps = file["sweeps"]
        for point in 0, len(sweeps) // 3, len(sweeps) - 1:
            expected = value(point, np.arange(sweeps.shape[1]))
            np.testing.assert_allclose(sweeps[point], expected, atol=1e-6)
    run.unlink()
    return used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--frequencies", type=int, default=400)
    parser.add_argument("--fastest", choices=["frequency", "position"], default="frequency")
    parser.add_argument("--german", action="store_true", help="semicolons, 1,5 and 75.000")
    parser.add_argument("--against", type=Path)
    options = parser.parse_args()
    jobs = [("this checkout", Path(__file__).parent.parent, options.rows)]
    if options.against:
        jobs.append((options.against, options.against, min(options.rows, 1_000_000)))
    with tempfile.TemporaryDirectory() as folder:
        table, run = Path(folder, "scan.csv"), Path(folder, "run.h5")
        layout = options.frequencies, options.fastest, options.german
        for name, checkout, wanted in jobs:
            write(table, 4 * options.frequencies, *layout)
            start_up, _ = measure(table, run, checkout)
            rows = write(table, wanted, *layout)
            seconds, megabytes = measure(table, run, checkout)
            print(
                f"{name}: {rows:,} rows ({table.stat().st_size / 1e6:.0f} MB) in {seconds:.1f} s "
                f"and {megabytes:.0f} MB; {(seconds - start_up) / rows * 1e6:.2f} us a row, "
                f"beyond {start_up:.1f} s to start"
            )


if __name__ == "__main__":
    main()
