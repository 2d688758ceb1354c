"""Times `echobench list` on 1,000 runs, the command's start included. It should take under 2 s.

    python benchmarks/listing.py [--runs 1000]

Each run has a plan and an id of its own. Every fourth is unfinished, and every tenth has a note.
The command keeps no index, so its first time differs only by what the system has cached.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import echobench
from echobench.model import overlay, read_toml
from echobench.rigs.rig import find_rig
from echobench.workflows.plans import parse_plan

SPAN = {"start": "0 mm", "stop": "4 mm", "step": "1 mm"}
MARK = "specimen-000000"


def original(path, points):
    """The bytes of a simulated run that is stopped after so many points, and its id."""
    changes = {"aperture": {"y": SPAN, "z": SPAN}, "sweep": {"points": 201}, "specimen": MARK}
    plan = parse_plan(overlay(read_toml(find_rig("thz").files / "demo-plan.toml"), changes), "plan")
    control = echobench.Control()
    control.on_progress = lambda progress: progress.done >= points and control.stop()
    run = echobench.run(plan, "sim:thz-point", path, control=control)
    return path.read_bytes(), run.attributes["id"]


def fill(folder, count, scratch):
    whole, part = original(scratch / "whole.h5", 99), original(scratch / "part.h5", 10)
    for number in range(count):
        content, run_id = whole if number % 4 else part
        content = content.replace(run_id.encode(), uuid.uuid4().hex.encode())
        path = folder / f"week-{number // 500}" / f"{number:04}.h5"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.replace(MARK.encode(), f"specimen-{number:06}".encode()))
        if number % 10 == 0:
            echobench.add_note(path, f"Looked at again, number {number}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000)
    count = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as scratch:
        fill(folder := Path(scratch, "runs"), count, Path(scratch))
        for turn in "first", "second", "third":
            before, began = os.times(), time.perf_counter()
            line = [sys.executable, "-m", "echobench", "list", folder, "--json"]
            rows = json.loads(subprocess.run(line, check=True, capture_output=True).stdout)["runs"]
            wall, after = time.perf_counter() - began, os.times()
            processor = sum(after[2:4]) - sum(before[2:4])
            assert len({row["specimen"] for row in rows}) == count
            print(f"{turn} time: {count:,} runs in {wall:.2f} s ({processor:.2f} processor-s)")


if __name__ == "__main__":
    main()
