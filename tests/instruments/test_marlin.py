"""What a printer does not tell, against the truth that its simulator keeps."""

import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest

import echobench
from echobench.instruments.errors import InstrumentError, PositionInDoubt, Silence
from echobench.instruments.marlin_lines import numbered
from tests.instruments.test_replies import device
from tests.simulators.wire_client import Client
from tests.support import real


def axis(channel, order, speed="50 mm/s", acceleration="500 mm/s^2"):
    return {
        "controller": "stage",
        "channel": channel,
        "direction": 1,
        "origin": "100 mm",
        "travel": ["-90 mm", "90 mm"],
        "speed": speed,
        "acceleration": acceleration,
        "homing_order": order,
    }


def printer(build=None, axes=None, **simulation):
    table = {
        "instruments": {"stage": {"driver": "marlin", "timeout": "1 s"}},
        "axes": axes or {"y": axis("X", 1), "x": axis("Y", 2), "z": Z},
        "simulation": {"instruments": {"stage": build or {}}, **simulation},
    }
    return echobench.Bench.parse(table, "bench")


Z = axis("Z", 3, "5 mm/s", "100 mm/s^2") | {"held_by": "self-locking screw"}


@contextmanager
def connected(described, **options):
    with (
        echobench.simulate(described, **options) as simulator,
        echobench.connect(described, simulator=simulator) as station,
    ):
        yield station, simulator


def say(simulator, *commands):
    """What the printer answers to another program."""
    lines = []
    with Client(simulator.addresses["stage"]) as client:
        for command in commands:
            client.send(command)
            while not (line := client.line()).startswith("ok"):
                lines.append(line)
    return lines


def test_the_checksum_is_that_of_the_reprap_documents():
    assert numbered(3, "T0") == "N3 T0*57"
    assert numbered(4, "G92 E0") == "N4 G92 E0*67"


@pytest.mark.parametrize("model", ["2.1.2", "2.0.9"])
def test_whatever_was_left_on_moves_are_true_and_it_is_all_put_back(model):
    left_on = {
        "levelling": "on",
        "inches": True,
        "relative": True,
        "feed_percentage": 250,
        "workspace_offset": [-7.25, 3, 0.4],
        "auto_reports": True,
        "advanced_ok": True,
    }
    described = printer(left_on, stages={"stage": {"model": model}})
    with echobench.simulate(described) as simulator:

        def settings():
            lines = say(simulator, "M503", "M220", "M420", "M211")
            return [line for line in lines if "Count" not in line and "T:" not in line]

        before = settings()
        with echobench.connect(described, simulator=simulator) as station:
            assert settings() == before, "connecting changes nothing"
            station.move_to(x=0.02, y=-0.03, z=0.004)
            began = simulator.clock.now()
            station.move_to(y=0.02)
            # Neither the feed percentage nor Marlin's wait for further moves is in this.
            assert simulator.clock.now() - began == pytest.approx(50 / 50 + 50 / 500, rel=0.002)
            wanted = pytest.approx({"x": 0.02, "y": 0.02, "z": 0.004}, abs=1e-9)
            assert simulator.state()["positions"] == wanted
            assert station.position() == wanted
        assert settings() == before
        assert simulator.events() == [], "nothing was heated or extruded"


@pytest.mark.parametrize(("found", "after_homing"), [("on", False), ("off", True)])
def test_bed_levelling_is_left_as_it_was_before_homing(found, after_homing):
    described = printer({"levelling": found, "levels_after_homing": after_homing}, referenced=False)
    with echobench.simulate(described) as simulator:
        with echobench.connect(described, simulator=simulator) as station:
            station.home()
            station.move_to(x=0.02, y=-0.03, z=0.004)
            assert simulator.state()["positions"]["z"] == pytest.approx(0.004)
        assert say(simulator, "M420") == [f"echo:Bed Leveling {found.upper()}"]


