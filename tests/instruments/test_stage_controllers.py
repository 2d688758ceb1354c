"""Each stage driver against the ways in which real controllers differ, on a bench as a lab's."""

import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
import pytest

import echobench
from echobench.acquire.motion import Halted
from echobench.instruments.errors import Glitch, InstrumentError, PositionInDoubt
from echobench.model import overlay
from echobench.workflows.benches import parse_bench
from tests.instruments.test_replies import device
from tests.simulators.wire_client import Client
from tests.support import real, write

AXIS = {
    "controller": "stage",
    "direction": 1,
    "origin": "-60 mm",
    "travel": ["-50 mm", "50 mm"],
    "speed": "20 mm/s",
    "acceleration": "80 mm/s^2",
    "homing_order": 1,
}


def stages(driver, setup=None, axis=None, held_by="brake", stage=None, **simulation):
    """A simulated bench of y and z alone."""
    y, z = "YZ" if driver == "grbl" else "12"
    common = overlay(AXIS, axis or {})
    table = {
        "instruments": {"stage": {"driver": driver, **(stage or {})}},
        "axes": {"y": {**common, "channel": y}, "z": {**common, "channel": z, "held_by": held_by}},
        "simulation": {"stages": {"stage": setup or {}}, **simulation},
    }
    return parse_bench(table, "bench")


@contextmanager
def lab(described, speed=None):
    """The driver takes the bench for hardware, and keeps the simulator's time."""
    with (
        echobench.simulate(described, speed) as simulator,
        echobench.connect(real(described, simulator), simulator=simulator) as station,
    ):
        yield station, simulator


def home_and_visit_the_corners(station, simulator):
    with pytest.raises(PositionInDoubt, match="not referenced"):
        station.move_to(y=0.01)
    station.home()
    for corner in ({"y": 0.05, "z": -0.05}, {"y": -0.05, "z": 0.05}):
        station.move_to(**corner)
        assert simulator.state()["positions"] == pytest.approx(corner, abs=1e-6)
    assert harm(simulator) == []


def harm(simulator):
    events = [event for event in simulator.events() if not event.get("injected")]
    return [(event["kind"], event.get("cause")) for event in events]


def fault(kind, after, **details):
    return {"instrument": "stage", "kind": kind, "after": after, **details}


def test_grbl_refuses_a_travel_that_reaches_through_the_home_switch():
    board = {"settings": {21: 0, 131: 200, 132: 200}}
    described = stages("grbl", board, {"origin": "0 mm"})
    with echobench.simulate(described) as simulator:
        on_hardware = real(described, simulator)
        refusal = "Y go from -50 to 50 mm, but the controller only from -200 to -1"
        with (
            pytest.raises(InstrumentError, match=refusal),
            echobench.connect(on_hardware, simulator=simulator) as station,
        ):
            station.move_to(y=0.05)
        assert any(refusal in each.detail and not each.ok for each in echobench.doctor(on_hardware))
        assert harm(simulator) == []

        with Client(simulator.addresses["stage"]) as grbl:
            grbl.lines("G0 Y50\nG4 P0", 2)
        assert harm(simulator) == [("limit-hit", None)], "this is what the refusal prevents"


@pytest.mark.parametrize(
    ("homing", "directions", "low", "high"),
    [(5, 0, -102, -2), (5, 7, -100, 0), (13, 0, -100, 0), (13, 7, 0, 100)],
)
def test_grblhal_may_use_all_of_its_travel_and_no_more(homing, directions, low, high):
    settings = {22: homing, 23: directions, 27: 2, 131: 102, 132: 102}
    board, middle = {"model": "grblHAL", "settings": settings}, (low + high) / 2
    described = stages("grbl", board, {"origin": f"{middle} mm"}, referenced=False)
    with echobench.simulate(described) as simulator:
        for shift in (-0.01, 0.01):
            shifted = real(stages("grbl", board, {"origin": f"{middle + shift} mm"}), simulator)
            refusal = pytest.raises(InstrumentError, match=f"only from {low} to {high}:")
            with refusal, echobench.connect(shifted, simulator=simulator):
                pass
        with echobench.connect(real(described, simulator), simulator=simulator) as station:
            home_and_visit_the_corners(station, simulator)


def test_a_simulated_grbl_has_the_travel_of_its_bench_and_doctor_says_that_a_real_one_has_not():
    findings = echobench.doctor(stages("grbl", axis={"origin": "0 mm"}))
    assert all(each.ok for each in findings)
    assert any("a real board would refuse" in each.detail for each in findings)


