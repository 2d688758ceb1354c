"""What holds for every rig."""

import subprocess
import sys

import pytest

import echobench
from echobench.analysis.pipeline import picture_of
from tests.doppler.scenes import plan

LOAD_ALL = """
import sys
from echobench.rigs.rig import find_rig
for name in "thz", "sonar", "tof", "doppler":
    find_rig(name)
print(*sys.modules)
"""


def test_loading_the_rigs_imports_no_heavy_library():
    loaded = subprocess.check_output([sys.executable, "-c", LOAD_ALL], text=True).split()
    assert "echobench.rigs.sonar.rig" in loaded
    assert not {"scipy", "numba", "cv2", "sklearn", "nidaqmx", "grpc", "matplotlib"} & set(loaded)


def test_only_training_imports_scikit_learn():
    script = (
        "import sys, echobench.workflows.audit, echobench.workflows.report\n"
        "for rig in 'thz', 'sonar', 'tof', 'doppler': echobench.load_model(f'builtin:{rig}')\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "echobench.rigs.tof.analysis" in loaded
    assert "sklearn" not in loaded


def test_a_rig_may_call_a_key_of_its_objects_place():
    table = {"label": "key", "confidence": 0.5, "place": "left"}
    found = echobench.Detection.from_json(table)
    assert dict(found) == table
    assert found.place == {"place": "left"}


def test_a_run_is_drawn_by_its_recognizer_once_it_has_a_point(tmp_path):
    control = echobench.Control()
    control.stop("at once")
    run = echobench.run(plan(), "sim:doppler", tmp_path / "run.h5", control=control)
    with pytest.raises(echobench.InputError, match="no finished point"):
        picture_of(run)
    assert picture_of(echobench.resume(run.path)).startswith(b"\x89PNG")
