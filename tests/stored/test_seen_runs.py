"""A model is not scored on a run that it was trained on, whatever that run is called by now."""

import shutil
from dataclasses import replace

import pytest

import echobench

pytestmark = pytest.mark.usefixtures("stored")
UNSEEN = "specimens that the model was not trained on"


@pytest.fixture
def run(tmp_path):
    run = echobench.Run(shutil.copy("sonar.h5", tmp_path))
    echobench.label(run, echobench.recognize(run).objects[0], "bowl")
    return run


def test_a_renamed_run_is_one_that_the_model_has_seen(run):
    model = echobench.train([run, "sonar-passes.npz"], "sonar")
    renamed = run.path.rename(run.path.with_name("renamed.h5"))
    assert echobench.evaluate(model, renamed).to_json()["split"] != UNSEEN


def test_so_it_is_for_a_model_of_format_1(run):
    model = echobench.load_model("builtin:sonar")
    assert echobench.evaluate(model, run).to_json()["split"] == UNSEEN
    groups = {"bowl": [f"old name.h5 {run.attributes['created']}"]}
    model = replace(model, training=replace(model.training, groups=groups))
    assert echobench.evaluate(model, run).to_json()["split"] != UNSEEN
