"""What the architecture page promises, and the types that users see."""

import graphlib
import inspect
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest

import echobench
from echobench.rigs.rig import find_rig
from tests.support import command, plan

ROOT = Path(__file__).parents[1]
RIG_FILES = "rig plan step settings analysis methods training plots commands".split()  # noqa: SIM905


def test_there_is_no_import_circle():
    """Imports inside functions, and those for type checks, count too."""
    graph = pytest.importorskip("grimp").build_graph("echobench", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    graphlib.TopologicalSorter(imports).prepare()


@pytest.mark.parametrize("rig", ["thz", "sonar", "tof", "doppler"])
def test_every_rig_has_the_same_files(rig):
    assert {path.stem for path in find_rig(rig).files.iterdir()} >= set(RIG_FILES)


def test_a_type_checker_knows_the_public_names(tmp_path):
    pytest.importorskip("mypy")
    lines = "import echobench", "reveal_type(echobench.run)", "echobench.no_such_name"
    (script := tmp_path / "script.py").write_text("\n".join(lines))
    checker = [sys.executable, "-m", "mypy", "--follow-imports=silent", script]
    said = subprocess.run(checker, cwd=ROOT, capture_output=True, text=True).stdout
    assert re.search(r"script.py:2: .*def \(plan: .*home: bool.*\) -> .*\.Run", said)
    assert re.search(r'script.py:3: error: Module has no attribute "no_such_name"', said)


def test_every_public_name_loads_and_says_what_it_is():
    assert [
        name for name in echobench.__all__ if not inspect.getdoc(getattr(echobench, name))
    ] == []


def test_help_groups_the_commands_and_gives_each_a_whole_sentence():
    listing = command("--help").stdout.split("Start here:")[1].split("Example:")[0]
    assert re.findall(r"^(\S.*):$", listing, re.M)[:2] == ["Plan and scan", "Set a bench up"]
    entries = re.split(r"^  (?=\S)|^\S.*:$", listing, flags=re.M)
    sentences = [" ".join(each.split()) for each in entries if each.strip()]
    assert len(sentences) >= 38
    assert [each for each in sentences if not re.search(r"[^.]\.$", each)] == []


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    span = {"start": "-20 mm", "stop": "20 mm", "step": "2 mm"}
    scanned = plan(aperture={"y": span, "z": span}, scene={"range": ["0.98 m", "1.02 m"]})
    return echobench.run(scanned, "sim:thz-point", tmp_path_factory.mktemp("run") / "<b>.h5")


def test_settings_may_be_models(run):
    settings = echobench.ImageSettings.build(window="hann", pitch="4 mm")
    image = echobench.image(run, settings=settings, pitch="5 mm")
    assert (image.settings.window, image.settings.pitch) == ("hann", 0.005)
    with pytest.raises(echobench.InputError, match="radius is a setting of the method paper"):
        echobench.recognize(run, settings=echobench.ThzSettings(radius=0.01))


def test_a_detection_indexes_as_a_table_does():
    found = echobench.Detection({"x_m": 1.0}, "phone", 0.9)
    assert found == {"label": "phone", "confidence": 0.9, "x_m": 1.0}
    assert (found.x_m, found["label"], found.get("taught_label")) == (1.0, "phone", None)
    assert pickle.loads(pickle.dumps(found)) == echobench.Detection.from_json(dict(found))
    with pytest.raises(AttributeError, match="no y_m"):
        _ = found.y_m


def test_runs_results_and_images_show_themselves(run):
    assert repr(run).endswith("<b>.h5: thz, simulated, 441 of 441 points>")
    assert "<td>sweeps</td>" in run._repr_html_()
    page = echobench.recognize(run)._repr_html_()
    assert "&lt;b&gt;.h5: simulated, 441 points" in page
    assert "<img src=" in page
    assert echobench.image(run)._repr_png_().startswith(b"\x89PNG")
