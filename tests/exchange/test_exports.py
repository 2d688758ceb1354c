"""Each export is read back by a library that had no part in writing it."""

import csv
import re
import shutil
import subprocess
import sys
import warnings

import h5py
import mat73
import meshio
import numpy as np
import pandas as pd
import pytest
import skrf
from matplotlib.image import imread
from scipy.io import loadmat

import echobench
from echobench.io import writers
from echobench.workflows.datasets import open_dataset
from echobench.workflows.exporting import export, save_figure
from tests import support
from tests.exchange.scans import (
    FREQUENCIES,
    POSITIONS,
    SWEEPS,
    assert_is_the_scan,
    imported,
    refused,
)

with warnings.catch_warnings():
    # Its compiled module warns of NumPy's struct sizes.
    warnings.simplefilter("ignore", RuntimeWarning)
    import netCDF4

STORED = SWEEPS.astype(np.complex64)
BOX = {
    "range": (0.09, 0.11),
    "y": (-0.01, 0.02),
    "z": (-0.01, 0.0),
    "pitch": 0.002,
    "range_pitch": 0.005,
}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(writers, "BLOCK_BYTES", 100)
    monkeypatch.setattr(writers, "BLOCK_ROWS", 20)


@pytest.fixture
def run(tmp_path):
    return imported(tmp_path / "run.h5", receivers_m=POSITIONS + 0.01)


@pytest.fixture
def image(run, tmp_path):
    formed = echobench.image(run, **BOX)
    formed.save(tmp_path / "image.h5")
    return formed


@pytest.fixture(scope="module")
def unfinished(tmp_path_factory):
    path = tmp_path_factory.mktemp("scan") / "run.h5"
    return echobench.run(
        support.plan(label="=1+1"), "sim:thz-point", path, control=support.stop_after(7)
    )


def from_netcdf(path):
    with netCDF4.Dataset(path) as file:
        file.set_auto_mask(False)
        found = {name: variable[:] for name, variable in file.variables.items()}
        assert file["frequencies_hz"].units == "Hz"
    return found | {"sweeps": found["sweeps_real"] + 1j * found["sweeps_imag"]}


def from_npz(path):
    with np.load(path) as file:
        return dict(file)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("a.npz", from_npz),
        ("a.mat", lambda path: loadmat(path, squeeze_me=True)),
        ("large.mat", mat73.loadmat),
        ("a.nc", from_netcdf),
    ],
)
def test_arrays_read_back_equal_and_import_again(run, tmp_path, monkeypatch, name, read):
    if name == "large.mat":
        monkeypatch.setattr(writers, "LARGEST_PLAIN_MAT_BYTES", 0)
    found = read(export(run, tmp_path / name))
    np.testing.assert_array_equal(found["sweeps"], STORED)
    np.testing.assert_array_equal(found["frequencies_hz"], FREQUENCIES)
    np.testing.assert_array_equal(found["positions_m"], POSITIONS)
    assert_is_the_scan(again := echobench.import_run(tmp_path / name, tmp_path / "again.h5"))
    np.testing.assert_array_equal(again.constant("receivers_m"), POSITIONS + 0.01)


def test_csv_reads_back_equal_and_imports_again(run, tmp_path):
    table = pd.read_csv(export(run, tmp_path / "a.csv"))
    sweeps = (table.sweeps_real + 1j * table.sweeps_imag).to_numpy(np.complex64)
    np.testing.assert_array_equal(sweeps.reshape(6, 5), STORED)
    np.testing.assert_array_equal(table.frequencies_hz[:5], FREQUENCIES)
    np.testing.assert_array_equal(table[["x_m", "y_m", "z_m"]][::5], POSITIONS)
    assert_is_the_scan(again := echobench.import_run(tmp_path / "a.csv", tmp_path / "again.h5"))
    np.testing.assert_array_equal(again.constant("receivers_m"), POSITIONS + 0.01)


def test_touchstone_reads_back_equal_and_imports_again(run, tmp_path):
    table = pd.read_csv(export(run, tmp_path / "files") / "positions.csv")
    networks = [skrf.Network(str(tmp_path / "files" / name)) for name in table.file]
    np.testing.assert_array_equal(np.complex64([n.s[:, 0, 0] for n in networks]), STORED)
    np.testing.assert_array_equal(networks[0].f, FREQUENCIES)
    np.testing.assert_allclose(table[["y_mm", "z_mm"]], POSITIONS[:, 1:] * 1e3)
    assert_is_the_scan(again := echobench.import_run(tmp_path / "files", tmp_path / "again.h5"))
    np.testing.assert_allclose(again.constant("receivers_m"), POSITIONS + 0.01)


def test_a_volume_has_each_voxel_in_its_place(image, tmp_path):
    mesh = meshio.read(export(tmp_path / "image.h5", tmp_path / "a.vtk"))
    places = np.stack(np.meshgrid(image.x_m, image.y_m, image.z_m, indexing="ij"), axis=-1)
    np.testing.assert_allclose(mesh.points, 1e3 * places.reshape(-1, 3, order="F"), atol=1e-9)
    values = mesh.point_data["real"] + 1j * mesh.point_data["imag"]
    np.testing.assert_array_equal(values.ravel(), image.image.ravel(order="F"))
    found = loadmat(export(tmp_path / "image.h5", tmp_path / "a.mat"), squeeze_me=True)
    np.testing.assert_array_equal(found["image"], image.image)
    np.testing.assert_array_equal(found["y_m"], image.y_m)


