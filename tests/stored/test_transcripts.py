"""Stored transcripts of every driver give the recorded measurements and faults."""

import os
import shutil
from pathlib import Path

import pytest

import echobench
from tests.stored import answers
from tests.stored.kept import ANSWERS
from tests.support import command

pytestmark = pytest.mark.usefixtures("stored")


@pytest.mark.parametrize("name", ANSWERS["transcripts"])
def test_a_transcript_replays_alike(name, tmp_path):
    case, out = ANSWERS["transcripts"][name], tmp_path / "replayed.h5"
    if "resumes" in case:
        shutil.copy(case["resumes"], tmp_path)
    assert answers.scan(case, f"replay:{name}", out) == case["error"]
    if "arrays" in case:
        run = echobench.Run(out)
        assert answers.faults(run) == case["faults"]
        assert answers.contents(run, case["arrays"]) == case["arrays"]


def test_a_transcript_of_a_plug_in_replays_alike(tmp_path, monkeypatch):
    plug_in = Path(__file__).parents[2] / "examples" / "plugin"
    answers.install(plug_in, tmp_path)
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}{os.pathsep}{plug_in}", prepend=os.pathsep)
    out = tmp_path / "replayed.h5"
    assert command("run", "beam.toml", "--bench", "replay:beam.jsonl", "--out", out).stderr == ""
    assert answers.contents(echobench.Run(out), ANSWERS["plug-in"]) == ANSWERS["plug-in"]
