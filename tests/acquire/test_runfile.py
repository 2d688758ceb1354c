import contextlib
import shutil
import tracemalloc

import h5py
import numpy as np
import pytest
import xarray

import echobench
from echobench.acquire.runfile.writer import RunWriter
from tests.support import assert_complete_and_true, kinds, plan, stop_after


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return echobench.run(plan(), "sim:thz-point", tmp_path_factory.mktemp("run") / "run.h5")


def test_a_run_opens_in_plain_h5py_and_xarray(finished):
    with h5py.File(finished.path) as file:
        assert file.attrs["format_version"] == 1
        assert file["done"][:].all()
        assert np.array_equal(file["sweeps"], finished.read("sweeps"))
        assert np.allclose(file["readback_m"], file["positions_m"], atol=1e-8)
        assert np.all(np.diff(file["time_s"]) > 0.1)
        assert "N5227" in file.attrs["settings"]
    with xarray.open_dataset(finished.path, engine="h5netcdf") as data:
        assert data.sweeps.dims == ("point", "frequency")
        assert np.array_equal(data.sweeps, finished.read("sweeps"))
        assert data.frequencies_hz[-1] == 500e9


def test_a_plain_reader_opens_a_run_in_mid_scan(tmp_path):
    seen = []

    def look(progress):
        with h5py.File(tmp_path / "run.h5") as file:
            seen.append(int(file["done"][:].sum()))

    control = echobench.Control(on_progress=look)
    echobench.run(plan(), "sim:thz-point", tmp_path / "run.h5", control=control)
    assert seen == list(range(21))


def test_a_torn_point_reaches_no_image_and_is_measured_again(finished, tmp_path):
    run = echobench.Run(shutil.copy(finished.path, tmp_path))
    gate = {"range": (1, 1), "y": (0, 0), "z": (0, 0)}
    clean = echobench.image(run, **gate).peak().amplitude
    with run.path.open("r+b") as file:
        file.seek(run.extents["sweeps"].offset + 7 * run.extents["sweeps"].row_bytes + 100)
        file.write(np.full(50, 1e6, np.float32).tobytes())
    assert echobench.info(run)["complete"]
    assert echobench.info(run, verify=True)["points_damaged"] == 1
    assert echobench.image(run, **gate).peak().amplitude == pytest.approx(clean, rel=0.02)
    before = run.read("sweeps")
    echobench.resume(run.path)
    assert_complete_and_true(run)
    assert np.flatnonzero((run.read("sweeps") != before).any(axis=1)).tolist() == [7]


def test_a_torn_log_line_costs_only_itself(finished, tmp_path):
    run = echobench.Run(shutil.copy(finished.path, tmp_path))
    with run.path.open("r+b") as file:
        file.seek(run.extents["events"].offset + len(run.log_bytes()) - 5)
        file.write(bytes(5))
    with contextlib.closing(RunWriter(run)) as writer:
        writer.log(echobench.Event("note", "after the tear"))
    assert kinds(run) == ["start", "note"]


def test_the_disk_space_is_reserved_at_the_start(tmp_path):
    run = echobench.run(
        plan(sweep={"points": 20001}), "sim:thz-point", tmp_path / "run.h5", control=stop_after(1)
    )
    status = run.path.stat()
    assert 512 * getattr(status, "st_blocks", status.st_size) >= 20 * 20001 * 8


def test_checking_a_run_takes_less_memory_than_the_run(tmp_path):
    sweeps = np.ones((4000, 2000), np.complex64)
    np.savez(tmp_path / "big.npz", sweeps=sweeps, frequencies_hz=np.arange(1.0, 2001),
             positions_m=np.zeros((4000, 3)))  # fmt: skip
    run = echobench.import_run(tmp_path / "big.npz", tmp_path / "big.h5")
    tracemalloc.start()
    try:
        assert len(run.intact()) == 4000
        assert tracemalloc.get_traced_memory()[1] < sweeps.nbytes / 4
    finally:
        tracemalloc.stop()


def test_a_damaged_file_opens_or_gives_our_own_error(finished):
    rng, path = np.random.default_rng(0), finished.path.with_name("damaged.h5")
    # The first places are in the index of the file's arrays.
    for place in 138, 683, 1070, *rng.integers(0, 30_000, 60):
        data, noise = bytearray(finished.path.read_bytes()), rng.bytes(rng.integers(1, 17))
        cut = place > 2000 and rng.random() < 0.3
        data[place : None if cut else place + len(noise)] = noise
        path.write_bytes(data)
        with contextlib.suppress(echobench.InputError):
            assert echobench.info(path, verify=True)["points_total"] == len(finished)
