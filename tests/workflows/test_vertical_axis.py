"""A vertical axis moves on hardware only once the bench says what holds it without power."""

import re
import socket

import pytest

import echobench
from echobench.instruments.errors import PositionInDoubt
from tests.support import STAGES, assert_complete_and_true, bench, plan, real, stop_after, write

UNHELD = {"z": {"held_by": None}}
LINE = 'held_by = "brake"'


def stages_alone(stage, **changes):
    """With no analyser, whose simulator is slow to start."""
    table = bench(stage=stage, **changes).to_table()
    del table["instruments"]["vna"]
    return echobench.Bench.parse(table, "bench")


@pytest.mark.parametrize("stage", STAGES)
def test_it_is_refused_before_the_port_is_opened(stage):
    with socket.create_server(("127.0.0.1", 0)) as port:
        table = bench(stage=stage, axes=UNHELD).to_table()
        del table["simulation"]
        address = f"socket://127.0.0.1:{port.getsockname()[1]}"
        table["instruments"] = {"stage": {"driver": stage, "address": address}}
        unheld = echobench.Bench.parse(table, "bench")

        with pytest.raises(echobench.EchobenchError, match=LINE), echobench.connect(unheld):
            pass
        (failure,) = [each for each in echobench.doctor(unheld) if not each.ok]
        assert LINE in failure.detail
        port.setblocking(False)
        with pytest.raises(BlockingIOError):
            port.accept()


def test_the_line_in_the_message_is_all_that_an_unfinished_run_needs(tmp_path):
    path, file = tmp_path / "run.h5", tmp_path / "bench.toml"
    with echobench.simulate(bench()) as simulator:
        write(file, real(bench(axes=UNHELD), simulator))
        # The run stores its bench without the line, as one from before the rule does.
        with echobench.connect(real(bench(), simulator), simulator=simulator) as station:
            station.bench = echobench.load_bench(file)
            echobench.run(plan(), station, path, control=stop_after(3))

        with pytest.raises(echobench.InputError, match=LINE):
            echobench.check(plan(), file)
        with pytest.raises(echobench.InputError, match=r"resume .*run\.h5 --bench") as refusal:
            echobench.resume(path)
        assert echobench.info(path)["points_done"] == 3

        table, line = re.search(r"under (\S+) .*?: (.+?) \(", str(refusal.value)).groups()
        file.write_text(file.read_text().replace(table, f"{table}\n{line}"))
        with echobench.connect(file, simulator=simulator) as station:
            assert_complete_and_true(echobench.resume(path, station))


def test_a_run_resumes_within_new_limits_but_not_beyond_them(tmp_path):
    path = echobench.run(plan(), bench(), tmp_path / "run.h5", control=stop_after(3)).path
    with pytest.raises(echobench.InputError, match="travel"):
        echobench.resume(path, bench(axes={"y": {"travel": ["-200 mm", "-150 mm"]}}))
    assert echobench.info(path)["points_done"] == 3
    careful = bench(
        axes={"y": {"travel": ["-100 mm", "100 mm"], "speed": "5 mm/s", "tolerance": "20 um"}},
        keep_out=[{"y": ["90 mm", "100 mm"]}],
        instruments={"vna": {"delay": "1 ps", "extender": {"rf_limit": "9 dBm"}}},
    )
    assert_complete_and_true(echobench.resume(path, careful))


def test_a_simulation_and_its_replay_need_no_line(tmp_path):
    transcript = tmp_path / "scan.jsonl"
    echobench.check(plan(), bench(axes=UNHELD))
    echobench.run(plan(), bench(axes=UNHELD), tmp_path / "run.h5", record=transcript)
    assert_complete_and_true(echobench.run(plan(), f"replay:{transcript}", tmp_path / "again.h5"))


@pytest.mark.parametrize(
    ("stage", "held_by", "kind"),
    [("grbl", "brake", "motor-released"), ("newport-esp", None, "axis-dropped")],
)
def test_the_simulator_honours_a_brake(stage, held_by, kind):
    cause = "limit-switch" if stage == "grbl" else "stall"
    faults = [{"instrument": "stage", "kind": cause, "after": 1}]
    described = stages_alone(stage, axes={"z": {"held_by": held_by}}, simulation={"faults": faults})
    with (
        echobench.simulate(described) as simulator,
        echobench.connect(described, simulator=simulator) as station,
    ):
        with pytest.raises(PositionInDoubt):
            station.move_to(z=0.1)
        assert [(each["kind"], each["cause"]) for each in simulator.events()[1:]] == [(kind, cause)]
        assert simulator.state()["positions"]["z"] == pytest.approx(0.05 if held_by else -0.202)


@pytest.mark.parametrize("rig", ["thz", "sonar", "tof", "doppler"])
def test_no_template_states_a_brake(rig, tmp_path):
    echobench.new(rig, tmp_path)
    assert not re.search(r"^[^#\n]*held_by", (tmp_path / "bench.toml").read_text(), re.MULTILINE)
