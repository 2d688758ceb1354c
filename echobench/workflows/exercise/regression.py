"""Turns the transcript of an exercise into a test that needs no hardware."""

import re
import shutil
from pathlib import Path

from echobench.errors import EchobenchError, InputError
from echobench.workflows.benches import REPLAY_BYTES
from echobench.workflows.exercise.running import exercise, recorded_report

TEST = '''"""The drivers, run on the bytes of a recorded `echobench doctor --exercise`.

It fails if a driver sends other bytes, or makes something else of the replies.
"""

from pathlib import Path

import echobench

TRANSCRIPT = Path(__file__).with_name("{name}.jsonl")
# The role, the assumption, the verdict, and what was seen.
FINDINGS = [
{findings}
]


def test_the_drivers_find_what_they_found():
    assert echobench.exercise(f"replay:bytes:{{TRANSCRIPT}}").findings == FINDINGS
'''


def make_test(transcript: str | Path, folder: str | Path = "tests") -> Path:
    """Write a pytest file that replays an exercise through the drivers, and return its path.

    A copy of the transcript goes beside it. It is replayed first, so the test passes when written.
    """
    transcript = Path(transcript)
    name = re.sub(r"[^a-z0-9]+", "_", transcript.stem.lower()).strip("_") or "exercise"
    test, copy = Path(folder, f"test_{name}.py"), Path(folder, f"{name}.jsonl")
    is_in_place = copy.exists() and copy.samefile(transcript)
    for path in [test] if is_in_place else [test, copy]:
        if path.exists():
            raise InputError(f"{path} exists already: rename the transcript, or choose a folder")
    recorded = recorded_report(transcript)["findings"]
    findings = exercise(f"{REPLAY_BYTES}{transcript}").findings
    if list(map(list, findings)) != recorded:
        new = [": ".join(each) for each in findings if list(each) not in recorded]
        cause = f"the drivers no longer find what was recorded: {'; '.join(new) or 'some is gone'}"
        raise EchobenchError(cause)
    test.parent.mkdir(parents=True, exist_ok=True)
    if not is_in_place:
        shutil.copyfile(transcript, copy)
    listed = "\n".join(f"    {each!r}," for each in findings)
    test.write_text(TEST.format(name=name, findings=listed), encoding="utf-8")
    return test
