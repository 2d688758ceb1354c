"""Compiled code is kept between runs, and never outlives a change to its source."""

import subprocess
import sys

KERNEL = """
from typing import NamedTuple
from echobench.compiled import compiled
from beside import scaled

class Point(NamedTuple):
    x: float

@compiled
def loop(point):
    return scaled(point.x)
"""
BESIDE = """
from numba.extending import register_jitable

@register_jitable
def scaled(x):
    return 2 * x
"""


def test_the_cache_is_used_until_a_module_beside_the_kernel_changes(tmp_path):
    def run(beside, name="Point"):
        """The result, and how often the cache was used."""
        (tmp_path / "kernel.py").write_text(KERNEL.replace("Point", name))
        (tmp_path / "beside.py").write_text(beside)
        code = (
            f"import sys; sys.path.append({str(tmp_path)!r}); from kernel import *;"
            f"print(loop({name}(1.0)), loop.stats.cache_hits.total())"
        )
        line = [sys.executable, "-B", "-c", code]
        return subprocess.run(line, stdout=subprocess.PIPE, text=True, check=True).stdout.split()

    assert run(BESIDE) == ["2.0", "0"]
    assert run(BESIDE) == ["2.0", "1"]
    assert run(BESIDE.replace("2", "3")) == ["3.0", "0"]
    # The old cache names the class, and can no longer be unpickled.
    assert run(BESIDE, "Place") == ["2.0", "0"]
