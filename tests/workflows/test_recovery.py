"""Faults that labs have reported, each on every driver that can have it."""

import numpy as np
import pytest

import echobench
from echobench.instruments.errors import InstrumentError, PositionInDoubt
from echobench.rigs.thz.step import find_flaw
from tests.support import STAGES, VNAS, assert_complete_and_true, bench, faulty, kinds, plan

LINK_FAULTS = {
    "late-reply": {"delay": "0.6 s"},
    "missing-reply": {},
    "cut-reply": {},
    "dropped-link": {"outage": "20 s"},
}


def scan(described, path, scanned=None, **control):
    """Runs the plan, and makes sure that the faults struck and that nothing was harmed."""
    with echobench.simulate(described) as simulator:
        try:
            with echobench.connect(described, simulator=simulator) as station:
                return echobench.run(
                    scanned or plan(), station, path, control=echobench.Control(**control)
                )
        finally:
            events, state = simulator.events(), simulator.state()
            assert any(event.get("injected") for event in events)
            assert not any(event.get("cause") in ("command", "idle") for event in events)
            assert "extender-overdriven" not in [event["kind"] for event in events]
            assert not state["rf_on"]


@pytest.mark.parametrize("vna", VNAS)
@pytest.mark.parametrize(
    ("kind", "after"),
    [
        *((kind, 70) for kind in LINK_FAULTS),
        ("reboot", 70),
        ("garbage-sweep", 5),
        ("stale-sweep", 2),
    ],
)
def test_an_analysers_fault_costs_one_repeated_point(vna, kind, after, tmp_path):
    run = scan(faulty("vna", kind, after, vna, **LINK_FAULTS.get(kind, {})), tmp_path / "run.h5")
    assert_complete_and_true(run)
    assert "glitch" in kinds(run)


def test_a_block_without_its_closing_line_feed_is_no_fault(tmp_path):
    run = scan(faulty("vna", "unterminated-block", 1, count=5), tmp_path / "run.h5")
    assert_complete_and_true(run)
    assert "glitch" not in kinds(run)


def test_the_average_is_never_just_the_last_sweep(tmp_path):
    fault = {"instrument": "vna", "kind": "unaveraged-sweep", "rate": 1}
    empty = bench(simulation={"faults": [fault], "scene": {"objects": []}})
    run = echobench.run(plan(sweep={"averages": 16}), empty, tmp_path / "run.h5")
    assert run.read("sweeps").std() == pytest.approx(10 ** (-85 / 20) / 4, rel=0.05)


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("kind", LINK_FAULTS)
def test_a_stages_link_fault_costs_one_repeated_point(stage, kind, tmp_path):
    # A reply that waits for a move may take that move's time on top of the timeout.
    details = {"delay": "1 s"} if kind == "late-reply" else LINK_FAULTS[kind]
    described = faulty("stage", kind, 55, stage=stage, **details)
    run = scan(described, tmp_path / "run.h5")
    assert_complete_and_true(run)
    assert "glitch" in kinds(run)


@pytest.mark.parametrize("stage", [each for each in STAGES if each != "marlin"])
def test_stopped_in_mid_move_is_not_believed(stage, tmp_path):
    described = faulty("stage", "early-stopped", 1, stage=stage, count=6)
    assert_complete_and_true(scan(described, tmp_path / "run.h5"))


DOUBTS = [
    (stage, kind, after)
    for stage in STAGES
    for kind, after in (("reboot", 55), ("stall", 8), ("limit-switch", 8))
    if kind != "stall" or stage not in ("grbl", "marlin")
]


@pytest.mark.parametrize(("stage", "kind", "after"), DOUBTS)
def test_a_position_in_doubt_asks_before_homing(stage, kind, after, tmp_path):
    asked = []
    described = faulty("stage", kind, after, stage=stage)
    run = scan(described, tmp_path / "run.h5", may_home=lambda cause: not asked.append(cause))
    assert_complete_and_true(run)
    assert len(asked) == 1
    assert kinds(run).index("help") < kinds(run).index("homing")


def test_with_nobody_to_ask_the_scan_ends_without_homing(tmp_path):
    with pytest.raises(PositionInDoubt, match="following error"):
        scan(faulty("stage", "stall", 8), tmp_path / "run.h5")
    run = echobench.Run(tmp_path / "run.h5")
    assert "homing" not in kinds(run)
    assert len(run.done()) == 6
    assert_complete_and_true(echobench.resume(run.path, bench()))


def test_a_fault_that_never_ends_stops_with_its_cause(tmp_path):
    with pytest.raises(InstrumentError, match="repeats the one before, still after"):
        scan(faulty("vna", "stale-sweep", 6, count=1000), tmp_path / "run.h5")
    assert len(echobench.Run(tmp_path / "run.h5").done()) == 4


def test_a_hand_on_the_front_panel_is_undone(simulated_bench, tmp_path):
    station = simulated_bench("sim:thz-point")

    def meddle(progress):
        if progress.done == 5:
            station.devices["vna"].exchange("SENS1:FREQ:STAR 330e9")

    run = echobench.run(plan(), station, tmp_path / "run.h5", control=echobench.Control(meddle))
    assert_complete_and_true(run)
    assert "glitch" in kinds(run)


def test_a_spike_is_garbage_only_if_it_is_new():
    plain = (0.01 * np.exp(1j * np.arange(200))).astype(np.complex64)
    spiked = np.where(np.arange(200) == 50, 0.5, plain * 1.01).astype(np.complex64)
    assert find_flaw(spiked, plain) == "holds spikes"
    assert find_flaw(spiked, spiked * 1.01) == ""


@pytest.mark.parametrize("points", [1, 201])
@pytest.mark.parametrize("scene", [{}, {"objects": [], "flange": False, "clutter": False}])
def test_with_no_noise_only_a_stale_sweep_is_repeated(scene, points, tmp_path):
    stale = {"instrument": "vna", "kind": "stale-sweep", "after": 30}
    quiet = bench(simulation={"scene": {"noise": False, **scene}, "faults": [stale]})
    sweep = {"averages": 5, "points": points} | ({"stop": "325 GHz"} if points == 1 else {})
    run = echobench.run(plan(sweep=sweep), quiet, tmp_path / "run.h5")
    glitches = [event.message for event in run.events() if event.kind == "glitch"]
    assert glitches == ["vna: the sweep repeats the one before"]
    assert len(run.intact()) == len(run)
