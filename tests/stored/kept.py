"""What the first release wrote. It is never written again: code that cannot read it is at fault."""

import json
import tarfile
from pathlib import Path

import pytest

FOLDER = Path(__file__).with_name("format-1")
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


def unpack(folder):
    with tarfile.open(FOLDER / "files.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def assert_same_objects(found, expected):
    """The same labels at the same places, to 2 mm."""
    assert found == [pytest.approx(each, abs=2e-3) for each in expected]
