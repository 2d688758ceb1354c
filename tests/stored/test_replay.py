"""A replay outlives changes to drivers and to the engine's questions, but not to the plan."""

import base64
import json
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

import echobench
from echobench.acquire.motion import Motion
from echobench.instruments.device import Device
from echobench.instruments.errors import Glitch, PositionInDoubt
from echobench.instruments.logged import Sensor
from echobench.instruments.transcript import ReplayMismatch, TranscriptEnded
from echobench.instruments.transcript.interface import has_methods_of_its_own
from echobench.instruments.transcript.lines import Fault
from echobench.model import overlay, read_toml
from echobench.rigs.rig import find_rig
from tests.stored import answers
from tests.stored.kept import ANSWERS
from tests.support import bench

pytestmark = pytest.mark.usefixtures("stored")
CASES = ANSWERS["transcripts"]
FAULTY = [name for name in CASES if "faults" in name or "reboot" in name]


@pytest.fixture(scope="module")
def todays(unpacked):
    """A transcript in the present format, with faults and a lab's own step, and its case."""
    faults = [
        {"instrument": "vna", "kind": "garbage-sweep", "after": 3},
        {"instrument": "stage", "kind": "limit-switch", "after": 8},
    ]
    case = {"plan": unpacked / "thz.toml", "own_step": True, "may_home": True}
    out, transcript = unpacked / "todays.h5", unpacked / "todays.jsonl"
    assert not answers.scan(case, bench(simulation={"faults": faults}), out, record=transcript)
    run = echobench.Run(out)
    assert [kind for kind, _ in answers.faults(run)] == ["glitch", "help", "homing"]
    return case | {"arrays": answers.contents(run), "faults": answers.faults(run)}


@pytest.fixture(params=[*FAULTY, "todays.jsonl"])
def recorded(request):
    return request.param, CASES.get(request.param) or request.getfixturevalue("todays")


def assert_replays(source, case, out):
    assert answers.scan(case, source, out) is None
    run = echobench.Run(out)
    assert answers.faults(run) == case["faults"]
    assert answers.contents(run, case["arrays"]) == case["arrays"]


def ask_one_more_on_connecting(monkeypatch):
    connect = Device.connect
    monkeypatch.setattr(Device, "connect", lambda each: (connect(each), each.send("MORE?")))


def test_newer_drivers_and_an_engine_that_asks_more_change_nothing(recorded, monkeypatch, tmp_path):
    ask_one_more_on_connecting(monkeypatch)
    verify = Motion.verify

    def verify_thoroughly(motion):
        pose = verify(motion)
        motion.unreferenced()
        motion.read()
        return pose

    monkeypatch.setattr(Motion, "verify", verify_thoroughly)
    assert_replays(f"replay:{recorded[0]}", recorded[1], tmp_path / "run.h5")


def test_faults_in_questions_that_are_no_longer_asked_still_come(monkeypatch, tmp_path):
    monkeypatch.setattr(Motion, "verify", lambda motion: np.zeros(4))
    name = "newport-esp-link-faults.jsonl"
    run = echobench.run("thz.toml", f"replay:{name}", tmp_path / "run.h5")
    assert answers.faults(run) == CASES[name]["faults"]
    assert answers.contents(run, ["sweeps"])["sweeps"] == CASES[name]["arrays"]["sweeps"]


def test_a_question_does_not_take_the_fault_of_a_later_one(tmp_path):
    """Format 1 holds no `check` that went well, so the first must not be answered by the second."""
    lines = Path("rohde-schwarz-zva-pi-gcs2.jsonl").read_text().splitlines(keepends=True)
    opened = next(n for n, line in enumerate(lines) if '"stage", "do": "open"' in line)
    checked = next(n for n, line in enumerate(lines) if "TMN?" in line)
    asked = next(n for n, line in enumerate(lines) if "FRF?" in line)
    silence = '{"link": "stage", "do": "read", "silence": "no answer"}\n'
    lines[asked:asked] = [lines[asked], silence, *lines[opened : checked + 1], silence]
    (transcript := tmp_path / "twice.jsonl").write_text("".join(lines))
    assert_replays(
        f"replay:{transcript}", CASES["rohde-schwarz-zva-pi-gcs2.jsonl"], tmp_path / "1.h5"
    )