@pytest.mark.parametrize(
    ("board", "advice"),
    [
        ({"model": "grblHAL", "settings": {22: 1}}, r"set \$22=5"),
        ({"model": "grblHAL", "settings": {22: 5 + 64}}, r"set \$22=5"),
        ({"model": "grblHAL", "settings": {1: 1000}}, r"set \$1=255"),
        ({"model": "grblHAL", "settings": {481: 200}}, r"set \$481=0"),
        ({"model": "grblHAL", "settings": {45: 1}}, "homing leaves axis Y out"),
        ({"model": "FluidNC"}, "FluidNC is not supported"),
    ],
)
def test_a_board_that_cannot_be_trusted_is_refused_with_the_cure(board, advice):
    described = stages("grbl", board, referenced=False)
    with pytest.raises(InstrumentError, match=advice) as refusal, lab(described):
        pass
    assert not isinstance(refusal.value, Glitch)


def test_a_grbl_that_was_built_without_its_lock_is_refused():
    grbl = device("grbl", b"[VER:1.1h.20190825:]\n[OPT:VL,15,128]\nok\n$10=1\n$13=0\n$22=1\nok\n")
    grbl.connect()
    with pytest.raises(InstrumentError, match="HOMING_INIT_LOCK"):
        grbl.check()


def test_an_alarm_that_is_over_is_no_reason_to_reset_a_moving_board():
    grbl = device("grbl", b"ALARM:9\n" + b"<Jog|MPos:0,0,0>\n" * 2)
    with pytest.raises(PositionInDoubt):
        grbl.status()
    assert grbl.status().moving
    grbl.make_safe()
    assert grbl.link.sent == b"??\x85?"


def test_grblhal_homes_after_a_limit_alarm():
    described = stages("grbl", {"model": "grblHAL"}, faults=[fault("limit-switch", 1)])
    with lab(described) as (station, simulator):
        with pytest.raises(PositionInDoubt):
            station.move_to(y=0.02)
        station.home()
        station.move_to(y=0.02, z=0.01)
        assert simulator.state()["positions"] == pytest.approx({"y": 0.02, "z": 0.01})
        assert harm(simulator) == [("motor-released", "limit-switch")]


def wait_until_moving(simulator):
    deadline = time.monotonic() + 60
    while not simulator.state()["moving"]:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def stop_homing(station, simulator):
    def halt_once_moving():
        wait_until_moving(simulator)
        station.motion.halt()

    threading.Thread(target=halt_once_moving, daemon=True).start()
    with pytest.raises(echobench.EchobenchError) as stop:
        station.home()
    station.motion.halted.clear()
    return stop.value


def test_stopping_grbls_homing_never_drops_z():
    described = stages(
        "grbl", {"settings": {25: 60}}, held_by=None, stage={"timeout": "0.1 s"}, referenced=False
    )
    with (
        echobench.simulate(described, speed=1) as simulator,
        suppress(echobench.EchobenchError),
        echobench.connect(described, simulator=simulator) as station,
    ):
        message = str(stop_homing(station, simulator))
        events, state = simulator.events(), simulator.state()
    assert events == []
    assert state["moving"]
    assert "Homing runs to its end" in message


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_stops_grbls_homing_if_z_is_held_and_says_what_that_did(tmp_path):
    described = stages("grbl", {"settings": {25: 60}}, referenced=False)
    with echobench.simulate(described, speed=1) as simulator:
        file = write(tmp_path / "bench.toml", real(described, simulator))
        line = [sys.executable, "-m", "echobench", "home", file]
        with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as homing:
            wait_until_moving(simulator)
            homing.send_signal(signal.SIGINT)
            assert "released the motors" in homing.communicate()[1]
        assert homing.returncode == 130
        assert not simulator.state()["moving"]
        assert harm(simulator) == [("motor-released", "homing-stopped")]


def test_stopped_homing_leaves_grblhal_at_rest_and_unreferenced():
    described = stages("grbl", {"model": "grblHAL", "settings": {25: 60}}, referenced=False)
    with lab(described, speed=1) as (station, simulator):
        assert isinstance(stop_homing(station, simulator), Halted)
        assert not simulator.state()["moving"]
        assert simulator.state()["positions"]["z"] >= 0
        assert harm(simulator) == [("motor-released", "homing-stopped")]
        assert station.motion.unreferenced() == ["y", "z"]


def test_one_lost_reply_does_not_reset_a_grbl_that_is_braking():
    # The replies are those to $I, $$, and then the status queries and the jog.
    described = stages("grbl", stage={"timeout": "0.3 s"}, faults=[fault("missing-reply", 7)])
    with lab(described) as (station, simulator):
        station.motion.start(np.array([0, 0, 0.05, 0]))
        simulator.clock.sleep(1)
        assert simulator.events() == []
        with suppress(Glitch):
            station.connect("stage")
        assert [event["kind"] for event in simulator.events()] == ["missing-reply"]


def test_a_grbl_that_a_killed_scan_left_moving_is_connected_to():
    described = stages("grbl")
    with echobench.simulate(described) as simulator:
        with Client(simulator.addresses["stage"]) as grbl:
            grbl.lines("$J=G21G90G53Y-20F1200", 1)
        simulator.clock.sleep(1)
        assert simulator.state()["moving"]
        with echobench.connect(real(described, simulator), simulator=simulator):
            assert not simulator.state()["moving"]
        assert harm(simulator) == []


