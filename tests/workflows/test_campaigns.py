import csv

import pytest

import echobench
from tests.support import assert_complete_and_true, bench, plan, real, write

CAMPAIGN = """
plan = "plan.toml"

[[scans]]
label = "=1+1"
prompt = "Put the first target in place"
grid.sweep.points = [101, 201]

[[scans]]
label = "second"
prompt = "Put the second target in place"
set.aperture.settle = "0 s"
repeats = 2
"""


@pytest.fixture
def campaign(tmp_path):
    short = {"y": {"stop": "31 mm"}, "z": {"stop": "20 mm"}, "settle": "0 s"}
    write(tmp_path / "plan.toml", plan(aperture=short))
    (tmp_path / "campaign.toml").write_text(CAMPAIGN)
    return tmp_path / "campaign.toml"


def test_one_dry_run_covers_the_whole(campaign):
    assert echobench.check_campaign(campaign, "sim:thz-point").points_total == 8
    campaign.write_text(CAMPAIGN + 'set.sweep.power = "20 dBm"')
    with pytest.raises(echobench.InputError, match="scan 3 of 4: the power"):
        echobench.run_campaign(campaign, "sim:thz-point", campaign.parent / "out")
    assert not (campaign.parent / "out").exists()


def test_a_campaign_asks_the_operator_stops_and_resumes(campaign):
    folder, asked = campaign.parent / "out", []
    with echobench.simulate(bench(), speed=50) as simulator:
        lab = real(bench(), simulator)
        with pytest.raises(echobench.EchobenchError, match=r"waits for .* second target"):
            echobench.run_campaign(campaign, lab, folder, prompt=lambda text: "first" in text)
        first = (folder / "0001-1-1.h5").read_bytes()
        assert echobench.campaign_info(folder)["scans_done"] == 2
        runs = echobench.resume_campaign(folder, prompt=lambda text: not asked.append(text))
    assert asked == ["Put the second target in place"]
    assert runs[0].path.read_bytes() == first
    for run in runs:
        assert_complete_and_true(run)
        assert run.simulated
    with (folder / "index.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["label"] for row in rows] == ["'=1+1", "'=1+1", "second", "second"]
    assert [row["sweep.points"] for row in rows] == ["101", "201", "", ""]
    assert [row["complete"] for row in rows] == ["True"] * 4
    assert echobench.campaign_table(folder)[0]["label"] == "=1+1"


def test_a_script_that_is_run_again_measures_only_what_is_missing(tmp_path):
    plans, control = [plan(label="a"), plan(label="b")], echobench.Control()
    control.on_progress = lambda progress: progress.done == 5 and control.stop()
    (stopped,) = echobench.run_campaign(plans, "sim:thz-point", tmp_path / "out", control=control)
    kept, finished = stopped.read("sweeps")[:5], []
    runs = echobench.run_campaign(plans, "sim:thz-point", tmp_path / "out", on_run=finished.append)
    assert (runs[0].read("sweeps")[:5] == kept).all()
    assert finished == runs
    assert (runs[0].read("sweeps") != runs[1].read("sweeps")).all(), "each has its own noise"
    with pytest.raises(echobench.InputError, match="another campaign"):
        echobench.run_campaign(plans[:1], "sim:thz-point", tmp_path / "out")
