"""The engine with segments of several points, with a rig's own hook, and what it logs."""

import dataclasses
import json
import pickle
import zlib
from contextlib import closing
from itertools import groupby

import numpy as np
import pytest

import echobench
from echobench.acquire.engine import Hook
from echobench.acquire.runfile.writer import RunWriter
from echobench.acquire.segments import StopAndGo
from echobench.rigs.thz.rig import ThzRig
from echobench.workflows import stop_rule
from tests.support import assert_complete_and_true, bench, faulty, kinds, plan, stop_after


class ByRows(StopAndGo):
    """Hands over a whole row of the aperture at once."""

    def segments(self, points, poses):
        return [list(row) for _, row in groupby(points, key=lambda index: poses[index, 2])]

    def measure(self, poses):
        self.row = []
        for pose in poses:
            super().measure(pose[None])
            self.row += super().collect()

    def collect(self):
        return self.row


@pytest.fixture
def by_rows(monkeypatch):
    monkeypatch.setattr(ThzRig, "scan_mode", lambda rig, *arguments: ByRows(*arguments))


def test_rows_are_stored_stopped_and_resumed(by_rows, tmp_path):
    seen = []

    def stop_in_the_second_row(index, point):
        seen.append(index)
        if index == 6:
            control.stop()

    control = echobench.Control(on_point=stop_in_the_second_row)
    scanned = plan(drift_interval="3 s")
    run = echobench.run(scanned, bench(), tmp_path / "run.h5", control=control)
    assert run.intact().tolist() == seen == list(range(10))

    with closing(RunWriter(run)) as writer:
        writer.unmark(2)  # So that one row is only partly missing.
    counts = []
    echobench.resume(run.path, control=echobench.Control(lambda now: counts.append(now.done)))
    assert counts == [9, 10, 15, 20]
    assert_complete_and_true(run)
    assert run.read("readback_m") == pytest.approx(run.read("positions_m"), abs=1e-5)
    assert (np.diff(run.read("time_s")[[0, 1, *range(3, 10), 2, *range(10, 20)]]) > 0).all()
    assert "drift" in kinds(run)


def test_a_glitch_repeats_the_whole_row(by_rows, tmp_path):
    run = echobench.run(plan(), faulty("vna", "garbage-sweep", after=9), tmp_path / "run.h5")
    assert kinds(run).count("glitch") == 1
    assert_complete_and_true(run)


def test_a_callback_that_raises_loses_none_of_its_row(by_rows, tmp_path):
    control = echobench.Control(on_point=lambda index, point: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        echobench.run(plan(), bench(), tmp_path / "run.h5", control=control)
    run = echobench.Run(tmp_path / "run.h5")
    assert run.intact().tolist() == [0, 1, 2, 3, 4]
    assert run.events()[-1].cause == "failed"


def test_a_rigs_hook_is_called_between_segments(by_rows, tmp_path, monkeypatch):
    calls = []

    class Noting(Hook):
        def on_resume(self, engine):
            calls.append(("resume", engine.done.sum()))

        def before_segment(self, engine):
            calls.append(("segment", engine.done.sum()))

        def on_complete(self, engine):
            calls.append(("complete", engine.visit(0)["sweeps"].size))

    monkeypatch.setattr(ThzRig, "hooks", lambda *_: [Noting()])
    run = echobench.run(plan(), bench(), tmp_path / "run.h5", control=stop_after(10))
    assert calls == [("segment", 0), ("segment", 5)]
    echobench.resume(run.path)
    assert calls[2:] == [("resume", 10), ("segment", 10), ("segment", 15), ("complete", 201)]


def test_an_event_is_frozen_and_indexes_as_a_table_does(tmp_path):
    told, control = [], stop_after(2)
    control.on_event = told.append
    run = echobench.run(plan(), bench(), tmp_path / "run.h5", control=control)
    start, end = run.events()
    assert told == [start, end] == pickle.loads(pickle.dumps(told))
    assert (start.kind, start["kind"], start.get("failed", "none")) == ("start", "start", "none")
    assert list(start) == ["utc", "kind", "message", "time_s"]
    assert (end["failed"], end["cause"]) == (False, "stopped")
    assert dict(end) == json.loads(run.log_bytes().splitlines()[-1][9:])
    with pytest.raises(dataclasses.FrozenInstanceError):
        end.kind = "start"
    assert echobench.resume(run.path).events()[-1].cause == "complete"


@pytest.mark.parametrize(
    ("end", "rule_is_on"),
    [
        ({"message": "the objects are stable: phone, at 1,024 and at 4,096 points"}, False),
        ({"message": "in other words", "cause": "stable", "added_later": 1}, False),
        ({"message": "the objects are stable, said the operator", "cause": "stopped"}, True),
        ({"message": "stopped on request"}, True),
    ],
    ids=["first release", "by its cause", "not by its words", "first release, stopped"],
)
def test_a_run_that_the_stop_rule_ended_resumes_to_its_end(end, rule_is_on, tmp_path, monkeypatch):
    class StableAtOnce:
        def __init__(self, run, on_stable, on_error):
            on_stable("phone")

        __enter__ = __exit__ = lambda *_: None

    monkeypatch.setattr(stop_rule, "LiveAnalysis", StableAtOnce)
    early = plan(aperture={"order": "progressive"}, stop_when_stable=True)
    run = echobench.run(early, bench(), tmp_path / "run.h5")
    assert (len(run.done()), run.events()[-1].cause) == (0, "stable")

    text = json.dumps({"utc": "2026-01-01T00:00:00", "kind": "end", "failed": False} | end).encode()
    log = (b"\n%08x %b" % (zlib.crc32(text), text)).ljust(len(run.log_bytes()), b"\0")
    with run.path.open("r+b") as file:
        file.seek(run.extents["events"].offset)
        file.write(log)
    assert len(echobench.resume(run.path).done()) == (0 if rule_is_on else len(run))
