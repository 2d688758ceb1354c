"""The time and the peak memory of a fresh Python process."""

import compileall
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

import echobench

LIMIT_S = 900


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    """Of the process and its children together."""
    printed: str


def compile_sources():
    """As pip does on installing. With PYTHONDONTWRITEBYTECODE, each process would do it again."""
    compileall.compile_dir(Path(echobench.__file__).parent, quiet=1)


def timed(*arguments):
    """Raises CalledProcessError, with what was printed, if the process fails."""
    began, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as said:
        child = psutil.Popen([sys.executable, *map(str, arguments)], stdout=said, stderr=said)
        while child.poll() is None:
            with suppress(psutil.Error):
                family = child, *child.children(recursive=True)
                peak = max(peak, sum(each.memory_info().rss for each in family))
                if time.perf_counter() > began + LIMIT_S:
                    child.kill()
            for _ in range(10):
                if child.poll() is None:
                    time.sleep(0.005)
        seconds = time.perf_counter() - began
        said.seek(0)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, arguments, said.read())
        return Timing(seconds, peak / 1e6, said.read())
