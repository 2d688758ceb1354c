"""What an exercise does to a bench, seen from outside, and what it leaves behind."""

import json
import re
import runpy
import signal
import time
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

import echobench
from echobench.cli.app import add_commands, app
from echobench.instruments.device import Device
from echobench.instruments.esp import NewportEsp
from echobench.instruments.transcript import ReplayMismatch
from tests.exercise.benches import ROLE, bench, simulate_here
from tests.simulators.wire_client import Client
from tests.support import real, write

SWEEP = (
    "SENS:FREQ:STAR SENS:FREQ:STOP SENS:SWE:POIN SENS:BWID SENS:AVER FORM FORM:BORD CALC:PAR:SEL"
)
PNA = f"{SWEEP} SOUR:POW1 SOUR:POW3 SOUR:POW:COUP SENS:SWE:MODE SENS:FOM CALC:PAR:CAT:EXT"
FACTORS = {
    "configuration": None,
    "rf_multiplier": 36,
    "lo_multiplier": 24,
    "intermediate_frequency": "279 MHz",
}
LAB = ["SENS:SWE:POIN 16001", "SENS:AVER ON", "CALC:PAR:DEL 'CH1_S11_1'", "CALC:PAR:EXT 'T','S21'"]
LEFT_ON = {"simulation": {"analyser_commands": [*LAB, "CALC:PAR:SEL 'T'"]}}
SET_UPS = [
    ("keysight-pna", LEFT_ON, PNA),
    ("keysight-pna", {"instruments": {ROLE: {"extender": None}}}, PNA),
    (
        "keysight-pna",
        {"instruments": {ROLE: {"extender": FACTORS | {"lo_level": "2 dBm"}}}},
        f"{PNA} SENS:FOM:RANG2:FREQ:DIV SENS:FOM:RANG3:FREQ:OFFS SOUR:POW3:MODE",
    ),
    ("rohde-schwarz-zva", {}, f"{SWEEP} SOUR:POW SOUR:POW1:OFFS SOUR:POW4:OFFS INIT:CONT"),
    (
        "rohde-schwarz-znb",
        {"simulation": {"analyser_commands": ["CALC2:PAR:SDEF 'B','S22'"]}},
        f"{SWEEP} SOUR:POW INIT1:CONT INIT2:CONT CALC:PAR:CAT",
    ),
    ("newport-esp", {}, "1VA 1AC 2AG 2VA"),
]


def settings(simulator, names):
    end = "\r" if names[0].isdecimal() else "\n"
    with Client(simulator.addresses[ROLE], end) as client:
        return {name: client.ask(f"{name}?") for name in names.split()}


def written(transcript):
    lines = map(json.loads, transcript.read_text(encoding="utf-8").splitlines())
    return "".join(line.get("text", "") for line in lines if line.get("do") == "write")


def exercise_as_real(described, simulator, folder, ask=lambda question: None):
    """With a person who skips every question. The clock is the simulator's."""
    return echobench.exercise(
        real(described, simulator), folder / "t.jsonl", agreed=True, ask=ask, simulator=simulator
    )


@pytest.mark.parametrize(("driver", "changes", "names"), SET_UPS)
def test_every_setting_is_put_back_and_rf_is_only_ever_weak(driver, changes, names, tmp_path):
    described = bench(driver, **changes)
    simulator = simulate_here(described, tmp_path)
    before = settings(simulator, names)
    report = exercise_as_real(described, simulator, tmp_path)
    assert report.ok, str(report)
    assert settings(simulator, names) == before
    assert simulator.events() == []
    assert not simulator.state()["rf_on"]
    if driver != "newport-esp":
        sent = written(report.transcript)
        assert sent.count("OUTP ON") == 1
        levels = re.findall(r"SOUR1:POW1?(?::OFFS)? (-?\d+)", sent.partition("OUTP ON")[0])
        assert levels[-1] == "-60"


def test_too_much_drive_is_reported_and_rf_never_goes_on(tmp_path):
    described = bench("keysight-pna", simulation={"lo_level": "12 dBm"})
    simulator = simulate_here(described, tmp_path)
    report = echobench.exercise(described, tmp_path / "t.jsonl", agreed=True, simulator=simulator)
    assert "over the extender's limit" in report.outcomes[0].detail
    assert not report.ok
    assert "OUTP ON" not in written(report.transcript)
    assert not simulator.state()["rf_on"]


def test_moves_are_slow_keep_out_of_boxes_and_come_back_and_nobody_is_no_yes(tmp_path):
    boxes = [{"y": ["1 mm", "9 mm"]}, {"z": ["-9 mm", "-3 mm"]}]
    described = bench("newport-esp", keep_out=boxes)
    simulator = simulate_here(described, tmp_path)
    report = exercise_as_real(described, simulator, tmp_path)
    sent = written(report.transcript)
    # The controller reads 50 mm less the coordinate.
    assert set(re.findall(r"\dPA[\d.]+", sent)) == {"1PA55", "1PA50", "2PA48", "2PA50"}
    assert set(re.findall(r"VA([\d.]+)", sent.rpartition("PA")[0])) == {"2"}
    assert simulator.state()["positions"] == {"y": 0, "z": 0}
    skipped = {each.name for each in report.outcomes if each.verdict == "not checked"}
    assert skipped == {"direction", "distance", "restart-shows", "mark-is-forgotten"}