@pytest.mark.parametrize("count", [1, 10**6])
def test_a_servo_outside_its_settling_window_but_within_tolerance_is_in_place(count):
    # Each query has two axes, and one each comes before the move and on arriving.
    faults = [fault("unsettled", 5 if count == 1 else 1, count=count)]
    with lab(stages("pi-gcs2", faults=faults)) as (station, simulator):
        station.move_to(y=0.003)
        assert station.motion.verify()[1] == pytest.approx(0.003)
        assert simulator.events()
        station.home()
        assert station.motion.unreferenced() == []


def test_an_axis_that_someone_else_moves_is_still_noticed():
    with lab(stages("pi-gcs2")) as (station, simulator):
        station.move_to(y=-0.05)
        station.devices["stage"].move({"1": -10})
        simulator.clock.sleep(0.1)
        with pytest.raises(PositionInDoubt, match="axis y left its place"):
            station.motion.verify()
        with pytest.raises(PositionInDoubt, match="moving unasked"):
            station.motion.ready()


@pytest.mark.parametrize("setup", [{"model": "E-873"}, {"switches": "none"}])
def test_pi_stages_without_a_speed_or_without_switches(setup):
    with lab(stages("pi-gcs2", setup, referenced=False)) as (station, simulator):
        home_and_visit_the_corners(station, simulator)
        facts = " ".join(station.devices["stage"].examine())
        assert ("moves at its own speed" in facts) == ("model" in setup)


@pytest.mark.parametrize(("stage", "reading"), [({}, -111), ({"home_at": "positive limit"}, 1)])
def test_a_pi_stage_without_a_reference_switch_homes_at_a_limit(stage, reading):
    described = stages("pi-gcs2", {"switches": "limits"}, stage=stage, referenced=False)
    with lab(described) as (station, simulator):
        station.devices["stage"].send("RON 1 0")  # as another program may leave it
        station.home()
        at_limit = pytest.approx((reading + 60) / 1000)
        assert simulator.state()["positions"] == {"y": at_limit, "z": at_limit}
        assert station.position() == {"y": at_limit, "z": at_limit}


@pytest.mark.parametrize("how", ["interrupt", "make_safe"])
def test_stopping_a_pi_stepper_costs_no_steps(how):
    with lab(stages("pi-gcs2", {"model": "C-663"})) as (station, simulator):
        station.motion.start(np.array([0, 0.05, 0, 0]))
        simulator.clock.sleep(1)
        station.motion.interrupt() if how == "interrupt" else station.make_safe()
        station.move_to(y=0.01)
        assert simulator.state()["positions"]["y"] == pytest.approx(0.01, abs=1e-9)

        station.motion.start(np.array([0, 0.05, 0, 0]))
        simulator.clock.sleep(1)
        station.devices["stage"].link.write(b"\x18")
        station.position()
        assert harm(simulator) == [("steps-lost", None)], "this is what a dead stop does"


def test_a_pi_controller_that_cannot_brake_is_stopped_dead():
    stage = device("pi-gcs2", b"2\n10\n")
    stage.make_safe()
    stage.halt()
    assert stage.link.sent == b"HLT 1\nERR?\n\x18ERR?\n\x18"


def silent_esp(silence, timeout):
    setup, faults = {"silence_after_limit": silence}, [fault("limit-switch", 1)]
    return stages("newport-esp", setup, stage={"timeout": timeout}, faults=faults)


def test_an_esp_that_is_silent_after_a_limit_is_heard_out():
    """Five seconds of silence against the default timeout of three, in proportion."""
    with (
        lab(silent_esp("0.75 s", "0.45 s")) as (station, _),
        pytest.raises(PositionInDoubt, match="positive hardware limit"),
    ):
        station.move_to(y=0.02)


def test_an_esps_limit_is_not_forgotten_on_connecting_again():
    with lab(silent_esp("1 s", "0.3 s")) as (station, _):
        with pytest.raises(Glitch):
            station.motion.go(np.array([0, 0.02, 0, 0]))
        for _ in range(10):
            with suppress(Glitch):
                station.connect("stage")
                break
        with pytest.raises(PositionInDoubt, match="positive hardware limit"):
            station.move_to(y=0.02)


@pytest.mark.parametrize("decimals", [2, 3])
def test_an_esp_that_rounds_its_jog_speed_counts_as_homed(decimals):
    described = stages("newport-esp", {"jog_speed_decimals": decimals}, referenced=False)
    with lab(described) as (station, simulator):
        home_and_visit_the_corners(station, simulator)


def test_an_esp_that_keeps_no_mark_or_never_answers_says_why():
    with (
        lab(stages("newport-esp", {"jog_speed_decimals": 0}, referenced=False)) as (station, _),
        pytest.raises(InstrumentError, match="homing leaves no mark"),
    ):
        station.home()
    with pytest.raises(Glitch, match=r"at 19200 baud .* baud_rate = 921600"):
        device("newport-esp", b"").connect()
