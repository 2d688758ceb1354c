import contextlib
import errno
import itertools
import json
import shutil
import threading
import time
import types

import numpy as np
import pytest
import wakepy

import echobench
from echobench.acquire.drift import Drift, SceneChanged
from echobench.acquire.runfile import writer
from echobench.instruments.errors import PositionInDoubt
from echobench.units import LENGTH
from tests.support import C, assert_complete_and_true, bench, kinds, plan, real, stop_after

SWEEP, UNSTATED = {"points": 1601}, " with its delay unstated"
SEEDS = itertools.count(1)


def test_a_scan_takes_the_time_that_the_dry_run_says(tmp_path):
    scanned = plan(drift_interval="0 s")
    run = echobench.run(scanned, "sim:thz-point", tmp_path / "run.h5")
    assert_complete_and_true(run)
    first_point = scanned.settle + scanned.dwell
    expected = echobench.check(scanned, "sim:thz-point").duration_s - first_point
    assert np.ptp(run.read("time_s")) == pytest.approx(expected, rel=0.01)


def test_the_transfer_comes_after_the_next_move_has_started(tmp_path):
    echobench.run(plan(), "sim:thz-point", tmp_path / "run.h5", record=tmp_path / "wire.jsonl")
    entries = map(json.loads, (tmp_path / "wire.jsonl").read_text().splitlines())
    sent = [entry["text"] for entry in entries if entry.get("do") == "write"]
    assert sent[sent.index("1PA32;TB?\r") + 1] == "CALC1:DATA? SDATA\n"
    assert not any(word in "".join(sent) for word in ("*RST", "PRES", "FPR", "MF", "1OR", "2OR"))


def test_the_approach_is_checked_before_anything_moves(tmp_path):
    wall = bench(keep_out=[{"y": ["10 mm", "11 mm"]}])
    with pytest.raises(echobench.InputError, match="keep-out"):
        echobench.run(plan(), wall, tmp_path / "run.h5")
    assert list(tmp_path.iterdir()) == []


def test_a_read_back_out_of_tolerance_stops_the_scan(tmp_path):
    # GRBL moves in whole micrometres.
    picky = bench(stage="grbl", axes={"y": {"tolerance": "0.1 um", "origin": "0.4 um"}})
    with pytest.raises(PositionInDoubt, match="axis y stopped out of tolerance"):
        echobench.run(plan(), picky, tmp_path / "run.h5")


