"""Damaged points are left out, and never without a word."""

import json
from pathlib import Path

import numpy as np
import pytest

import echobench
from tests.exchange.scans import refused
from tests.results.runs import GATE, NEAR, damage, near, say, scan

TOLD = "200 of the 441 points of run.h5 are damaged and left out"
SPOILT = np.random.default_rng(0).permutation(441)[:200]


@pytest.fixture
def run():
    damage(run := scan("run.h5"), SPOILT)
    return run


@pytest.mark.parametrize(
    "line",
    [
        "image run.h5 --out image.h5 --range 90mm 110mm",
        "recognize run.h5 --set range=90mm,110mm",
        "export run.h5 --out run.npz",
        "export run.h5 --out run.svg --dpi 50",
        "correct run.h5 --out copy.h5",
    ],
)
def test_each_command_says_so_once(run, line, caplog):
    assert (say(line) + caplog.text).count(TOLD) == 1


def test_results_carry_the_count(run, caplog):
    image = echobench.image(run, range=GATE)
    assert TOLD in caplog.text
    assert image.peak()[:3] == near(NEAR)
    assert "200 are damaged" in image.caption
    assert json.loads(say("image run.h5 --out i.h5 --json"))["points_damaged"] == 200
    assert echobench.recognize(run, range=GATE).to_json()["points_damaged"] == 200
    assert TOLD in echobench.report(run).read_text("utf-8")
    with np.load(echobench.export(run, "run.npz")) as file:
        assert (len(file["sweeps"]), file["info_points_damaged"]) == (241, 200)


def test_training_says_so(run, caplog):
    echobench.predict("builtin:thz", run, range=GATE)
    assert caplog.text.count(TOLD) == 1


def test_a_dataset_gives_no_damaged_values(run, caplog):
    missing = np.isnan(echobench.open_dataset(run)["sweeps"].values).all(axis=1)
    np.testing.assert_array_equal(np.flatnonzero(missing), np.sort(SPOILT))
    assert "200 damaged rows" in caplog.text


def test_a_run_of_damaged_points_is_called_that():
    damage(run := scan("run.h5"), range(441))
    for analyse in echobench.image, echobench.recognize:
        with refused("only damaged points"):
            analyse(run)
    assert [each.name for each in Path().iterdir()] == ["run.h5"]