def test_a_reading_waits_for_the_move_that_marlin_reports_as_over():
    with connected(printer()) as (station, simulator):
        station.motion.start(np.array([0, 0.05, 0, 0]))
        assert say(simulator, "M114") == [
            "X:150.00 Y:100.00 Z:100.00 E:0.00 Count X:12000 Y:8000 Z:40000"
        ]
        assert simulator.state()["positions"]["y"] == 0
        assert station.position()["y"] == pytest.approx(0.05)
        assert simulator.state()["positions"]["y"] == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        ({"size": [180, 220, 220]}, "only from 0 to 180"),
        ({"size": [180, 220, 220], "workspace_offset": [30, 0, 0]}, "only from 0 to 180"),
        ({"size": [220, 220, 180], "levelling": "on"}, "only from 0 to 180"),
        ({"top_speeds": [300, 300, 4]}, "at most at 4 mm/s"),
        ({"core_xy": True}, "Only Cartesian"),
    ],
)
def test_a_printer_that_cannot_do_what_the_bench_says_is_refused(build, cause):
    described = printer(build)
    with echobench.simulate(described) as simulator:
        with (
            pytest.raises(InstrumentError, match=cause),
            echobench.connect(described, simulator=simulator) as station,
        ):
            station.move_to(y=0.01)
        assert not any(simulator.state()["positions"].values())


def test_a_move_that_is_bent_behind_the_drivers_back_is_noticed():
    with connected(printer({"levelling": "off"})) as (station, simulator):
        station.motion.ready()
        say(simulator, "M420 S1")
        with pytest.raises(PositionInDoubt, match="axis z stopped out of tolerance"):
            station.motion.go(np.array([0, 0.05, 0, 0]))


def test_homing_outlasts_a_session_and_an_idle_hour_but_not_another_program():
    described = printer(referenced=False)
    with echobench.simulate(described) as simulator:
        with echobench.connect(described, simulator=simulator) as station:
            station.home()
        simulator.clock.sleep(3600)
        with echobench.connect(described, simulator=simulator) as station:
            assert all(simulator.state()["holding"].values())
            station.move_to(y=0.01)
            say(simulator, "M110 N0")
            with pytest.raises(PositionInDoubt, match="another program"):
                station.motion.go(np.array([-0.09, 0.02, -0.09, 0]))
            assert simulator.state()["positions"]["y"] == pytest.approx(0.01)
            assert station.motion.unreferenced() == ["x", "y", "z"]


def test_homing_leaves_a_z_alone_that_the_bench_does_not_have():
    described = printer(axes={"y": axis("X", 1), "x": axis("Y", 2)}, referenced=False)
    with connected(described) as (station, simulator):
        station.home()
        assert say(simulator, "M114")[0].endswith("Z:0")
        assert say(simulator, "G28 X")[0].endswith("Z:2000"), "by itself it would have lifted"


def test_corrupted_lines_are_sent_again_and_obeyed_once():
    fault = {"instrument": "stage", "kind": "corrupted-line", "rate": 0.15}
    with connected(printer(referenced=False, faults=[fault])) as (station, simulator):
        station.home()
        for y in (0.01, -0.02, 0.03):
            station.move_to(x=0, y=y, z=-0.09)
            assert simulator.state()["positions"]["y"] == pytest.approx(y)
        assert len(simulator.events()) > 10


def test_a_halt_costs_the_homing_only_if_it_stops_a_move():
    with connected(printer()) as (station, simulator):
        for y, wait, lost in ((0.005, 0.05, []), (0.08, 5, []), (0, 0.5, ["x", "y", "z"])):
            station.motion.start(np.array([0, y, 0, 0]))
            simulator.clock.sleep(wait)
            station.motion.halt()
            station.make_safe()
            station.motion.halted.clear()
            assert station.motion.unreferenced() == lost
            assert (simulator.state()["positions"]["y"] == pytest.approx(y)) == (not lost)


def test_a_glitch_in_a_long_move_does_not_cost_the_homing():
    with connected(printer()) as (station, simulator):
        station.motion.start(np.array([0, 0.08, 0, 0]))
        simulator.clock.sleep(0.5)
        station.motion.interrupt()
        station.connect("stage")
        assert station.motion.ready()[1] == pytest.approx(0.08)


