"""The stage controllers' protocols and mechanics."""

import time
from contextlib import ExitStack

import pytest

from echobench.simulators.launch import serve
from echobench.simulators.settings import Simulation
from tests.simulators.wire_client import Client, axis

CHANNELS = {"newport-esp": "12", "pi-gcs2": "12", "grbl": "YZ"}
MOVE_10_MM_S = 10 / 20 + 20 / 80


@pytest.fixture
def connect():
    def connect(driver, speed=None, origin=0.0, **simulation):
        y, z = CHANNELS[driver]
        axes = {"y": axis("stage", y, origin=origin), "z": axis("stage", z, origin=origin)}
        instruments = {"stage": {"driver": driver}}
        bench = stack.enter_context(serve(Simulation(**simulation), instruments, axes, speed))
        end = "\r" if driver == "newport-esp" else "\n"
        return bench, stack.enter_context(Client(bench.addresses["stage"], end))

    with ExitStack() as stack:
        yield connect


def happened(bench):
    return [(event["kind"], event.get("cause")) for event in bench.events()]


@pytest.mark.filterwarnings("ignore:It is not known whether:FutureWarning")
def test_pymeasure_drives_the_esp(connect):
    from pymeasure.instruments.newport import ESP300

    bench, _ = connect("newport-esp", referenced=False, origin=0.03)
    port = bench.addresses["stage"].rpartition(":")[2]
    ends = {"write_termination": "\r", "read_termination": "\r\n"}
    esp = ESP300(f"TCPIP::127.0.0.1::{port}::SOCKET", visa_library="@py", **ends)
    with esp.adapter.connection:
        assert (esp.x.enabled, esp.x.position, esp.x.units) == (False, 0, "millimeter")
        esp.x.enable()
        esp.x.home()
        esp.x.wait_for_stop()
        esp.x.position = 12.5
        esp.x.wait_for_stop()
        assert (esp.x.position, esp.errors) == (12.5, [])
    assert bench.state()["positions"]["y"] == pytest.approx(0.0125 - 0.03)


def test_esp_ramps_refusals_and_harm(connect):
    bench, esp = connect("newport-esp")
    assert esp.lines("1JW?;1MO?;1PA10;TE?", 3) == ["0.01230", "1", "0"]
    bench.clock.sleep(0.1)
    assert float(esp.ask("1TP")) == pytest.approx(80 * 0.1**2 / 2)
    assert esp.ask("1WS;1MD?") == "1"
    assert bench.clock.now() == pytest.approx(MOVE_10_MM_S)

    esp.ask("1PA50;TB?")
    bench.clock.sleep(1)
    stopped_at, done, rest = esp.lines("1TP;1ST;1MD?;1WS;1TP", 3)
    assert (done, float(rest) - float(stopped_at)) == ("0", pytest.approx(20**2 / (2 * 80)))

    refusals = {"1PA500": 106, "2PA-500": 207, "1VA999": 110, "1QQ": 6, "PA1": 37, "1PA": 38,
                "7PA1": 9, "3PA1": 308, "1MF;1PA0": 113, "1OR": 120}  # fmt: skip
    assert {line: int(esp.ask(f"{line};TB?").split(",")[0]) for line in refusals} == refusals
    assert happened(bench) == []

    assert esp.ask("1MO;1SR500;1PA400;1WS;TE?") == "104"
    esp.ask("AB;TE?")
    assert happened(bench) == [("limit-hit", None), ("axis-dropped", "command")]
    assert bench.state()["positions"] == pytest.approx({"y": 0.102, "z": -0.102})


def test_gcs(connect):
    bench, pi = connect("pi-gcs2", referenced=False, origin=0.03)
    assert pi.lines("POS?", 2) == ["1=0.000000 ", "2=0.000000"]
    assert pi.ask("SVO 1 1 2 1\nMOV 1 5\nERR?") == "5"
    assert pi.ask("FRF\n\x07", end="") == "\xb0"
    while pi.ask("FRF? 2") != "2=1":
        pass
    assert bench.state()["positions"] == pytest.approx({"y": -0.03, "z": -0.03})

    refusals = {"MOV 1 5 2 500": 7, "MOV 3 1": 15, "VEL 1 999": 8, "FLY": 2, "MOV 1 x": 1,
                "MOV 1": 24, "POS? 9": 15, "HLT": 10, "VEL 1 10 2 10": 0}  # fmt: skip
    assert {line: int(pi.ask(f"{line}\nERR?")) for line in refusals} == refusals
    assert pi.ask("MOV 2 5\n\x05", end="") == "2"
    assert pi.lines("ONT? 1 2", 2) == ["1=1 ", "2=0"]
    bench.clock.sleep(0.2)
    assert pi.ask("\x18ERR?") == "10"
    assert not bench.state()["moving"]
    assert 0 < float(pi.ask("POS? 2")[2:]) < 5
    assert pi.ask("PUN? 1") == "1=mm"


