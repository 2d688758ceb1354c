"""A random scan in each layout imports as itself or is refused. Most must import."""

import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import echobench
from tests.exchange.matlab_files import cells, save_5, save_73


@dataclass
class Scan:
    """Sweeps are (z, y, frequency), lengths in whole um and frequencies in whole MHz."""

    y: np.ndarray
    z: np.ndarray
    f: np.ndarray
    cube: np.ndarray
    rng: np.random.Generator
    axes: str = ""
    """What its owner would answer if asked, in the file's own names."""

    @classmethod
    def random(cls, seed):
        rng = np.random.default_rng(seed)
        # Axes of one length cannot be told apart, which is rarer in a lab than among small numbers.
        nz, ny, nf = rng.choice(range(2, 7), 3, replace=rng.random() < 0.3)

        def axis(count):
            return rng.integers(-8, 8) * 250 + np.arange(count) * rng.choice(
                [-500, 125, 1000, 1500]
            )

        f = rng.choice([900, 75_000, 1_100_000]) + np.arange(nf) * rng.choice([1, 125, 500])
        cube = (rng.normal(size=(nz, ny, nf, 2)) @ [1, 1j] * 10.0 ** rng.integers(-2, 4)).round(7)
        return cls(axis(ny), axis(nz), f, cube, rng)

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    @property
    def mesh(self):
        return np.meshgrid(self.y, self.z)

    def axis_names(self):
        """Two that span the scan, and the third if the file has it."""
        return self.pick(("y", "z", ""), ("x", "y", ""), ("x", "y", "z"), ("x", "z", "y"))

    def stated(self, *names):
        ends = {"y": (self.y, "um"), "z": (self.z, "um"), "frequencies": (self.f, "MHz")}
        return {n: ":".join(f"{v}{ends[n][1]}" for v in ends[n][0][[0, -1]]) for n in names}


def written(number, decimal, thousands):
    text = f"{number:,.7f}".rstrip("0").rstrip(".")
    return text.translate({ord("."): decimal, ord(","): thousands})


def long_table(scan, folder):
    first, second, third = scan.axis_names()
    (unit, size), (hertz, scale) = (
        scan.pick(("um", 1), ("mm", 1e3)),
        scan.pick(("mhz", 1), ("ghz", 1e3)),
    )
    z, y, f = (each.ravel() for each in np.meshgrid(scan.z, scan.y, scan.f, indexing="ij"))
    columns = {f"{first}_{unit}": y / size, f"{second}_{unit}": z / size, f"f_{hertz}": f / scale}
    columns |= {"re": scan.cube.real.ravel(), "im": scan.cube.imag.ravel()}
    if third:
        columns[f"{third}_{unit}"] = np.full(len(y), scan.pick(0, 50, 1250))
    decimal, thousands = scan.pick(
        (".", ""), (",", ""), (",", "."), (".", ","), (".", "'"), (",", " "), (",", "\u202f")
    )
    frame = pd.DataFrame(columns).map(written, decimal=decimal, thousands=thousands)
    frame = frame.sample(frac=1, random_state=scan.rng) if scan.pick(True, False) else frame
    frame.to_csv(folder / "a.csv", sep=scan.pick(",", ";", "\t"), index=scan.pick(True, False))
    return "a.csv", {}


def matrix(scan, folder):
    """One frequency, with the labels of pandas, MATLAB, R or a person."""
    scan.f, scan.cube = scan.f[:1], scan.cube[..., :1]
    scan.cube = scan.pick(scan.cube, scan.cube.real)
    rows, columns = np.arange(len(scan.z)), np.arange(len(scan.y))
    index = scan.pick(rows, rows + 1, scan.z / 1e3, [f"row {n}" for n in rows])
    header = scan.pick(columns, columns + 1, scan.y / 1e3, [f"Var{n + 1}" for n in columns])
    shown = {"index": scan.pick(True, False), "header": scan.pick(True, False)}
    if scan.cube.dtype.kind != "c" and min(len(rows), len(columns)) < 3:
        shown = {"index": False, "header": False}  # Nothing tells two real labels from two echoes.
    frame = pd.DataFrame(scan.cube[..., 0], index, header)
    frame.to_csv(folder / "a.csv", sep=scan.pick(",", "\t"), **shown)
    return "a.csv", scan.stated("y", "z") | {"axes": "z,y", "frequencies": f"{scan.f[0]}MHz"}


def row_to_a_point(scan, folder):
    names = scan.axis_names()
    index = pd.MultiIndex.from_arrays(
        [m.ravel() for m in scan.mesh], names=[f"{n}_um" for n in names[:2]]
    )
    header = scan.pick(scan.f * 1e6, [f"{f} MHz" for f in scan.f])
    pd.DataFrame(scan.cube.reshape(-1, len(scan.f)), index, header).to_csv(folder / "a.csv")
    return "a.csv", {}