def test_in_real_time_a_halt_from_another_thread_ends_the_wait_for_a_move():
    described = printer()
    with (
        echobench.simulate(described, speed=4) as simulator,
        echobench.connect(real(described, simulator)) as station,
    ):
        station.motion.start(np.array([0, 0, 0.09, 0]))
        threading.Timer(1.2, station.motion.halt).start()  # longer than the timeout, but busy
        assert 0 < station.position()["z"] < 0.09
        assert not simulator.state()["moving"]
        assert station.motion.unreferenced() == ["x", "y", "z"]


def test_a_version_that_refuses_a_repeat_aloud_is_homed(monkeypatch):
    monkeypatch.setattr("echobench.instruments.marlin_lines.POLLS_BEFORE_REPEAT", 1)
    described = printer(
        axes={"y": axis("X", 1)}, referenced=False, stages={"stage": {"model": "2.0.9"}}
    )
    with (
        echobench.simulate(described, speed=3) as simulator,
        echobench.connect(real(described, simulator)) as station,
    ):
        station.home()
        assert station.position()["y"] == pytest.approx(-0.1)


def test_stopped_homing_ends_at_rest_and_says_what_to_do():
    described = printer(referenced=False)
    with echobench.simulate(described, speed=1) as simulator:
        with echobench.connect(real(described, simulator)) as station:
            threading.Timer(0.4, station.motion.halt).start()
            with pytest.raises(echobench.EchobenchError) as stop:
                station.home()
        assert "switched off and on" in stop.value.__notes__[0]
        assert not simulator.state()["moving"]


BOOT = (
    b"x86_64 Initialized\nstart\nMarlin bugfix-2.1.x\necho: Last Updated: 2024-01-01\n"
    b"Error:EEPROM datasize error.\necho:Hardcoded Default Settings Loaded\nwait\n"
    b"Error:Line Number is not Last Line Number+1, Last Line: 0\nResend: 1\nok\n"
)


def test_it_reads_past_a_start_and_refuses_other_firmware():
    name = b"FIRMWARE_NAME:Marlin bugfix-2.1.x (Jan  1 2024) SOURCE_CODE_URL:x\nok P15 B3\n"
    assert device("marlin", BOOT + name).identify() == "Marlin bugfix-2.1.x (Jan  1 2024)"
    with pytest.raises(InstrumentError, match="for Marlin 2"):
        device("marlin", BOOT + b"FIRMWARE_NAME:Prusa-Firmware 3.13\nok\n").identify()
    with pytest.raises(Silence):
        device("marlin", BOOT + b"ok\n").identify()


def test_printruns_client_homes_and_moves_the_simulator_through_resends():
    printcore = pytest.importorskip("printrun.printcore")
    from printrun.gcoder import LightGCode

    def until(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    fault = {"instrument": "stage", "kind": "corrupted-line", "after": 4}
    with echobench.simulate(printer(referenced=False, faults=[fault])) as simulator:
        heard, client = [], printcore.printcore()
        client.recvcb = heard.append
        client.connect(simulator.addresses["stage"].removeprefix("socket://"), 115200)
        try:
            # On a socket it leaves out numbers and checksums, unless it takes it for a serial line.
            client.printer.__class__ = type(
                "Serial", (type(client.printer),), {"has_flow_control": False}
            )
            until(lambda: client.online)
            job = ["G28", "G90", "G1 X120 Y90 F3000", "G91", "G1 Z110", "M400", "M114"]
            assert client.startprint(LightGCode(job))
            until(lambda: any(line.startswith("X:120.00 Y:90.00 Z:110.00") for line in heard))
            until(lambda: not client.printing)
        finally:
            client.disconnect()
        assert any(line.startswith("Resend:") for line in heard)
        wanted = {"y": 0.02, "x": -0.01, "z": 0.01}
        assert simulator.state()["positions"] == pytest.approx(wanted)
