"""The range that a plan or an import states stays with the run."""

import json

import h5py
import numpy as np
import pytest

import echobench
from echobench.acquire.scene import stated_scene
from tests.support import command, plan, stop_after

SCENE = {"range": ["95 cm", "1.05 m"]}


def test_a_measured_run_keeps_its_range(tmp_path):
    run = echobench.run(plan(scene=SCENE), "sim:thz-point", tmp_path / "run.h5")
    assert stated_scene(run).range == (0.95, 1.05)


def test_an_imported_run_keeps_its_range(tmp_path):
    arrays = {"s11": np.ones((2, 3), complex), "y_mm": [0, 1, 2], "z_mm": [0, 1]}
    np.savez(tmp_path / "scan.npz", **arrays)
    options = "--frequencies", "44GHz", "--range", "25mm", "0.1 m"
    assert command("import", "scan.npz", "--out", "a.h5", *options, cwd=tmp_path).returncode == 0
    assert stated_scene(echobench.Run(tmp_path / "a.h5")).range == (0.025, 0.1)
    run = echobench.import_run(arrays, tmp_path / "b.h5", frequencies="44GHz", range=(0.2, 0.2))
    assert stated_scene(run).range == (0.2, 0.2)
    run = echobench.import_run(arrays, tmp_path / "c.h5", frequencies="44GHz")
    assert stated_scene(run).range is None


@pytest.mark.parametrize(
    ("ends", "cause"),
    [
        (["2 m", "1 m"], "nearer x first"),
        ([95, 125], "has no unit"),
        ("100 mm", "the nearest and the farthest x"),
        (["100 mm"], "the nearest and the farthest x"),
        (["1 mm", "2 mm", "3 mm"], "the nearest and the farthest x"),
        (["1 m", "1e9 m"], "beyond"),
    ],
)
def test_a_wrong_range_is_refused(ends, cause):
    with pytest.raises(echobench.InputError, match=rf"scene\.range.*{cause}"):
        plan(scene={"range": ends})


def test_a_campaign_whose_stored_plans_have_no_scene_table_resumes(tmp_path):
    folder = tmp_path / "campaign"
    (run,) = echobench.run_campaign([plan()], "sim:thz-point", folder, control=stop_after(5))
    manifest = json.loads((folder / "campaign.json").read_text())
    del manifest["scans"][0]["plan"]["scene"]
    (folder / "campaign.json").write_text(json.dumps(manifest))
    with h5py.File(run.path, "r+") as file:
        file.attrs["plan"] = file.attrs["plan"].replace("[scene]\n", "")
    assert "scene" not in echobench.Run(run.path).stored("plan")
    echobench.run_campaign([plan()], "sim:thz-point", folder)
    assert echobench.campaign_info(folder)["complete"]