def test_figures_have_the_stated_width_and_share_one_reference(image, tmp_path):
    dim = echobench.image(
        imported(tmp_path / "dim.h5", SWEEPS / 10, receivers_m=POSITIONS + 0.01), **BOX
    )
    options = {"width": "127 mm", "dpi": 100, "colours": "gray", "dynamic_range": "40 dB"}
    pixels = imread(save_figure([tmp_path / "image.h5", dim], tmp_path / "a.png", **options))
    assert pixels.shape[1] == 500
    # Each panel is nearly even: the first at the reference, the second 20 dB down, in mid grey.
    assert 0.45 < np.median(pixels[len(pixels) // 2 - 5, 300:380, 0]) <= 0.51
    assert np.median(pixels[len(pixels) // 2 - 5, 80:160, 0]) > 0.95
    svg = save_figure([image], tmp_path / "a.svg", titles=["<b> $1$"], **options).read_text("utf-8")
    assert all(text in svg for text in ('width="360pt"', "y (mm)", "Level (dB)", "&lt;b&gt; $1$"))
    pdf = export(tmp_path / "image.h5", tmp_path / "a.pdf", slices=["95 mm", "100 mm"], **options)
    assert re.search(rb"/MediaBox \[ 0 0 360 ", pdf.read_bytes())


def test_no_export_overwrites_a_measurement(run, image, tmp_path):
    for name in "b.npz", "b.mat", "b.csv", "b.png", "b":
        shutil.copyfile(run.path, tmp_path / name)
        with refused("exists already"):
            export(run, tmp_path / name)
        assert (tmp_path / name).read_bytes() == run.path.read_bytes()
    for kind in "npz", "png":
        with refused("exists already|must end in"):
            export(run, run.path, kind)
    assert_is_the_scan(run)


def test_only_finished_undamaged_points_are_exported(unfinished, tmp_path):
    damaged = echobench.Run(shutil.copyfile(unfinished.path, tmp_path / "run.h5"))
    with h5py.File(damaged.path, "r+") as file:
        file["sweeps"][2, 0] = 0
    found, good = from_npz(export(damaged, tmp_path / "a.npz")), np.delete(damaged.done(), 2)
    np.testing.assert_array_equal(found["point"], good)
    np.testing.assert_array_equal(found["sweeps"], unfinished.read("sweeps", good))


def test_a_label_stays_text_in_a_spreadsheet(unfinished, tmp_path):
    with export(unfinished, tmp_path / "a.csv", table="points").open(encoding="utf-8-sig") as file:
        first = next(csv.DictReader(file))
    assert (first["label"], float(first["y_m"])) == ("'=1+1", 0.03)
    events = pd.read_csv(export(unfinished, tmp_path / "b.csv", table="events"))
    assert list(events.kind) == support.kinds(unfinished)


def test_a_run_opens_lazily_with_coordinates_and_units(unfinished, monkeypatch):
    asked, read = [], echobench.Run.read
    monkeypatch.setattr(echobench.Run, "read", lambda *a: asked.append(a[1:]) or read(*a))
    dataset = open_dataset(unfinished.path)
    assert "sweeps" not in [name for name, *_ in asked]
    assert (dataset.frequency.units, dataset.y_m.units, dataset.label) == ("Hz", "m", "=1+1")
    value = dataset.sweeps.sel(point=3, frequency=500e9).item()
    assert [list(rows[0]) for name, *rows in asked if name == "sweeps"] == [[3]]
    assert value == unfinished.read("sweeps")[3, -1]
    np.testing.assert_array_equal(dataset.sweeps[:, 0].notnull(), dataset.done)


def test_a_notebook_shows_a_picture(image, run, tmp_path):
    dataset = open_dataset(tmp_path / "image.h5")
    np.testing.assert_array_equal(dataset.image.isel(x_m=[3, 1], z_m=2), image.image[[3, 1], :, 2])
    assert dataset.x_m.units == "m"
    assert '<img src="data:image/png' in dataset._repr_html_()
    assert "<img" not in dataset.isel(x_m=0)._repr_html_()
    assert image._repr_png_().startswith(b"\x89PNG")
    assert "No picture: under" in open_dataset(imported(tmp_path / "few.h5"))._repr_html_()


def test_a_missing_dask_extra_says_how_to_get_it(monkeypatch):
    from echobench.spread import spread

    monkeypatch.setitem(sys.modules, "distributed", None)
    with refused(r'pip install "echobench\[dask\]"'):
        next(spread(abs, [1], "tcp://127.0.0.1:1"))


def test_a_script_with_no_main_guard_runs_once(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from echobench.spread import spread\nprint('top')\n"
        "def square(n): return n * n\nprint(list(spread(square, range(20))))\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["top", str([n * n for n in range(20)])]