def test_grbl_homes_moves_and_refuses(connect):
    bench, grbl = connect("grbl", referenced=False, origin=-0.03)
    assert grbl.ask("?", end="").startswith("<Alarm|MPos:0.000,0.000,0.000|")
    assert grbl.ask("G0 Y1") == "error:9"
    assert grbl.ask("$H") == "ok"
    assert bench.state()["positions"] == pytest.approx({"y": 0.03, "z": 0.03})

    refusals = {"G1 Y-1": 22, "G2 Y1": 20, "G0 G1 Y1": 21, "G4": 28, "Y1 Y2": 25, "12": 1, "Y": 2,
                "$99=1": 3, "$1=-1": 4, "$J=G0Y1F9": 16, "$HY": 3, "Y" + "0" * 90: 11}  # fmt: skip
    assert {line: int(grbl.ask(line)[6:]) for line in refusals} == refusals
    assert grbl.lines("G21\r", 2) == ["ok", "ok"]
    assert {"$1=255", "$22=1", "$111=1200.000"} < set(grbl.lines("$$", 35))

    start = bench.clock.now()
    assert grbl.lines("G90 G53 G1 Y-10 F1200 (note)\n$$\nG4 P0", 3) == ["ok", "error:8", "ok"]
    assert bench.clock.now() - start == pytest.approx(MOVE_10_MM_S)
    assert grbl.lines("G91 Y-3 Z-4\nY-3\nG4 P0.01", 3) == ["ok"] * 3
    assert grbl.ask("?", end="").startswith("<Idle|MPos:0.000,-16.000,-4.000|")
    assert grbl.lines("$G", 2)[0] == "[GC:G1 G54 G17 G21 G91 G94 M5 M9 T0 F1200 S0]"


def test_grbl_keeps_its_place_only_when_held_before_a_reset(connect):
    bench, grbl = connect("grbl")

    def state_after(text, seconds=0.0):
        bench.clock.sleep(seconds)
        return grbl.ask(text + "?", end="")[1:].split("|")[0]

    grbl.ask("$J=G53 Y-50 F600")
    assert [state_after("", 1), state_after("\x85"), state_after("", 1)] == ["Jog", "Jog", "Idle"]
    grbl.ask("G0 Z50")
    assert [state_after("!", 1), state_after("", 1)] == ["Hold:1", "Hold:0"]
    assert [state_after("~"), state_after("!", 0.5)] == ["Run", "Hold:1"]
    bench.clock.sleep(1)
    assert grbl.lines("\x18", 2, end="") == ["", "Grbl 1.1h ['$' for help]"]
    assert (state_after(""), happened(bench)) == ("Idle", [])

    grbl.ask("G0 Z0")
    bench.clock.sleep(0.2)
    assert grbl.lines("\x18", 4, end="")[0] == "ALARM:3"
    assert (state_after(""), happened(bench)) == ("Alarm", [("axis-dropped", "command")])


def test_grbl_in_real_time_answers_status_during_a_dwell_and_raises_alarms_unasked(connect):
    bench, grbl = connect("grbl", speed=10)
    start = time.perf_counter()
    assert grbl.ask("G0 Y50") == "ok"
    assert grbl.ask("G4 P0\n?", end="").startswith("<Run|")
    assert grbl.line() == "ok"
    assert time.perf_counter() - start > 2.75 / 10
    assert grbl.lines("G0 Y500", 3) == ["ok", "ALARM:1", "[MSG:Reset to continue]"]
    assert happened(bench) == [("limit-hit", None), ("axis-dropped", "limit-switch")]


def test_axes_in_other_units_on_different_controllers():
    instruments = {"a": {"driver": "newport-esp"}, "b": {"driver": "pi-gcs2"}}
    axes = {
        "y": axis("a", "3", unit="um", direction=-1, origin=0.002),
        "rotation": axis("b", "A", unit="deg", travel=[0, 6.3], speed=0.5, acceleration=2),
    }
    with (
        serve(Simulation(), instruments, axes) as bench,
        Client(bench.addresses["a"], "\r") as esp,
        Client(bench.addresses["b"]) as pi,
    ):
        assert esp.lines("3SN?;3TP;3PA500;TE?", 3) == ["3", "2000.00000", "0"]
        assert pi.ask("MOV A 180\nERR?") == "0"
        bench.clock.sleep(60)
        assert bench.state()["positions"] == pytest.approx({"y": 0.0015, "rotation": 3.14159265})