def save(scan, folder, variables, matlab=False):
    how = scan.pick(save_5, save_73, *[None] * (not matlab))
    if not how:
        np.savez(folder / "a.npz", **variables)
        return "a.npz"
    in_struct = scan.pick(True, False) and not any(isinstance(v, list) for v in variables.values())
    how(folder / "a.mat", {"scan": variables | {"note": "text"}} if in_struct else variables)
    return "a.mat"


def coordinates(scan, y, z):
    first, second, third = scan.axis_names()
    still = {f"{third}_um": scan.pick(np.full(y.shape, 50.0), 50.0)} if third else {}
    return {f"{first}_um": y * 1.0, f"{second}_um": z * 1.0, **still, "f": scan.f * 1e6}


def lines(scan, folder):
    order, variables = scan.rng.permutation(3), coordinates(scan, scan.y, scan.z)
    first, second, *_ = (name[0] for name in variables)
    scan.axes = ",".join(np.array([second, first, "frequency"])[order])
    return save(scan, folder, variables | {"F": scan.cube.transpose(order)}), {}


def meshes(scan, folder):
    order = scan.pick((0, 1), (1, 0))  # meshgrid, and ndgrid.
    y, z = (mesh.transpose(order) for mesh in scan.mesh)
    cube = scan.cube.transpose(scan.pick((*order, 2), (2, *order)))
    return save(scan, folder, coordinates(scan, y, z) | {"S21": cube}), {}


def vectors(scan, folder):
    order = scan.rng.permutation(scan.cube[..., 0].size)
    y, z = (mesh.ravel()[order] for mesh in scan.mesh)
    sweeps = scan.cube.reshape(len(order), -1)[order]
    return save(scan, folder, coordinates(scan, y, z) | {"s": scan.pick(sweeps, sweeps.T)}), {}


def columns_as_arrays(scan, folder):
    z, y, f = (each.ravel() for each in np.meshgrid(scan.z, scan.y, scan.f, indexing="ij"))
    return save(scan, folder, coordinates(scan, y, z) | {"f": f * 1e6, "s": scan.cube.ravel()}), {}


def cell_array(scan, folder):
    held = scan.pick(
        cells(scan.cube, 2), cells(scan.cube, 1), cells(np.moveaxis(scan.cube, 2, 0), 1)
    )
    return save(scan, folder, coordinates(scan, *scan.mesh) | {"S21": held}, matlab=True), {}


def struct_array(scan, folder):
    records = [
        {
            "x_um": float(y),
            "y_um": float(z),
            "z_um": 50.0,
            "f": scan.f * 1e6,
            "S11": scan.cube[j, i],
        }
        for j, z in enumerate(scan.z)
        for i, y in enumerate(scan.y)
    ]
    return save(scan, folder, {"points": records}, matlab=True), {}


def listed_apart(scan, folder):
    np.save(folder / "a.npy", scan.cube.reshape(-1, len(scan.f)))
    columns = coordinates(scan, *(mesh.ravel() for mesh in scan.mesh))
    frame = pd.DataFrame({name: each for name, each in columns.items() if name != "f"})
    frame.to_csv(folder / "p.csv", index=scan.pick(True, False))
    return "a.npy", scan.stated("frequencies") | {"positions": "p.csv"}


def assert_same(run, scan):
    expected = np.column_stack(
        [0 * scan.cube[..., 0].real.ravel(), *(m.ravel() for m in scan.mesh)]
    )
    positions = (run.constant("positions_m") * 1e6).round(3)
    ours, theirs = (np.lexsort(each.T) for each in (positions, expected))
    np.testing.assert_array_equal(positions[ours], expected[theirs])
    np.testing.assert_allclose(run.constant("frequencies_hz"), scan.f * 1e6, rtol=1e-12)
    sweeps = scan.cube.reshape(len(expected), -1)
    np.testing.assert_allclose(run.read("sweeps")[ours], sweeps[theirs], rtol=1e-6)


LAYOUTS = long_table, matrix, row_to_a_point, lines, meshes, vectors, columns_as_arrays
LAYOUTS += cell_array, struct_array, listed_apart


def round_trip(layout, seed):
    """The refusal, if there is one."""
    with tempfile.TemporaryDirectory() as name:
        scan, folder = Scan.random(seed), Path(name)
        file, options = layout(scan, folder)
        try:
            run = echobench.import_run(folder / file, folder / "run.h5", **options)
        except echobench.InputError as error:
            assert name in str(error)  # noqa: PT017
            if scan.axes and "--axes" in str(error):
                assert_same(
                    echobench.import_run(folder / file, folder / "run.h5", axes=scan.axes), scan
                )
            return str(error)
        assert_same(run, scan)
        return ""


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_scan_imports_as_itself_or_is_refused(layout):
    imported = Counter()

    @settings(max_examples=20, derandomize=True, deadline=None, database=None)
    @given(st.integers(0, 2**32))
    def check(seed):
        imported[not round_trip(layout, seed)] += 1

    check()
    assert imported[True] > imported[False]
