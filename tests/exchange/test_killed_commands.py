"""A command that dies while it writes leaves nothing under the final name, so it can be repeated.

The folder is copied in mid-write, which is the state that a kill at that moment would leave.
"""

import pickle
import shutil

import numpy as np
import pytest

import echobench
from echobench.acquire.runfile.writer import RunWriter
from echobench.io import arff
from echobench.rigs.tof import tools
from tests.tof.support import plan as tof_plan


class Killed(BaseException):
    pass


def import_iq(inputs):
    np.savez(inputs / "iq.npz", iq=np.ones(20_000, complex), sample_rate_hz=2000)
    return lambda to: echobench.import_recording(inputs / "iq.npz", to / "out.h5", "24 GHz")


def import_scan(inputs):
    arrays = {"s11": np.ones((2, 3), complex), "y_mm": [0, 1, 2], "z_mm": [0, 1]}
    return lambda to: echobench.import_run(arrays, to / "out.h5", frequencies="44GHz")


def tof_runs(inputs):
    plans = [tof_plan(label="wood", specimen=name, frames=40) for name in "ab"]
    return [echobench.run(each, "sim:tof", inputs / f"{each.specimen}.h5") for each in plans]


def write_tables(inputs):
    runs = tof_runs(inputs)
    return lambda to: tools.export_arff(runs, to / "out.arff", to / "out-test.arff", "dct", 4)


def undistort(inputs):
    run = tof_runs(inputs)[0]
    return lambda to: tools.undistort(run, to / "out.npz")


def new(inputs):
    return lambda to: echobench.new("thz", to)


def mafat_sets(inputs):
    return lambda to: echobench.write_simulated_sets(to / "out", scale=0.002)


@pytest.mark.parametrize(
    ("prepare", "owner", "name", "calls"),
    [
        (import_iq, RunWriter, "write", 2),
        (import_scan, RunWriter, "write_block", 1),
        (write_tables, arff, "_quoted", 20),
        (write_tables, tools, "write_arff", 2),
        (undistort, np, "savez", 1),
        (new, shutil, "copyfile", 2),
        (mafat_sets, pickle, "dump", 2),
    ],
)
def test_a_killed_command_can_be_repeated(tmp_path, monkeypatch, prepare, owner, name, calls):
    command, original, seen = prepare(tmp_path), getattr(owner, name), []
    (folder := tmp_path / "folder").mkdir()

    def die(*arguments, **options):
        seen.append(name)
        if len(seen) < calls:
            return original(*arguments, **options)
        monkeypatch.undo()
        shutil.copytree(folder, tmp_path / "left", ignore=shutil.ignore_patterns("*.lock"))
        raise Killed

    monkeypatch.setattr(owner, name, die)
    with pytest.raises(Killed):
        command(folder)
    assert list(folder.iterdir()) == []
    left = tmp_path / "left"
    assert {path.suffix for path in left.iterdir()} <= {".draft"}
    command(left)
    assert [path for path in left.iterdir() if path.suffix != ".draft"]
