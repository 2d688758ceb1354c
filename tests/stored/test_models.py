"""Stored models of every rig and method give the answers that they gave when they were written."""

import numpy as np
import pytest

from echobench.analysis.recognizer import builtin_path
from tests.stored import answers
from tests.stored.kept import ANSWERS, FOLDER, assert_same_objects

pytestmark = pytest.mark.usefixtures("stored")


def file_of(name):
    """A user may have copied a built-in model. Until it is rebuilt, the package's serves here."""
    if not name.startswith("builtin:"):
        return name
    copy = FOLDER / f"{name.replace(':', '-')}.npz"
    path = copy if copy.exists() else builtin_path(name)
    unchanged = answers.digest(path.read_bytes()) == ANSWERS["models"][name]["digest"]
    assert unchanged, f"keep the earlier {name} as {copy}"
    return path


@pytest.mark.parametrize("name", ANSWERS["models"])
def test_a_model_answers_alike(name):
    model, expected = file_of(name), ANSWERS["models"][name]
    if expected["method"] == "baseline":
        pytest.importorskip("torch")
    if "objects" in expected:
        found = answers.objects(expected["data"], model, **expected["settings"])
        assert_same_objects(found, expected["objects"])
    else:
        given = answers.prediction(model, expected["data"])
        assert given["labels"] == expected["labels"]
        np.testing.assert_allclose(given["probabilities"], expected["probabilities"], atol=0.01)