@pytest.mark.parametrize("may_home", [False, True])
def test_it_homes_and_enters_the_travel_only_after_a_yes(may_home, tmp_path):
    described = bench("marlin", simulation={"referenced": False})
    simulator, asked = simulate_here(described, tmp_path), []

    def ask(question):
        asked.append(question)
        return may_home if re.search("may it home|outside its travel", question) else None

    report = exercise_as_real(described, simulator, tmp_path, ask)
    assert ("G28" in written(report.transcript)) == ("G1" in written(report.transcript)) == may_home
    assert report.outcomes[1].verdict == ("holds" if may_home else "not checked")
    assert any("y stands 10 mm outside" in question for question in asked) == may_home


@pytest.mark.parametrize(("driver", "names"), [("newport-esp", "1VA 2VA"), ("ni-daq", "")])
def test_ctrl_c_leaves_the_bench_safe_and_as_it_was_with_a_report(driver, names, tmp_path):
    described = bench(driver)
    simulator = simulate_here(described, tmp_path)
    before = names and settings(simulator, names)

    def press_ctrl_c(question):
        assert simulator.state()["rf_on"] or settings(simulator, names) != before
        signal.raise_signal(signal.SIGINT)
        time.sleep(0.2)

    with pytest.raises(KeyboardInterrupt) as stop:
        exercise_as_real(described, simulator, tmp_path, press_ctrl_c)
    assert stop.value.__notes__ == ["The bench is safe, and its settings are put back."]
    assert (names and settings(simulator, names)) == before
    assert not simulator.state()["rf_on"]
    assert simulator.events() == []
    assert "ended early" in (tmp_path / "t-report.txt").read_text(encoding="utf-8")
    with pytest.raises(echobench.InputError, match="ended early"):
        echobench.make_test(tmp_path / "t.jsonl", tmp_path)


def test_the_commands_ask_first_and_make_a_test_that_runs_the_driver(tmp_path, monkeypatch):
    add_commands()
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "bench.toml", bench("newport-esp", simulation={"broken": {ROLE: ["speed"]}}))
    line = ["doctor", "bench.toml", "--exercise", "--out", "Our ESP.jsonl"]
    for typed in "n\n", "", "what?\nskip\n":
        declined = CliRunner().invoke(app, line, input=typed)
        assert "Each axis moves by at most 5 mm" in declined.stderr
        assert "nothing was done" in str(declined.exception)
    assert [path.name for path in tmp_path.iterdir()] == ["bench.toml"]

    done = CliRunner().invoke(app, line, input="y\n")
    assert done.exit_code == 1
    assert "FAIL it speed: y took 1." in done.stdout
    assert "FAIL it speed" in (tmp_path / "Our ESP-report.txt").read_text(encoding="utf-8")
    assert "exists already" in str(CliRunner().invoke(app, [*line, "--yes"]).exception)

    assert CliRunner().invoke(app, ["make-test", "Our ESP.jsonl"]).exit_code == 0
    test = runpy.run_path("tests/test_our_esp.py")["test_the_drivers_find_what_they_found"]
    test()
    with monkeypatch.context() as patch:
        patch.setattr(NewportEsp, "referenced", lambda self, channel: True)
        with pytest.raises(ReplayMismatch, match="MO"):
            test()
    identify = NewportEsp.identify
    monkeypatch.setattr(NewportEsp, "identify", lambda self: identify(self).lower())
    with pytest.raises(AssertionError):
        test()


class Lamp(Device):
    """A plug-in of no known kind, which knows nothing of the exercise."""

    @classmethod
    def make_link(cls, role, settings):
        return SimpleNamespace(open=lambda: None, close=lambda: None)

    def identify(self):
        return "a lamp"

    def make_safe(self):
        raise self.refusal("stays on")


def test_a_plug_in_is_connected_to_and_made_safe(monkeypatch):
    for module in "acquire.bench", "workflows.benches", "workflows.exercise.running":
        monkeypatch.setattr(f"echobench.{module}.find_driver", lambda name: Lamp)
    monkeypatch.setattr("echobench.workflows.exercise.running.off_if_killed", nullcontext)
    table = {"instruments": {"lamp": {"driver": "lamp", "address": "socket://127.0.0.1:1"}}}
    asked = []
    report = echobench.exercise(
        echobench.Bench.parse(table, "bench"), ask=lambda question: not asked.append(question)
    )
    assert "It is asked who it is" in asked[0]
    assert report.findings == [("lamp", "connects", "holds", "a lamp")]
    assert "the output of lamp may still be on" in report.problems[0]
    assert not report.ok


def test_a_printers_nozzle_leaves_the_bed_before_it_goes_across(tmp_path):
    place = {"direction": 1}
    axes = {"y": place, "z": place | {"homing_order": 2}}
    described = bench("marlin", axes=axes, simulation={"referenced": False})
    simulator = simulate_here(described, tmp_path)
    exercise_as_real(described, simulator, tmp_path, lambda question: "restart" not in question)
    sent = written(tmp_path / "t.jsonl")
    assert sent.index("G28 Z") < sent.index("G1 Z") < sent.index("G1 X")
