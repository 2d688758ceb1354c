"""A step of a later version reports other settings than the one that began a run."""

import shutil

import pytest

import echobench
from echobench.acquire.recovery import require_same

pytestmark = pytest.mark.usefixtures("stored")


def resume_reporting(change, monkeypatch, tmp_path):
    prepare = echobench.ThzStep.prepare
    monkeypatch.setattr(echobench.ThzStep, "prepare", lambda step: change(dict(prepare(step))))
    run = shutil.copy("thz-unfinished.h5", tmp_path)
    return echobench.resume(run, "replay:thz-resumed.jsonl")


def test_one_key_more_and_one_fewer_are_no_change(monkeypatch, tmp_path):
    def change(settings):
        del settings["calibrated"]
        return settings | {"attenuator_db": 10}

    run = resume_reporting(change, monkeypatch, tmp_path)
    assert len(run.intact()) == len(run)


def test_a_changed_value_is_refused(monkeypatch, tmp_path):
    change = {"attenuator_db": 10, "if_bandwidth_hz": 1e3}
    with pytest.raises(echobench.EchobenchError, match=r"run's: if_bandwidth_hz was \S+ and .*0$"):
        resume_reporting(lambda settings: settings | change, monkeypatch, tmp_path)


def test_a_table_is_compared_key_by_key():
    require_same({"amplifier": {"gain": 1}}, {"amplifier": {"gain": 1, "range": 1}})
    for now in {"gain": 2}, None, "off":
        with pytest.raises(echobench.EchobenchError, match="amplifier"):
            require_same({"amplifier": {"gain": 1}}, {"amplifier": now})


def test_a_key_that_appears_in_mid_scan_is_a_change(monkeypatch, tmp_path):
    prepare, reports = echobench.ThzStep.prepare, iter([{}, {"attenuator_db": 10}])
    monkeypatch.setattr(echobench.ThzStep, "prepare", lambda step: prepare(step) | next(reports))
    with pytest.raises(echobench.EchobenchError, match="attenuator_db was not given"):
        echobench.run("thz.toml", "replay:keysight-pna-faults.jsonl", tmp_path / "run.h5")