def test_byte_for_byte_a_newer_driver_is_noticed(todays, replayed_bench, monkeypatch, tmp_path):
    assert_replays("replay:bytes:todays.jsonl", todays, tmp_path / "run.h5")
    ask_one_more_on_connecting(monkeypatch)
    with pytest.raises(ReplayMismatch, match=r"the program does vna write 'MORE\?"):
        replayed_bench("todays.jsonl", byte_for_byte=True)


THZ_CHANGES = [
    (
        {"aperture": {"y": {"start": "30.01 mm", "stop": "33.01 mm"}}},
        r"move\(.*\.01.* has stage move",
    ),
    ({"aperture": {"z": {"stop": "21 mm"}}}, "move"),
    ({"sweep": {"stop": "499 GHz"}}, "stop=499"),
    ({"sweep": {"if_bandwidth": "1 kHz"}}, "if_bandwidth=1000"),
    ({"sweep": {"power": "-3 dBm"}}, "power=-3"),
    ({"sweep": {"averages": 2}}, "does vna fetch"),
]


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        *(("keysight-pna-grbl.jsonl", *each) for each in THZ_CHANGES),
        *(("todays.jsonl", *each) for each in THZ_CHANGES),
        ("keysight-pna-averaged.jsonl", {"sweep": {"averages": 1}}, "has vna fetch"),
        ("sonar.jsonl", {"chirp": {"amplitude": "99 V"}}, "load_chirp"),
        ("sonar.jsonl", {"chirp": {"stop": "21 kHz"}}, "load_chirp"),
        ("doppler.jsonl", {"recording": {"duration": "1 s"}}, "has daq read_stream"),
        ("doppler.jsonl", {"recording": {"duration": "3 s"}}, "has ended"),
        ("tof.jsonl", {"shutter": "3 ms"}, "us=3000"),
        ("tof.jsonl", {"frames": 2}, "does camera grab"),
    ],
)
def test_another_plan_is_refused(name, changes, cause, request, tmp_path):
    case = CASES.get(name) or request.getfixturevalue("todays")
    table = overlay(read_toml(case["plan"]), changes)
    case = case | {"plan": find_rig(table["rig"]).plan.parse(table, "plan")}
    kind, message = answers.scan(case, f"replay:{name}", tmp_path / "run.h5")
    assert kind in (ReplayMismatch.__name__, TranscriptEnded.__name__)
    assert re.search(cause, message)


@pytest.mark.parametrize("name", ["keysight-pna-own-step.jsonl", "todays.jsonl"])
def test_another_message_from_a_labs_own_step_is_refused(name, todays, tmp_path):
    class AsksSomethingElse(echobench.ThzStep):
        def __init__(self, plan, station):
            super().__init__(plan, station)
            self.link = station.devices["vna"].link

        def collect(self):
            row = super().collect()
            self.link.write(b"SENS1:SWE:TIME?\n")
            return row

    with pytest.raises(ReplayMismatch, match="does vna write 'SENS1:SWE:TIME"):
        echobench.run("thz.toml", f"replay:{name}", tmp_path / "run.h5", step=AsksSomethingElse)


def test_homing_is_a_move_like_any_other(tmp_path):
    with pytest.raises(ReplayMismatch, match="does stage home"):
        echobench.run("thz.toml", "replay:lab.jsonl", tmp_path / "1.h5", home=True)
    with pytest.raises(ReplayMismatch, match="does stage referenced"):
        echobench.run("thz.toml", "replay:pi-gcs2-homing.jsonl", tmp_path / "2.h5")


def test_a_transcript_that_was_cut_short_plays_as_far_as_it_goes(todays, tmp_path):
    whole = Path("todays.jsonl").read_bytes()
    (cut := tmp_path / "cut.jsonl").write_bytes(whole[: whole.rindex(b'"call": "fetch"')])
    kind, message = answers.scan(todays, f"replay:{cut}", tmp_path / "run.h5")
    assert (kind, message[-10:]) == ("InputError", "is damaged")
    assert len(echobench.Run(tmp_path / "run.h5").intact()) == 12