def test_too_little_disk_is_refused(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(echobench.InputError, match="too little disk"):
        echobench.run(plan(), "sim:thz-point", tmp_path / "run.h5")


def test_a_full_disk_leaves_the_bench_safe_and_the_run_resumable(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill_the_disk(progress):
        if progress.done == 5:
            monkeypatch.setattr(writer.os, "fsync", full)
            time.sleep(3 * writer.SYNC_SECONDS)

    control = echobench.Control(fill_the_disk)
    with (
        echobench.simulate(bench()) as simulator,
        echobench.connect(bench(), simulator=simulator) as station,
    ):
        with pytest.raises(echobench.EchobenchError, match="No space left"):
            echobench.run(plan(), station, tmp_path / "run.h5", control=control)
        simulator.clock.sleep(0.01)
        state = simulator.state()
    assert not state["moving"]
    assert not state["rf_on"]
    monkeypatch.undo()
    assert_complete_and_true(echobench.resume(tmp_path / "run.h5"))


def test_pause_waits_and_goes_on(tmp_path):
    control, while_paused = echobench.Control(), []

    def on_event(event):
        if event["message"] == "paused":
            threading.Timer(0.1, release).start()

    def release():
        while_paused.append((control.state, control.progress.done))
        control.unpause()

    control.on_progress = lambda progress: progress.done == 3 and control.pause()
    control.on_event = on_event
    run = echobench.run(plan(), "sim:thz-point", tmp_path / "run.h5", control=control)
    assert while_paused == [("paused", 3)]
    assert_complete_and_true(run)


def test_two_programs_cannot_share_a_run_or_a_bench(tmp_path):
    refusals = []

    def intrude(progress):
        if progress.done == 1:
            for attempt in (
                lambda: echobench.resume(tmp_path / "run.h5"),
                lambda: echobench.run(plan(), real(bench(), simulator), tmp_path / "other.h5"),
            ):
                with pytest.raises(echobench.EchobenchError) as refusal:
                    attempt()
                refusals.append(str(refusal.value))

    with (
        echobench.simulate(bench()) as simulator,
        echobench.connect(bench(), simulator=simulator) as station,
    ):
        run = echobench.run(
            plan(), station, tmp_path / "run.h5", control=echobench.Control(intrude)
        )
    assert "another program is writing" in refusals[0]
    assert "another program is using" in refusals[1]
    assert_complete_and_true(run)


def with_scene(name, offset="0 um", shift=(0, 0, 0)):
    table = echobench.load_bench(name.removesuffix(UNSTATED)).to_table()
    if name.endswith(UNSTATED):
        del table["instruments"]["vna"]["delay"]
    table["simulation"] |= {"drift": {"offset": offset}, "seed": next(SEEDS)}
    target = table["simulation"]["scene"]["objects"][0]
    moved = np.add([LENGTH.parse(at) for at in target["position"]], shift)
    target["position"] = [f"{at} m" for at in moved]
    return echobench.Bench.parse(table, name)


@pytest.fixture(
    scope="module", params=["sim:thz-point", "sim:thz-case-1", "sim:thz-case-1" + UNSTATED]
)
def half_done(request, tmp_path_factory):
    span = {"start": "-60 mm", "stop": "60 mm", "step": "20 mm"}
    path = tmp_path_factory.mktemp("half") / "run.h5"
    scanned = plan(aperture={"y": span, "z": span}, sweep=SWEEP)
    return request.param, echobench.run(
        scanned, with_scene(request.param), path, control=stop_after(25)
    )


def test_resume_corrects_fifty_micrometres_of_drift(half_done, tmp_path):
    name, run = half_done
    steady, drifted = (
        echobench.resume(shutil.copy(run.path, tmp_path / f"{um}.h5"), with_scene(name, f"{um} um"))
        for um in (0, 50)
    )
    offset = Drift.of(drifted).latest
    assert offset.delay_s * C / 2 == pytest.approx(50e-6, abs=5e-6)
    assert offset.phase_rad == pytest.approx(-4 * np.pi * 412.5e9 * 50e-6 / C, abs=0.05)
    box = {"range": ("0.99 m", "1.02 m"), "pitch": "4 mm", "widest_angle": "90 deg"}
    box["delay"] = echobench.load_bench(name.removesuffix(UNSTATED)).instruments["vna"].delay
    wanted, got = (echobench.image(each, **box).image for each in (steady, drifted))
    assert np.linalg.norm(got - wanted) < 0.05 * np.linalg.norm(wanted)


@pytest.mark.parametrize("shift", np.eye(3) * 0.002, ids=list("xyz"))
def test_resume_refuses_a_target_moved_by_two_millimetres(half_done, shift, tmp_path):
    name, run = half_done
    path, moved = shutil.copy(run.path, tmp_path), with_scene(name, shift=shift)
    with pytest.raises(SceneChanged, match="has moved"):
        echobench.resume(path, moved)
    assert echobench.info(path)["points_done"] == 25
    if shift[0]:
        assert echobench.info(echobench.resume(path, moved, accept_scene=True))["complete"]


def test_resume_refuses_a_bench_whose_settings_differ(tmp_path):
    run = echobench.run(plan(), bench(), tmp_path / "run.h5", control=stop_after(3))
    with pytest.raises(echobench.InputError, match=r"axes\.y\.origin was 0 mm and is now 2 mm"):
        echobench.resume(run.path, bench(axes={"y": {"origin": "2 mm"}}))
    with pytest.raises(echobench.EchobenchError, match=r"port_1_dbm was 0\.0 and is now -3"):
        echobench.resume(
            run.path, bench(simulation={"rf_level": "-3 dBm"}), home=True, record=tmp_path / "wire"
        )
    assert "1OR" not in (tmp_path / "wire").read_text()


def test_ninety_degrees_of_drift_cost_under_half_a_decibel(tmp_path):
    span = {"start": "-10 mm", "stop": "10 mm", "step": "1 mm"}
    scanned = plan(aperture={"y": span, "z": span}, drift_interval="40 s")
    seconds = echobench.check(scanned, bench()).duration_s
    drift = {"rate": f"{C / 412.5e9 / 8 / seconds} m/s"}
    steady = echobench.run(scanned, bench(), tmp_path / "steady.h5")
    drifted = echobench.run(scanned, bench(simulation={"drift": drift}), tmp_path / "drifted.h5")
    assert np.degrees(Drift.of(drifted).latest.phase_rad) == pytest.approx(-90, abs=5)
    assert kinds(drifted).count("drift") >= 4
    assert len(drifted) == 21 * 21
    # At the target itself, because a steady drift mostly shifts the peak.
    there = {"range": (1, 1), "y": (0, 0), "z": (0, 0)}
    wanted, corrected = (
        echobench.image(run, **there).peak().amplitude for run in (steady, drifted)
    )
    arrays = (drifted.read(name) for name in ("sweeps", "frequencies_hz", "positions_m"))
    raw = abs(echobench.reconstruct(*arrays, [1.0], [0.0], [0.0]).item())
    assert 20 * np.log10(raw / wanted) < -0.7
    assert abs(20 * np.log10(corrected / wanted)) < 0.05


class WithPower(echobench.ThzStep):
    extra_columns = {"power": echobench.Column({}, float)}  # noqa: RUF012

    def collect(self):
        row = super().collect()
        return row | {"power": np.mean(np.abs(row["sweeps"]) ** 2)}


def test_a_labs_own_step_and_callback(tmp_path):
    seen, control = {}, stop_after(4)
    control.on_point = lambda index, row: seen.update({index: row["power"]})
    run = echobench.run(plan(), bench(), tmp_path / "run.h5", control=control, step=WithPower)
    assert seen == dict(enumerate(run.read("power")[:4]))
    with pytest.raises(echobench.InputError, match="step=WithPower"):
        echobench.resume(run.path)
    echobench.resume(run.path, step=WithPower)
    assert run.read("power") == pytest.approx((np.abs(run.read("sweeps")) ** 2).mean(axis=1))


def test_a_real_scan_keeps_the_pc_awake(tmp_path, monkeypatch):
    awake = []

    @contextlib.contextmanager
    def running(**options):
        awake.append("from now")
        yield types.SimpleNamespace(active=True)
        awake.append("no longer")

    monkeypatch.setattr(wakepy.keep, "running", running)
    control = echobench.Control(on_point=lambda index, row: awake.append(index))
    two = plan(
        aperture={"y": {"start": "0 mm", "stop": "1 mm"}, "z": {"start": "0 mm", "stop": "0 mm"}}
    )
    with echobench.simulate(bench(), speed=1) as simulator:
        echobench.run(two, real(bench(), simulator), tmp_path / "run.h5", control=control)
    assert awake == ["from now", 0, 1, "no longer"]


def test_a_scene_that_moves_in_mid_scan_stops_it_and_takes_the_doubtful_points_back(tmp_path):
    sliding = bench(simulation={"drift": {"rate": "0.3 mm/s"}})
    with pytest.raises(SceneChanged, match="shifted by"):
        echobench.run(plan(drift_interval="5 s"), sliding, tmp_path / "run.h5")
    run = echobench.Run(tmp_path / "run.h5")
    assert len(run.done()) == 0
    assert "points since the last check will be measured again" in run.events()[-2]["message"]


def test_a_bug_in_one_driver_does_not_keep_rf_on(monkeypatch):
    with echobench.simulate(bench()) as simulator:
        with (
            pytest.raises(echobench.EchobenchError, match="could not be made safe"),
            echobench.connect(bench(), simulator=simulator) as station,
        ):
            monkeypatch.setattr(station.devices["stage"], "make_safe", lambda: 1 / 0)
        assert not simulator.state()["rf_on"]
