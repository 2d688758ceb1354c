"""The examples of two pages, run in order. They are also the test of these commands."""

import re
import shlex
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import echobench
from echobench.cli.app import app

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def follow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for module in "results", "exchange":
        import_module(f"echobench.cli.{module}")

    def run(page):
        names, said = {}, ""
        for kind, code in re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S):
            if kind == "python":
                exec(code, names)
            for line in code.splitlines() if kind == "sh" else ():
                result = CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False)
                assert result.exit_code == 0, result.output
                said += result.output
        return said

    return run


def test_import_and_export(follow):
    follow("import-export.md")
    assert echobench.Image.load("image.h5").peak()[:3] == pytest.approx((0.2, 0.003, 0), abs=2e-3)
    first, again = (echobench.Run(name).read("sweeps") for name in ("run.h5", "again.h5"))
    np.testing.assert_array_equal(again, first)


def test_calibration(follow):
    said = follow("calibration.md")
    assert all(text in said for text in ("Conjugate: yes", "Ambiguity: delays 0.86 m apart"))
    assert echobench.Image.load("image.h5").peak()[:3] == pytest.approx((0.2, 0.006, 0), abs=2e-3)
