import io
import tracemalloc
import zipfile

import h5py
import numpy as np
import pytest
import xarray as xr
from scipy.io import savemat

import echobench
from echobench.io.scans import cube
from tests.exchange.scans import FREQUENCIES, POSITIONS, SWEEPS, Y, Z, assert_is_the_scan, refused

CUBE = SWEEPS.reshape(2, 3, 5)
STATED = {"frequencies": "75GHz:110GHz", "y": "-1.5mm:1.5mm", "z": "2mm:4mm"}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(cube, "BLOCK_BYTES", 1)
    monkeypatch.setattr("echobench.io.scans.sheet.PIECE_BYTES", 100)
    monkeypatch.setattr("echobench.io.tables.SAMPLE_LINES", 12)


def convert(path, **settings):
    return echobench.import_run(path, path.with_name("run.h5"), **settings)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
@pytest.mark.parametrize("save", [np.save, np.savez_compressed])
def test_a_bare_cube_in_any_layout(tmp_path, save, axes, order):
    with (path := tmp_path / "cube.npy").open("wb") as file:
        save(file, np.asarray(CUBE.transpose(axes), order=order))
    names = ",".join(("z", "y", "frequency")[axis] for axis in axes)
    assert_is_the_scan(convert(path, axes=names, **STATED))


def test_each_open_question_names_what_was_found_and_its_option(tmp_path):
    with (path := tmp_path / "cube.npy").open("wb") as file:
        for array in CUBE, 2 * CUBE, FREQUENCIES / 1e9:
            np.save(file, array)
    settings = {}
    for cause, answer in [
        (r"--data. Found arr_0 \(2 x 3 x 5, complex\), arr_1", {"data": "arr_0"}),
        ("--frequencies", {"frequencies": "arr_2"}),
        ("from 75 to 110 with no unit: give --frequency-unit", {"frequency_unit": "GHz"}),
        ("--axes z,y,frequency or y,z,frequency", {"axes": "z,y,frequency"}),
        ("z has 2 points and no scale: give --step or --z", {"z": "2mm:4mm", "y": "-1.5mm:1.5mm"}),
    ]:
        with refused(cause):
            convert(path, **settings)
        settings |= answer
    with refused("frequency axis of arr_0 has 2 values, not 5"):
        convert(path, **settings | {"axes": "frequency,y,z"})
    assert_is_the_scan(convert(path, **settings))


def test_a_matlab_struct_with_evident_axes(tmp_path):
    scan = {
        "S11": CUBE.transpose(1, 2, 0),
        "freqGHz": FREQUENCIES / 1e9,
        "x_mm": Y * 1e3,
        "y_mm": Z * 1e3,
    }
    savemat(
        path := tmp_path / "scan.mat", {"scan": scan | {"operator": "text"}}, do_compression=True
    )
    assert_is_the_scan(convert(path))


def test_matlab_73_has_its_axes_reversed(tmp_path):
    with h5py.File(path := tmp_path / "scan.mat", "w", userblock_size=512) as file:
        file["raw"] = np.ascontiguousarray(CUBE.T).view([("real", "f8"), ("imag", "f8")])
        file["raw"].attrs["MATLAB_class"] = np.bytes_("double")
    assert_is_the_scan(convert(path, axes="z,y,f", **STATED))


def test_netcdf_names_its_axes_and_units(tmp_path):
    dims, swapped = ("freq", "y", "z"), CUBE.T
    coordinates = {
        "freq": ("freq", FREQUENCIES / 1e9, {"units": "GHz"}),
        "y": ("y", Y * 1e3, {"units": "mm"}),
        "z": ("z", Z, {"units": "m"}),
    }
    dataset = xr.Dataset({"s_re": (dims, swapped.real), "s_im": (dims, swapped.imag)}, coordinates)
    dataset.to_netcdf(path := tmp_path / "scan.nc", engine="h5netcdf")
    assert_is_the_scan(convert(path))


def test_a_square_cube_is_not_guessed_at(tmp_path):
    np.savez(path := tmp_path / "a.npz", s=CUBE[:, :2], f_hz=FREQUENCIES, y_m=Y[:2], z_m=Z)
    with refused("--axes"):
        convert(path)


def test_a_listed_scan_with_parts_on_an_axis(tmp_path):
    parts = np.stack([SWEEPS.real, SWEEPS.imag])
    np.savez(path := tmp_path / "a.npz", s=parts, F=FREQUENCIES, positions_mm=POSITIONS.T * 1e3)
    assert_is_the_scan(convert(path, axes="complex,point,frequency"))


