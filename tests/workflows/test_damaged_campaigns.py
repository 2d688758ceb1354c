"""One bad file in a campaign's folder is named, and stops nothing else."""

import csv
import shutil

import pytest
from typer.testing import CliRunner

import echobench
from echobench.cli.app import add_commands, app
from echobench.workflows.queueing import Queue
from tests.support import assert_complete_and_true, bench, plan, real, stop_after

PLANS = [plan(sweep={"points": points}) for points in (21, 22, 23)]


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("measured") / "campaign"
    echobench.run_campaign(PLANS, "sim:thz-point", folder)
    return folder


@pytest.fixture
def folder(measured, tmp_path):
    return shutil.copytree(measured, tmp_path / "campaign")


def cut_short(path):
    path.write_bytes(path.read_bytes()[:20_000])


def emptied(path):
    path.write_bytes(b"")


def deleted(path):
    path.unlink()


def overwritten_by_another_run(path):
    shutil.copyfile(path.with_name("0001.h5"), path)


def with_damaged_positions(path):
    offset = echobench.Run(path).extents["positions_m"].offset
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"garbage!")


ACCIDENTS = [cut_short, emptied, deleted, overwritten_by_another_run, with_damaged_positions]


@pytest.mark.parametrize("name", ["0002.h5", "0003.h5"])
@pytest.mark.parametrize("accident", ACCIDENTS)
def test_info_names_the_bad_run_and_counts_the_rest(folder, accident, name, caplog):
    assert "problems" not in echobench.campaign_info(folder)
    accident(folder / name)
    summary = echobench.campaign_info(folder)
    assert (summary["scans_done"], summary["points_done"], summary["points_total"]) == (2, 40, 60)
    assert list(summary["problems"]) == [name]
    assert len(echobench.campaign_runs(folder)) == 2
    assert name in caplog.text


def test_a_scan_that_was_never_begun_is_no_problem(tmp_path):
    echobench.run_campaign(PLANS, "sim:thz-point", tmp_path / "c", control=stop_after(3))
    assert "problems" not in echobench.campaign_info(tmp_path / "c")


@pytest.mark.parametrize("accident", [deleted, overwritten_by_another_run])
def test_resume_measures_it_again_and_keeps_what_was_left(folder, accident, caplog):
    accident(bad := folder / "0002.h5")
    left = [bad.read_bytes()] if bad.exists() else []
    others = {path: path.read_bytes() for path in folder.glob("000[13].h5")}
    runs = echobench.resume_campaign(folder)
    assert "0002.h5" in caplog.text
    assert [run.read("sweeps").shape[1] for run in runs] == [21, 22, 23]
    assert_complete_and_true(runs[1])
    assert [path.read_bytes() for path in folder.glob("set-aside/*")] == left
    assert all(path.read_bytes() == content for path, content in others.items())
    assert "problem" not in (folder / "index.csv").read_text()


def test_the_window_s_queue_sets_aside_too_and_overwrites_nothing(folder):
    for content in b"first", b"second":
        (folder / "0002.h5").write_bytes(content)
        queue = Queue([echobench.Scan(each) for each in PLANS], bench(), folder)
        turn = queue.next()
        queue.close()
        assert (turn.number, turn.path.exists()) == (2, False)
    assert sorted(path.read_bytes() for path in folder.glob("set-aside/*")) == [b"first", b"second"]


@pytest.mark.parametrize("is_campaign", [True, False])
def test_process_does_the_rest(folder, is_campaign, monkeypatch):
    monkeypatch.setattr("echobench.workflows.batch.MOST_WORKERS", 1)
    monkeypatch.setattr("echobench.workflows.batch._examine", lambda *given: analysed(given[-1]))
    cut_short(folder / "0002.h5")
    if not is_campaign:
        (folder / "campaign.json").unlink()
    outcomes = echobench.process_campaign(folder)
    assert [bool(each.error) for each in outcomes] == [False, True, False]
    with (folder / "results" / "objects.csv").open(encoding="utf-8-sig") as file:
        rows = {row["run"]: row for row in csv.DictReader(file)}
    assert [row["label"] for row in rows.values()] == ["0001", "", "0003"]
    assert "0002.h5" in rows["0002.h5"]["error"]


def analysed(path):
    return echobench.workflows.batch.Outcome(path, {"objects": [{"label": path.stem}]})


def test_the_first_scene_is_asked_for_again_if_it_has_been_changed(tmp_path):
    here = {"start": "0 mm", "stop": "0 mm"}
    one_point = plan(aperture={"y": here, "z": here, "settle": "0 s"})
    scans = [echobench.Scan(one_point), echobench.Scan(one_point, "Put the phone in")]
    asked, folder = [], tmp_path / "campaign"
    with echobench.simulate(bench(), speed=50) as simulator:
        lab = real(bench(), simulator)
        quick = {"prompt": lambda text: not asked.append(text)}
        echobench.run_campaign(scans, lab, folder, **quick)
        cut_short(folder / "0001.h5")
        echobench.resume_campaign(folder, **quick)
    assert asked == ["Put the phone in", "Set the scene up as it was when the campaign began"]


def test_a_kill_before_the_first_scan_does_not_block_the_folder(tmp_path):
    (tmp_path / "campaign.json.0123456789ab.draft").write_text("{")
    assert len(echobench.run_campaign(PLANS[:1], "sim:thz-point", tmp_path)) == 1


@pytest.mark.parametrize("verb", ["info", "process", "report"])
def test_the_commands_name_the_bad_run_and_exit_with_1(folder, verb, monkeypatch):
    monkeypatch.setattr("echobench.workflows.batch.MOST_WORKERS", 1)
    monkeypatch.setattr("echobench.workflows.batch._examine", lambda *given: analysed(given[-1]))
    add_commands()
    assert CliRunner().invoke(app, [verb, str(folder)], catch_exceptions=False).exit_code == 0
    cut_short(folder / "0002.h5")
    result = CliRunner().invoke(app, [verb, str(folder)], catch_exceptions=False)
    assert result.exit_code == 1
    assert "0002.h5 is not a run file, or is damaged" in result.output
    if verb == "report":
        page = (folder / "report.html").read_text("utf-8")
        assert all(text in page for text in ("1 × 0001", "is damaged", "1 × 0003"))
