"""Each S-parameter keeps its own antennas, delay and calibration, whatever is done to its run."""

import numpy as np
import pytest

import echobench
from echobench.model import overlay
from echobench.workflows.benches import parse_bench
from tests.support import plan

BESIDE = ["0 mm", "40 mm", "0 mm"]
CROSSED = {"parameter": "S21", "name": "VH", "receiver_offset": BESIDE}
BAND = {"start": "75 GHz", "stop": "110 GHz", "points": 81}
SPAN = {"start": "-12 mm", "stop": "12 mm", "step": "4 mm"}
TARGET = 0.15, 0.012, -0.006
VIEW = {"y": (-0.03, 0.06), "z": (-0.012, 0.012), "pitch": 0.003, "range": (0.14, 0.16)}
VIEW |= {"conjugate": False, "background": "none", "range_pitch": 0.002}


def bench(**scene):
    """The bench states the true delay of 1 ns, but a wrong one for S11."""
    table = echobench.load_bench("sim:thz-slab").to_table()
    second = {"offset": BESIDE, "faces": "ahead"}
    table["simulation"] = {"scene": {"cable_delay": "1 ns", "second_module": second, **scene}}
    delays = {"delay": "1 ns", "delays": {"s11": "1.04 ns"}}
    return parse_bench(overlay(table, {"instruments": {"vna": delays}}), "bench")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paths")
    sweep = BAND | {"parameters": [CROSSED, "S11", "S22"]}
    point = bench(objects=[{"position": [f"{each} m" for each in TARGET]}])
    echobench.run(plan(sweep=sweep, aperture={"y": SPAN, "z": SPAN}), point, folder / "run.h5")
    plate = {"position": ["150 mm", "0 mm", "0 mm"], "permittivity": 90, "loss_tangent": 0.5}
    echobench.run(plan(sweep=sweep), bench(slabs=[plate]), folder / "plate.h5")
    return folder


def error_mm(run, parameter, **settings):
    peak = echobench.image(run, parameter=parameter, **VIEW, **settings).peak()
    return np.round(1e3 * np.subtract(peak[:3], TARGET)).tolist()


@pytest.mark.parametrize("way", ["as measured", "corrected", "touchstone", "npz", "mat", "nc"])
def test_each_is_imaged_from_its_own_antennas_with_its_own_delay(folder, tmp_path, way):
    run = folder / "run.h5"
    if way == "corrected":
        run = echobench.correct(run, tmp_path / "copy.h5")
    elif way != "as measured":
        exported = echobench.export(run, tmp_path / f"out.{way}".removesuffix(".touchstone"))
        run = echobench.import_run(exported, tmp_path / "back.h5")
    assert echobench.info(run)["parameters"] == ["S21", "S11", "S22"]
    assert error_mm(run, "vh") == error_mm(run, "S22") == [0, 0, 0]
    assert error_mm(run, "S11") == [-6, 0, 0]


def test_a_plate_calibrates_them_all_or_one_after_another(folder, tmp_path):
    run, plate = folder / "run.h5", folder / "plate.h5"
    whole = echobench.calibrate_reflector(plate, distance=0.15)
    assert [error_mm(run, name, calibration=whole) for name in whole.all_terms] == [[0, 0, 0]] * 3
    one = echobench.calibrate_reflector(plate, distance=0.15, parameter="S11")
    with pytest.raises(echobench.InputError, match="corrects S11, and not S21"):
        echobench.correct(run, tmp_path / "copy.h5", calibration=one)
    two = echobench.calibrate_reflector(plate, distance=0.15, parameter="VH", calibration=one)
    assert [error_mm(run, name, calibration=two) for name in two.all_terms] == [[0, 0, 0]] * 2
    unnamed = echobench.Calibration(one.frequencies_hz, one.terms, one.steps)
    with pytest.raises(echobench.InputError, match="corrects S11, and not S22"):
        error_mm(run, "S22", calibration=unnamed)


def test_a_delay_is_kept_for_its_parameter_alone(folder, tmp_path):
    run = echobench.correct(folder / "run.h5", tmp_path / "copy.h5")
    echobench.keep_settings(run, parameter="S11", delay="-0.04 ns")
    echobench.keep_settings(run, parameter="VH")
    assert echobench.kept_settings(run)["chosen"] == {"parameter": "S21"}
    assert error_mm(run, "S21") == error_mm(run, "S11") == [0, 0, 0]
