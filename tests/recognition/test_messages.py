import pytest

import echobench
from echobench.cli.learn import _described
from tests.support import plan


def scanned(path, bench, points):
    side = {"start": "-5 mm", "stop": "5 mm", "step": "2.5 mm"}
    sweep = {"start": "325 GHz", "stop": "500 GHz", "points": points}
    return echobench.run(plan(aperture={"y": side, "z": side}, sweep=sweep), bench, path)


def test_the_run_that_cannot_be_searched_is_named(tmp_path):
    scanned(tmp_path / "doubtful.h5", "sim:thz-case-1", 401)
    with pytest.raises(echobench.InputError, match=r"doubtful\.h5: this sweep's echoes repeat"):
        echobench.predict("builtin:thz", tmp_path)


def test_a_point_that_folds_to_near_the_antenna_is_placed_by_its_wavefront(tmp_path):
    run = scanned(tmp_path / "folded.h5", "sim:thz-point", 1001)
    assert echobench.image(run).peak().x_m == pytest.approx(1, abs=1e-3)


def test_a_small_square_scan_is_called_too_narrow(tmp_path):
    run = scanned(tmp_path / "small.h5", "sim:thz-point", 3001)
    assert "too narrow" in echobench.recognize(run).summary["notes"][0]


def test_zero_is_printed_without_a_sign():
    line = _described({"y_m": -1e-6, "tilt_deg": [0.2, -0.2]})
    assert line == "unlabelled, y 0.0 mm, tilt 0 and 0 deg"