def test_a_matrix_of_channels_between_numbered_antennas(tmp_path):
    text = "\n".join(",".join(f"{v.real:.9f}{v.imag:+.9f}i" for v in row) for row in SWEEPS.T)
    (path := tmp_path / "scan.csv").write_text(text)
    np.savetxt(tmp_path / "f.csv", FREQUENCIES)
    np.savetxt(tmp_path / "antennas.csv", POSITIONS, delimiter=",")
    np.savetxt(tmp_path / "pairs.csv", [(n + 1, 6 - n) for n in range(6)], "%d", ",")
    run = convert(
        path, frequencies="f.csv", positions="antennas.csv", channels="pairs.csv", unit="m"
    )
    assert_is_the_scan(run)
    np.testing.assert_array_equal(run.constant("receivers_m"), POSITIONS[::-1])


def sheet(header, cells):
    return header + "".join(
        f"\n{f / 1e9:g};{y * 1e3:g};{z * 1e3:g};{cells(SWEEPS[i, j])}".replace(".", ",")
        for j, f in enumerate(FREQUENCIES)
        for i, (_, y, z) in enumerate(POSITIONS)
    )


RI = sheet("Freq (GHz);Y (mm);Z (mm);Re;Im", lambda v: f"{v.real:.9f};{v.imag:.9f}")
DB = sheet(
    "Title\nf_ghz;y_mm;z_mm;S11 (dB);S11 phase (°)",
    lambda v: f"{20 * np.log10(abs(v)):.9f};{np.angle(v, deg=True):.9f}",
)


@pytest.mark.parametrize("text", [RI, DB])
def test_a_long_table(tmp_path, text):
    (path := tmp_path / "scan.csv").write_text(text, encoding="utf-8")
    assert_is_the_scan(convert(path))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (RI.rpartition("\n")[0], "no row for y = 1.5 mm, z = 4 mm at 110 GHz"),
        (RI + "\n" + RI.splitlines()[1], "two rows for y = -1.5 mm, z = 2 mm at 75 GHz"),
        (DB.replace(" (°)", ""), "the phase has no unit"),
        (RI.replace("Im", "other"), "needs re and im"),
    ],
)
def test_a_long_table_with_a_flaw(tmp_path, text, cause):
    (path := tmp_path / "scan.csv").write_text(text, encoding="utf-8")
    with refused(cause):
        convert(path)


def boastful_npy():
    header = {"descr": "<c8", "fortran_order": False, "shape": (10**9, 3001)}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue() + bytes(64)


def test_absurd_sizes_are_refused_before_anything_is_read(tmp_path):
    (tmp_path / "a.npy").write_bytes(boastful_npy())
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("sweeps.npy", boastful_npy())
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("sweeps", (10**6, 3001), "c8", chunks=True)
    savemat(mat := io.BytesIO(), {"sweeps": np.ones((7, 9), complex)})
    shape, huge = np.array([7, 9], "<i4").tobytes(), np.array([10**9, 3001], "<i4").tobytes()
    (tmp_path / "a.mat").write_bytes(mat.getvalue().replace(shape, huge))
    for name in "a.npy", "a.npz", "a.h5", "a.mat":
        with refused("claims to be 1,000,000.* x 3,001"):
            convert(tmp_path / name, **STATED)
    assert not (tmp_path / "run.h5").exists()


def test_pickles_garbage_and_nan_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}], object))
    (tmp_path / "a.mat").write_bytes(b"not matlab")
    np.save(tmp_path / "b.npy", np.where(np.arange(3)[:, None] == 1, np.nan, CUBE))
    for name, cause in ("a.npy", "pickled"), ("a.mat", "cannot read"), ("b.npy", "sweep 1 .*NaN"):
        with refused(cause):
            convert(tmp_path / name, axes="z,y,frequency", **STATED)
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.h5"])
def test_memory_does_not_grow_with_the_cube(tmp_path, name):
    values, path = np.ones((100, 4, 4000), np.complex64), tmp_path / name
    if name == "a.h5":
        with h5py.File(path, "w") as file:
            file["s"] = values
    else:
        (np.save if name == "a.npy" else np.savez)(path, values)
    tracemalloc.start()
    convert(path, axes="z,y,frequency", **STATED)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 5


def test_a_table_of_frequencies_may_have_other_columns(tmp_path):
    np.save(path := tmp_path / "cube.npy", CUBE)
    rows = "".join(f"{n},{each / 1e6},ok\n" for n, each in enumerate(FREQUENCIES))
    (tmp_path / "f.csv").write_text("n,Freq (MHz),remark\n" + rows, "utf-8")
    assert_is_the_scan(convert(path, axes="z,y,frequency", **STATED | {"frequencies": "f.csv"}))
