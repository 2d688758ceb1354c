"""Notes, `info` and `list`, and a running scan against a dead one."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import h5py
import psutil
import pytest

import echobench
from echobench.acquire import heartbeat
from echobench.acquire.locks import lock_run
from echobench.errors import InputError
from echobench.notes import collecting_notes
from tests.results.runs import GATE, say, scan
from tests.support import plan, stop_after

NOTES = "Panel 7, after the impact test\n样品 $5"


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    (folder / "march").mkdir()
    noted = plan(notes=NOTES, label="panel", specimen="Größe 7")
    echobench.run(noted, "sim:thz-point", folder / "march" / "whole.h5")
    echobench.run(plan(), "sim:thz-point", folder / "part.h5", control=stop_after(7))
    return folder


@pytest.fixture(autouse=True)
def folder(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "runs"))


def names(*search, **wanted):
    return sorted(Path(row["path"]).name for row in echobench.list_runs(".", *search, **wanted))


def test_info_tells_what_was_measured_and_where():
    about = echobench.info("march/whole.h5")
    assert (about["label"], about["specimen"], about["notes"]) == ("panel", "Größe 7", NOTES)
    assert (about["band_hz"], about["parameters"]) == ([325e9, 500e9], ["S11"])
    assert about["aperture"] == {
        "y_m": {"start": 0.03, "stop": 0.034, "count": 5, "step": 0.001},
        "z_m": {"start": 0.02, "stop": 0.023, "count": 4, "step": 0.001},
    }
    said = say("info march/whole.h5")
    assert "band: 325 GHz to 500 GHz" in said
    assert "aperture y: 30 mm to 34 mm, 5 places, 1 mm apart" in said


def test_info_reads_an_image():
    image = echobench.image(scan("near.h5"), "image.h5", range=GATE)
    about = json.loads(say("info image.h5 --json"))
    assert (about["image_of"], about["voxels"]["x_m"]["count"]) == ("near.h5", len(image.x_m))
    assert about["peak"]["y_m"] == pytest.approx(0.004, abs=1e-3)
    assert "peak: " in say("info image.h5")


def test_later_notes_follow_a_renamed_run_and_leave_it_unchanged():
    before = Path("part.h5").read_bytes()
    say("note part.h5 first")
    say("note part.h5 the cable was knocked")
    Path("part.h5").rename("renamed.h5")
    assert names("KNOCKED cable") == ["renamed.h5"]
    assert [note["text"] for note in echobench.remove_note("renamed.h5", 1)] == [
        "the cable was knocked"
    ]
    assert "the cable was knocked" in say("info renamed.h5")
    assert Path("renamed.h5").read_bytes() == before
    with pytest.raises(InputError, match="no note 2"):
        echobench.remove_note("renamed.h5", 2)


def test_rewording_its_notes_leaves_a_campaign_the_same():
    def scans(notes):
        return [echobench.Scan(plan(notes=notes))] * 2

    echobench.run_campaign(scans("first words"), "sim:thz-point", "c", control=stop_after(7))
    assert echobench.campaign_info("c")["state"] == "stopped"
    with lock_run(Path("c", "campaign.json")):
        assert "state: running" in say("info c")
    echobench.run_campaign(scans("other words"), "sim:thz-point", "c")
    assert echobench.campaign_info("c")["complete"]
    assert [row["notes"] for row in echobench.list_runs("c")] == ["first words", "other words"]


def test_list_searches_and_filters():
    assert names() == ["part.h5", "whole.h5"]
    for words in "IMPACT panel", "样品", "GRÖSSE", "march":
        assert names(words) == ["whole.h5"]
    assert names("impact nowhere") == names(rig="sonar") == names(until="2001-01-01") == []
    assert names(state="unfinished") == names(state="stopped") == ["part.h5"]
    assert names(since="2001-01-01", rig="thz") == ["part.h5", "whole.h5"]
    assert len(say("list").splitlines()) == 3
    with pytest.raises(InputError, match="not a day"):
        names(since="last week")


def test_a_row_agrees_with_info():
    for row in json.loads(say("list . --json"))["runs"]:
        assert row.items() <= echobench.info(row["path"]).items()


def test_damaged_and_foreign_files_stop_no_listing():
    whole = Path("part.h5").read_bytes()
    Path("cut.h5").write_bytes(whole[:5000])
    Path("any name").write_bytes(whole)
    Path("text.h5").write_text("no run")
    Path("part.notes.json").write_text("{")
    with h5py.File("foreign.h5", "w") as file:
        file["data"] = [1, 2]
    with collecting_notes() as problems:
        assert names() == ["any name", "part.h5", "whole.h5"]
    assert len(problems) == 2
    assert "cut.h5" in problems[0]
    assert "part.notes.json is damaged" in problems[1]


def test_a_scan_is_seen_running_and_paused_and_its_copy_is_not(monkeypatch):
    monkeypatch.setattr(heartbeat, "BEAT_S", 0.01)
    seen = {}

    def look(progress):
        if progress.done == 5:
            time.sleep(0.2)
            seen["running"] = echobench.info("run.h5")
            shutil.copytree(".", "../copy")
            control.pause()

    def when_paused(event):
        if event.message == "paused":
            time.sleep(0.2)
            seen["paused"] = names(state="paused")
            control.stop()

    control = echobench.Control(on_progress=look, on_event=when_paused)
    echobench.run(plan(), "sim:thz-point", "run.h5", control=control)
    running = seen["running"]
    assert (running["state"], running["running"], seen["paused"]) == ("running", True, ["run.h5"])
    assert running["last_point"] == pytest.approx({"number": 4, "y_m": 0.034, "z_m": 0.02})
    assert running["seconds_left"] == pytest.approx(control.progress.seconds_left)
    assert echobench.info("run.h5")["state"] == "stopped"
    assert not list(Path().glob("run.h5.*"))
    # The copy has the lock's file, and a fresh beat with the number of a process that lives.
    assert echobench.info("../copy/run.h5")["state"] == "interrupted"
    with lock_run(Path("../copy/run.h5")):
        assert echobench.info("../copy/run.h5")["running"]


def test_a_held_process_is_suspended_and_a_killed_one_is_not_running():
    script = (
        "import echobench, time; from tests.support import plan\n"
        "def wait(progress):\n"
        "    if progress.done == 3: time.sleep(0.3); print(flush=True); time.sleep(60)\n"
        "echobench.run(plan(), 'sim:thz-point', 'run.h5', control=echobench.Control(wait))"
    )
    root = Path(__file__).parents[2]
    paths = {"PYTHONPATH": os.pathsep.join([os.environ.get("PYTHONPATH", ""), str(root)])}
    line = [sys.executable, "-c", script]
    with subprocess.Popen(line, stdout=subprocess.PIPE, env=os.environ | paths) as child:
        try:
            child.stdout.readline()
            assert "state: running" in say("info run.h5")
            (process := psutil.Process(child.pid)).suspend()
            while process.status() != psutil.STATUS_STOPPED:
                time.sleep(0.01)
            assert echobench.info("run.h5")["state"] == "suspended"
        finally:
            child.kill()
    about = echobench.info("run.h5")
    assert (about["state"], about["running"], about["points_done"]) == ("interrupted", False, 3)


@pytest.mark.parametrize(
    ("age_s", "beats_on", "state"),
    [(1, False, "running"), (3600, True, "running"), (3600, False, "stopped")],
    ids=["fresh", "its clock is wrong", "silent"],
)
def test_another_pcs_scan_is_known_by_its_beats(age_s, beats_on, state, monkeypatch):
    def beat(_=None):
        table = {"host": "lab-pc", "pid": os.getpid(), "state": "running", "seconds_left": 90}
        Path("part.h5.alive").write_text(json.dumps(table | {"unix_time_s": time.time() - age_s}))

    beat()
    monkeypatch.setattr(heartbeat, "WATCH_S", 0.2)
    if beats_on:
        monkeypatch.setattr(heartbeat.time, "sleep", beat)
    about = echobench.info("part.h5")
    assert about["state"] == state
    assert (about["host"], about["seconds_left"] == 90) == (
        ("lab-pc", True) if state == "running" else (None, False)
    )
