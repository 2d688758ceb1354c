import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import echobench
from echobench.instruments.transcript import Player, ReplayMismatch
from tests.support import STAGES, VNAS, bench, kinds, plan

FAULTS = [
    {"instrument": "vna", "kind": "missing-reply", "after": 45},
    {"instrument": "stage", "kind": "dropped-link", "after": 70},
]


@pytest.fixture(scope="module", params=list(zip(VNAS * 2, STAGES, strict=False)), ids=str)
def recorded(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    described = bench(*request.param, "0.4 s", simulation={"faults": FAULTS})
    scan = plan(drift_interval="2 s")
    run = echobench.run(scan, described, folder / "run.h5", record=folder / "scan.jsonl")
    return scan, run, folder / "scan.jsonl"


@pytest.mark.parametrize("prefix", ["replay:", "replay:bytes:"])
def test_a_replay_equals_the_recording_bit_for_bit(recorded, prefix, tmp_path):
    scan, run, transcript = recorded
    replay = echobench.run(scan, f"{prefix}{transcript}", tmp_path / "replay.h5")
    assert {"glitch", "drift"} <= set(kinds(run))
    assert kinds(replay) == kinds(run)
    for name in ("sweeps", "readback_m", "time_s", "drift_phase_rad", "done"):
        assert replay.read(name).tobytes() == run.read(name).tobytes()


def test_a_replay_names_the_first_command_that_differs(recorded, tmp_path):
    other = plan(drift_interval="2 s", sweep={"points": 101})
    with pytest.raises(ReplayMismatch, match=r"line \d+ .*SWE:POIN 101.* has .*SWE:POIN 201"):
        echobench.run(other, f"replay:bytes:{recorded[2]}", tmp_path / "replay.h5")
    with pytest.raises(ReplayMismatch, match=r"line \d+ .*points=101.* has .*points=201"):
        echobench.run(other, f"replay:{recorded[2]}", tmp_path / "replay.h5")


def test_the_fixtures_record_and_replay(simulated_bench, replayed_bench, tmp_path):
    station = simulated_bench("sim:thz-point", record=tmp_path / "jog.jsonl", seed=3)
    station.move_to(y=0.004)
    assert station.position()["y"] == pytest.approx(0.004)
    again = replayed_bench(tmp_path / "jog.jsonl")
    again.move_to(y=0.004)
    assert again.position()["y"] == pytest.approx(0.004)


HEADER = b'{"echobench_transcript": 1, "bench": ""}\n'
PIECES = [b'{"link": "a", "do": "read"', b', "base64": "@"', b', "text": "\\ud800"', b"}\n",
          b'{"clock": ', b"NaN", b"1", b"[" * 2000, b', "glitch": "x"', b"\xff"]  # fmt: skip


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    st.sampled_from([HEADER, b""]),
    st.binary(max_size=40) | st.lists(st.sampled_from(PIECES), max_size=8).map(b"".join),
)
def test_any_transcript_plays_or_gives_our_own_error(tmp_path_factory, header, body):
    path = tmp_path_factory.getbasetemp() / "any.jsonl"
    path.write_bytes(header + body)
    with contextlib.suppress(echobench.EchobenchError), contextlib.closing(Player(path)) as player:
        player.answer_for({})
        player.start()
        assert isinstance(player.now(), float)
        assert isinstance(player.link("a").read(None, 1), bytes)