@pytest.mark.parametrize(
    ("plan", "name"), [("thz.toml", "sweeps"), ("sonar.toml", "recordings"), ("doppler.toml", "iq")]
)
def test_a_measurement_is_in_a_transcript_once(plan, name, tmp_path):
    transcript = tmp_path / "scan.jsonl"
    source = plan.replace(".toml", "-bench.toml")
    recorded = echobench.run(plan, source, tmp_path / "1.h5", record=transcript)
    lines = [json.loads(line) for line in transcript.read_text().splitlines()]
    assert max(len(json.dumps(line.get("result"))) for line in lines) < 200
    replayed = echobench.run(plan, f"replay:{transcript}", tmp_path / "2.h5")
    assert np.array_equal(replayed.read(name), recorded.read(name))


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    (later := tmp_path / "later.jsonl").write_text('{"echobench_transcript": 99, "bench": ""}')
    with pytest.raises(echobench.InputError, match="format 99: upgrade"):
        echobench.load_bench(f"replay:{later}")


@settings(derandomize=True, max_examples=12, deadline=None, database=None)
@given(st.sampled_from(["todays.jsonl", "grbl-reboot.jsonl", "sonar.jsonl"]), st.data())
def test_a_damaged_line_gives_our_own_error_or_none(todays, tmp_path_factory, name, data):
    lines = [json.loads(line) for line in Path(name).read_text().splitlines()]
    line = data.draw(st.sampled_from([each for each in lines[1:] if not each.get("within")]))
    wrong = st.sampled_from([None, "", "1;2", [], {}, {"items": 3}, {"dtype": "O"}, 1e300])
    line[data.draw(st.sampled_from(sorted(line)))] = data.draw(wrong)
    folder = tmp_path_factory.mktemp("damaged")
    (folder / name).write_text("".join(json.dumps(each) + "\n" for each in lines))
    error = answers.scan(CASES.get(name, todays), f"replay:{folder / name}", folder / "run.h5")
    assert error or echobench.info(folder / "run.h5")["complete"]


def test_a_plug_in_with_methods_of_its_own_keeps_running_in_a_replay():
    class Thermometer(Sensor):
        unit = "K"

        def read(self, quantity):
            return self._parse()

        def _parse(self): ...

    class Thermostat(Thermometer):
        def heat(self): ...

    class Averaging(Thermometer):
        def read(self, quantity, count=1): ...

    assert not has_methods_of_its_own(Thermometer)
    assert has_methods_of_its_own(Averaging)
    assert has_methods_of_its_own(Thermostat)


def test_a_fault_comes_back_as_its_own_kind_or_the_nearest_known():
    class Overload(Glitch):
        def __init__(self):
            super().__init__("meter", "overload")

    error = Fault.of(Overload()).error("meter")
    assert (type(error), str(error)) == (Overload, "meter: overload")
    assert type(Fault(kinds=["Gone", "PositionInDoubt"], cause="").error("x")) is PositionInDoubt


def test_exact_repeats_from_the_first_noiseless_simulator_still_replay(tmp_path):
    name = "keysight-pna-averaged.jsonl"
    header, *lines = map(json.loads, Path(name).read_text().splitlines())
    table = overlay(tomllib.loads(header["bench"]), {"simulation": {"scene": {"noise": False}}})
    header["bench"] = tomli_w.dumps(table)
    asked = [n for n, line in enumerate(lines) if line.get("text") == "CALC1:DATA? SDATA\n"]
    for number in asked:
        lines[number + 3] = lines[asked[0] + 3]  # The data, after "#" and its length.
    transcript = tmp_path / name
    transcript.write_text("".join(json.dumps(each) + "\n" for each in (header, *lines)))
    assert answers.scan(CASES[name], f"replay:{transcript}", tmp_path / "run.h5") is None
    sweeps = echobench.Run(tmp_path / "run.h5").read("sweeps")
    recorded = np.frombuffer(base64.b64decode(lines[asked[0] + 3]["base64"]), "<c8")
    assert np.abs(sweeps / recorded - 1).max() < 1e-5
