"""Every example in the manual, run as it is written. CI runs these with `pytest -m manual`.

Each page starts in an empty folder that holds the files which its text takes for granted.
Three pages are quick, and are the test of their commands: they run with the other tests.
To follow an earlier release's manual instead, set ECHOBENCH_MANUAL to a checkout of it.
"""

import os
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import echobench
from echobench.analysis.recognizer import builtin_path
from echobench.cli.app import add_commands, app
from echobench.model import overlay, read_toml
from echobench.rigs.rig import find_rig
from echobench.workflows.benches import parse_bench
from echobench.workflows.campaigns import load_campaign
from echobench.workflows.plans import parse_plan
from tests.cli.test_plugin import install
from tests.support import C, command, plan, write

ROOT = Path(__file__).parents[1]
HOW_TO = ROOT / "docs" / "how-to"
QUICK = [HOW_TO / name for name in ("import.md", "export.md", "calibration.md")]
FOLLOWED = Path(os.environ.get("ECHOBENCH_MANUAL", ROOT)).resolve()
PAGES = [FOLLOWED / "README.md", *sorted((FOLLOWED / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"```(\w*)\n(.*?)```", re.S)
SLOW = [page for page in PAGES if page not in QUICK and EXAMPLE.search(page.read_text("utf-8"))]
# These open the window, which tests/gui clicks through.
WINDOW = re.compile(r"echobench( gui FILE| demo \[RIG\])?")


def scan(rig, out, bench=None, **changes):
    chosen = find_rig(rig)
    table = overlay(read_toml(chosen.files / "demo-plan.toml"), changes)
    return echobench.run(parse_plan(table, rig), bench or chosen.demo_bench, out)


def changed(bench, **simulation):
    table = echobench.load_bench(bench).to_table()
    return parse_bench(overlay(table, {"simulation": simulation}), bench)


def for_imaging():
    span = {"start": "-10 mm", "stop": "10 mm", "step": "2 mm"}
    scanned = plan(aperture={"y": span, "z": span}, sweep={"points": 1601})
    run = echobench.run(scanned, "sim:thz-point", "run.h5")
    names = {name: run.read(name) for name in ("sweeps", "frequencies_hz", "positions_m")}
    return names | {"x": [1.0], "y": [0.0], "z": [0.0], "np": np}


def for_geometry():
    for name, ends in ("left", (-10, 2)), ("right", (-2, 10)):
        y = {"start": f"{ends[0]} mm", "stop": f"{ends[1]} mm", "step": "2 mm"}
        tile = plan(aperture={"y": y}, scene={"range": ["0.98 m", "1.02 m"]})
        echobench.run(tile, "sim:thz-point", f"{name}.h5")


def for_kept_settings():
    """Two reflectors, at 100 and 220 mm."""
    f, axis = np.linspace(75e9, 110e9, 101), np.arange(-10, 11) * 2e-3
    aperture = np.array([(0, y, z) for z in axis for y in axis])
    distances = [np.linalg.norm(aperture - (x, 0, 0), axis=1) for x in (0.1, 0.22)]
    sweeps = sum(np.exp(-4j * np.pi * np.outer(each, f) / C) for each in distances)
    echobench.import_run({"sweeps": sweeps, "frequencies_hz": f, "positions_m": aperture}, "run.h5")


def for_materials():
    one = {"start": "0 mm", "stop": "0 mm", "step": "1 mm"}
    band = {"start": "75 GHz", "stop": "110 GHz", "parameters": ["S21"]}
    clear = changed("sim:thz-slab", scene={"slabs": []})
    echobench.run(plan(aperture={"y": one, "z": one}, sweep=band), clear, "through.h5")


def for_recognition():
    coarse = {"y": {"step": "3 mm"}, "z": {"step": "3 mm"}}
    Path("scans").mkdir()
    scan("thz", "run.h5", aperture=coarse)
    for copy in ("new.h5", "scans/run.h5"):
        shutil.copy("run.h5", copy)
    for number, name in ((1, "phone"), (2, "stick")):
        assert command("label", "scans/run.h5", number, name).returncode == 0
    near = changed("sim:thz-point", scene={"objects": [{"position": ["60 mm", "0 mm", "0 mm"]}]})
    span = {"start": "-10 mm", "stop": "10 mm", "step": "1 mm"}
    echobench.run(plan(aperture={"y": span, "z": span}), near, "scan.h5")


def for_tof():
    scans = load_campaign("examples/tof-campaign.toml")
    echobench.run_campaign(scans[:: max(len(scans) // 16, 1)], "sim:tof-stage", "scans")


def for_doppler():
    Path("recordings").mkdir()
    for number, kind in enumerate(["human", "animal"] * 2):
        bench = changed(
            "sim:doppler", seed=number, doppler={"targets": [{"kind": kind, "stays": "10 s"}]}
        )
        recording = {"duration": "10 s"}
        scan("doppler", f"recordings/{number}.h5", bench, label=kind, recording=recording)
    fill_in("doppler", Path())


def for_sonar():
    shutil.copy(builtin_path("builtin:sonar"), "my.model")


def for_scripting():
    write(Path("plan.toml"), plan())


def fill_in(rig, folder):
    """What a reader does after `echobench new`: here, with a simulated bench."""
    chosen = find_rig(rig)
    write(folder / "bench.toml", echobench.load_bench(chosen.demo_bench))
    if not (folder / "plan.toml").exists():
        shutil.copy(chosen.files / "plan.toml", folder)


def in_a_process(words):
    result = command(*words)
    return result.returncode, result.stdout + result.stderr


def in_this_process(words):
    add_commands()
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    return result.exit_code, result.output


def follow_line(line, run):
    line = re.sub(r"^python start\.py (?=demo)", "echobench ", line.split(" #")[0].strip())
    if not line.startswith("echobench") or WINDOW.fullmatch(line):
        return ""
    words = shlex.split(line)[1:]
    ending = {"demo": ["--headless"], "stream": ["--duration", "5 s"]}.get(words[0], [])
    status, said = run([*words, *ending])
    assert status == 0, f"{line}\n{said}"
    if words[0] == "new" and "--bench" not in words:
        fill_in(words[1], Path(words[2]))
    return said


def follow_table(table):
    if "scans" in table:
        echobench.run_campaign(echobench.Campaign.parse(table, "page"), "sim:thz-point", "campaign")
    elif "rig" in table:
        echobench.check(parse_plan(table, "page"))
    else:
        parse_bench(overlay(echobench.load_bench("sim:thz-point").to_table(), table), "page")


def follow(page, run):
    """Returns what the commands printed."""
    names, said = globals().get(f"for_{page.stem.replace('-', '_')}", dict)() or {}, ""
    for kind, code in EXAMPLE.findall(page.read_text("utf-8")):
        if kind == "python":
            exec(code, names)
        elif kind == "toml":
            follow_table(tomllib.loads(code))
            if file := re.match(r"# (\S+\.toml)\n", code):
                Path(file[1]).write_text(code, "utf-8")
        elif kind != "text" and not code.startswith("echobench/"):
            said += "".join(follow_line(line, run) for line in code.splitlines())
    return said


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.manual
@pytest.mark.parametrize("page", SLOW, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(FOLLOWED / "examples", "examples")
    if page.name == "extending.md":
        install(tmp_path / "examples" / "plugin", tmp_path, monkeypatch)
    said = follow(page, in_a_process)
    if page.name == "printer.md":
        assert "Peak at x = 200.0 mm, y = 0.0 mm, z = 0.0 mm" in said
    if page.name == "tutorial.md":
        assert re.findall(r"^\d\. (\S+) \(", said, re.M) == ["usb-stick", "phone"]


def test_import_and_export():
    follow(HOW_TO / "import.md", in_this_process)
    follow(HOW_TO / "export.md", in_this_process)
    assert echobench.Image.load("image.h5").peak()[:3] == pytest.approx((0.2, 0.003, 0), abs=2e-3)
    first, again = (echobench.Run(name).read("sweeps") for name in ("run.h5", "again.h5"))
    np.testing.assert_array_equal(again, first)


def test_calibration():
    said = follow(HOW_TO / "calibration.md", in_this_process)
    assert all(text in said for text in ("Conjugate: yes", "Ambiguity: delays 0.86 m apart"))
    assert echobench.Image.load("image.h5").peak()[:3] == pytest.approx((0.2, 0.006, 0), abs=2e-3)


@pytest.mark.parametrize(
    "page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]), ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
