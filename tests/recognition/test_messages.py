import pytest

import echobench
from tests.support import plan


def scanned(path, bench, points, half="5 mm"):
    side = {"start": f"-{half}", "stop": half, "step": "2.5 mm"}
    sweep = {"start": "325 GHz", "stop": "500 GHz", "points": points}
    return echobench.run(plan(aperture={"y": side, "z": side}, sweep=sweep), bench, path)


def test_the_run_that_cannot_be_searched_is_named(tmp_path):
    scanned(tmp_path / "doubtful.h5", "sim:thz-case-1", 401)
    with pytest.raises(echobench.InputError, match=r"doubtful\.h5: this sweep's echoes repeat"):
        echobench.predict("builtin:thz", tmp_path)
