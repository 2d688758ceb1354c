"""Small scans from a closed form, and Touchstone text written without the product."""

import numpy as np
import pytest

import echobench

C = 299_792_458.0
Y, Z = np.array([-1.5e-3, 0, 1.5e-3]), np.array([2e-3, 4e-3])
FREQUENCIES = np.linspace(75e9, 110e9, 5)


def raster(y, z):
    return np.array([(0, a, b) for b in z for a in y], float)


POSITIONS = raster(Y, Z)


def echoes(positions, frequencies, target=(0.1, 0.004, -0.006), receivers=None):
    other = positions if receivers is None else receivers
    path = np.linalg.norm(positions - target, axis=1) + np.linalg.norm(other - target, axis=1)
    return np.exp(-2j * np.pi * np.outer(path, frequencies) / C)


SWEEPS = echoes(POSITIONS, FREQUENCIES) * np.linspace(0.2, 0.7, 6)[:, None]


def imported(path, sweeps=SWEEPS, frequencies=FREQUENCIES, positions=POSITIONS, **more):
    arrays = {"sweeps": sweeps, "frequencies_hz": frequencies, "positions_m": positions}
    return echobench.import_run(arrays | more, path)


def touchstone(sweep, frequencies=FREQUENCIES, form="RI", unit="GHz"):
    """`sweep` is (frequency,) or (frequency, the file's columns)."""
    size = {"Hz": 1, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9, "THz": 1e12}[unit]
    lines = ["! saved at 21 °C", f"# {unit} S {form} R 50"]
    for frequency, values in zip(frequencies, sweep, strict=True):
        cells = [frequency / size]
        for v in np.atleast_1d(values):
            first = {"RI": v.real, "MA": abs(v), "DB": 20 * np.log10(abs(v) or 1e-10)}[form]
            cells += [first, v.imag if form == "RI" else np.angle(v, deg=True)]
        lines.append(" ".join(f"{cell:.10f}" for cell in cells))
    return "\n".join(lines) + "\n"


def assert_is_the_scan(run):
    positions = run.constant("positions_m")
    order = np.lexsort(positions.round(9).T[1:])
    assert len(run.intact()) == len(SWEEPS)
    np.testing.assert_allclose(positions[order], POSITIONS, atol=1e-12)
    np.testing.assert_allclose(run.constant("frequencies_hz"), FREQUENCIES, rtol=1e-12)
    np.testing.assert_allclose(run.read("sweeps")[order], SWEEPS, atol=2e-7)


def refused(match):
    return pytest.raises(echobench.InputError, match=match)
