"""Another program takes a run's file away, or spoils it, in mid-scan."""

import os
import queue
import shutil
import sys
import threading
import tracemalloc

import pytest

import echobench
from echobench.acquire.drift import Drift
from echobench.acquire.runfile.layout import require_room
from echobench.cli.terminal import in_terminal
from echobench.ipc.messages import Closed, Failure
from echobench.ipc.worker import Worker
from echobench.workflows.bench_messages import BenchStatus, Connect, Measure
from echobench.workflows.remote import Steer
from tests.doppler.scenes import plan as doppler_plan
from tests.support import assert_complete_and_true, bench, plan, stop_after

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows refuses: the file is open")


def replace(path, old):
    path.with_name("incoming").write_bytes(old)
    path.with_name("incoming").replace(path)


def overwrite_in_place(path, old):
    with path.open("r+b") as file:
        file.write(old)


def scribble_on_a_sweep(path, old):
    with path.open("r+b") as file:
        file.seek(echobench.Run(path).extents["sweeps"].offset + 100)
        file.write(b"\xff" * 40)


ACCIDENTS = {
    "replaced": replace,
    "deleted": lambda path, old: path.unlink(),
    "renamed": lambda path, old: path.rename(path.with_name("other.h5")),
    "emptied": lambda path, old: os.truncate(path, 0),
    "cut": lambda path, old: os.truncate(path, len(old) // 2),
    "copied over": lambda path, old: path.write_bytes(old),
    "overwritten": overwrite_in_place,
    "scribbled on": scribble_on_a_sweep,
}


@pytest.fixture(scope="module")
def station():
    with echobench.connect(bench()) as station:
        yield station


def striking(path, accident, copy_at=3, strike_at=8):
    """A control that does what a sync tool does: take a copy, and later bring it back."""
    control, kept = echobench.Control(), {}

    def on_progress(progress):
        if progress.done == copy_at:
            kept["old"] = path.read_bytes()
        if progress.done == strike_at:
            ACCIDENTS[accident](path, kept["old"])
            kept["left"] = path.read_bytes() if path.exists() else None

    control.on_progress = on_progress
    return control, kept


@pytest.mark.parametrize("accident", ACCIDENTS)
def test_every_measured_point_is_saved(station, accident, tmp_path):
    if sys.platform == "win32" and accident in ("replaced", "deleted", "renamed"):
        pytest.skip("Windows refuses: the file is open")
    control, kept = striking(path := tmp_path / "run.h5", accident)
    with pytest.raises(echobench.EchobenchError, match="in mid-scan") as lost:
        echobench.run(plan(), station, path, control=control)
    rescued = echobench.Run(tmp_path / "run.rescued.h5")
    assert len(rescued.intact()) == control.progress.done >= 8
    assert f"{control.progress.done} of 20 points are saved in {rescued.path}" in str(lost.value)
    if accident != "scribbled on":
        assert (path.read_bytes() if path.exists() else None) == kept["left"]
    assert_complete_and_true(echobench.resume(rescued.path, station))


@posix_only
def test_a_drift_check_believes_no_file_that_has_just_taken_the_runs_name(
    station, tmp_path, monkeypatch
):
    path, copies, read_drift = tmp_path / "run.h5", [], Drift.of

    def replace_at_the_second_check(run, table):
        copies.append(path.read_bytes())
        if len(copies) == 2:
            replace(path, copies[0])  # It has no reference point yet.
        return read_drift(run, table)

    monkeypatch.setattr(Drift, "of", replace_at_the_second_check)
    with pytest.raises(echobench.EchobenchError, match="in mid-scan"):
        echobench.run(plan(drift_interval="3 s"), station, path)
    rescued = echobench.Run(tmp_path / "run.rescued.h5")
    assert rescued.read("reference_time_s")[0] < rescued.read("time_s")[0]


def test_the_points_of_earlier_sessions_are_saved_too(station, tmp_path):
    path = echobench.run(plan(), station, tmp_path / "run.h5", control=stop_after(6)).path
    (tmp_path / "run.rescued.h5").write_text("precious")
    with pytest.raises(echobench.EchobenchError, match=r"saved in .*run\.rescued-2\.h5"):
        echobench.resume(path, station, control=striking(path, "emptied", copy_at=6)[0])
    assert len(echobench.Run(tmp_path / "run.rescued-2.h5").intact()) >= 8
    assert_complete_and_true(echobench.resume(tmp_path / "run.rescued-2.h5", station))
    assert (tmp_path / "run.rescued.h5").read_text() == "precious"


@posix_only
def test_a_loss_ends_a_pause_even_if_the_whole_folder_has_gone(station, tmp_path):
    (folder := tmp_path / "today").mkdir()
    control = echobench.Control()
    control.on_progress = lambda progress: progress.done == 4 and control.pause()
    control.on_event = lambda event: event["message"] == "paused" and shutil.rmtree(folder)
    (giving_up := threading.Timer(20, control.unpause)).start()
    with pytest.raises(echobench.EchobenchError, match=r"moved or deleted in mid-scan\. 4 of 20"):
        echobench.run(plan(), station, folder / "run.h5", control=control)
    giving_up.cancel()
    assert len(echobench.Run(tmp_path / "run.rescued.h5").intact()) == 4


def test_a_loss_ends_a_long_wait(tmp_path):
    path, control = tmp_path / "run.h5", echobench.Control()
    control.on_progress = lambda progress: os.truncate(path, 0)
    (giving_up := threading.Timer(20, control.halt)).start()
    with pytest.raises(echobench.EchobenchError, match="cut short"):
        echobench.run(plan(aperture={"settle": "10 min"}), bench(), path, control=control, speed=1)
    giving_up.cancel()
    assert "cut short" in control.stop_reason


def test_saving_takes_less_memory_than_the_run(station, tmp_path):
    path, control = tmp_path / "run.h5", echobench.Control()
    control.on_progress = lambda progress: progress.done == 3 and os.truncate(path, 0)
    large = plan(aperture={"y": {"stop": "129 mm"}}, sweep={"points": 20001})
    tracemalloc.start()
    try:
        with pytest.raises(echobench.EchobenchError, match="are saved"):
            echobench.run(large, station, path, control=control)
        assert tracemalloc.get_traced_memory()[1] < 400 * 20001 * 8 / 4
    finally:
        tracemalloc.stop()


def test_no_point_is_called_kept_unless_it_is(station, tmp_path, monkeypatch):
    path = echobench.run(plan(), station, tmp_path / "run.h5", control=stop_after(6)).path
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(echobench.EchobenchError) as lost, in_terminal(path) as terminal:  # noqa: PT012
        terminal.control.on_point = lambda index, row: os.truncate(path, 0)
        echobench.resume(path, station, control=terminal.control)
    assert str(lost.value).endswith("its points could not be saved")
    assert [each.name for each in tmp_path.iterdir()] == ["run.h5"]


def test_a_campaign_stops_and_says_how_to_go_on(tmp_path):
    folder = tmp_path / "campaign"

    def cut(index, row):
        if index == 5:
            os.truncate(min(folder.glob("*.h5")), 100)

    with pytest.raises(echobench.EchobenchError) as lost, in_terminal(folder) as terminal:  # noqa: PT012
        terminal.control.on_point = cut
        echobench.run_campaign([plan(), plan()], bench(), folder, control=terminal.control)
    assert "Give it the lost file's name" in str(lost.value)
    assert "kept" not in str(lost.value)
    (rescued,) = folder.glob("*.rescued.h5")
    assert len(echobench.Run(rescued).intact()) >= 6
    rescued.replace(rescued.with_name(rescued.name.replace(".rescued", "")))
    for run in echobench.resume_campaign(folder):
        assert_complete_and_true(run)


def test_a_stream_goes_on_after_a_kill_and_after_a_loss(tmp_path):
    for left_by_a_kill in "part-000001.h5.lock", "part-000001.h5.0123456789ab.draft":
        (tmp_path / left_by_a_kill).write_bytes(b"partial")
    control, _ = striking(tmp_path / "part-000001.h5", "cut", strike_at=5)
    with echobench.connect("sim:doppler") as station:
        with pytest.raises(echobench.EchobenchError, match="cut short"):
            echobench.stream(doppler_plan("2 s"), station, tmp_path, duration=4, control=control)
        assert len(echobench.Run(tmp_path / "part-000001.rescued.h5").intact()) >= 5
        parts = echobench.stream(doppler_plan("2 s"), station, tmp_path, duration=2)
    assert echobench.info(parts[1])["complete"]
    assert len(list(tmp_path.iterdir())) == 3


def test_the_message_about_disk_space_adds_up(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=50_400_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(echobench.InputError, match=r"needs 1\.1 MB, .* 50 MB .* only 50\.4 MB is"):
        require_room(tmp_path / "run.h5", 1_100_000)


def test_a_scan_from_the_window_is_saved_too(tmp_path):
    path, heard = tmp_path / "run.h5", queue.SimpleQueue()
    line = Worker("echobench.workflows.bench_host:hold", Connect(bench().to_table(), 5))
    line.listen(heard.put)

    def await_message(kind, wanted=bool):
        while not (isinstance(message := heard.get(timeout=120), kind) and wanted(message)):
            pass
        return message

    try:
        await_message(BenchStatus, lambda status: status.activity == "idle")
        long = plan(aperture={"y": {"stop": "129 mm"}})
        line.send(Measure(long.to_table(), str(path)))
        await_message(BenchStatus, lambda status: status.scan and status.scan.done >= 2)
        os.truncate(path, 0)
        failure = await_message(Failure)
    finally:
        line.send(Steer("halt"))
        line.hang_up()
        await_message(Closed)
    assert "run.rescued.h5" in failure.text
    assert len(echobench.Run(tmp_path / "run.rescued.h5").intact()) >= 2
