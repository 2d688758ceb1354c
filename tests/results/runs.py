"""Small closed-form scans, and the accidents that befall their files."""

import shlex

import numpy as np
import pytest
from typer.testing import CliRunner

import echobench
from echobench.cli.app import add_commands, app
from tests.exchange.scans import echoes, raster

POSITIONS = raster(*[np.arange(-10, 11) * 2e-3] * 2)
FREQUENCIES = np.linspace(75e9, 110e9, 101)
NEAR, FAR = (0.1, 0.004, -0.006), (0.22, -0.008, 0.002)
GATE = "90 mm", "110 mm"


def scan(path, *targets, factor=1, **stated):
    """441 points of these reflectors, or else of the near one."""
    sweeps = factor * sum(echoes(POSITIONS, FREQUENCIES, each) for each in targets or [NEAR])
    arrays = {"sweeps": sweeps, "frequencies_hz": FREQUENCIES, "positions_m": POSITIONS}
    return echobench.import_run(arrays, path, **stated)


def damage(run, points):
    extent = run.extents["sweeps"]
    with run.path.open("r+b") as file:
        for point in points:
            file.seek(extent.offset + point * extent.row_bytes)
            file.write(b"spoilt!!")


def say(line):
    """What a command prints."""
    add_commands()
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def near(place):
    return pytest.approx(place, abs=2.1e-3)
