"""An output replaces its own earlier version, and nothing else."""

import io
import json
import os
import sys
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import h5py
import pytest
from PIL import Image

import echobench
from echobench.analysis.labels import read_marks
from echobench.files import replacing
from tests.exchange.scans import imported, refused
from tests.results.runs import FAR, NEAR, near, say, scan
from tests.support import command

GATE = "--range 90mm 110mm"
OUTPUTS = {
    "out.png": f"image RUN --out out.h5 {GATE}",
    "objects.png": "recognize RUN --png objects.png",
    "figure.pdf": "export RUN --out figure.pdf --dpi 50",
    "figure.svg": "export RUN --out figure.svg --dpi 50",
    "page.html": "report RUN --out page.html",
}


def photo():
    Image.new("RGB", (8, 8), "green").save(png := io.BytesIO(), "PNG")
    return png.getvalue()


USERS_OWN = {
    ".png": photo(),
    ".pdf": b"%PDF-1.4\n% a thesis\nstartxref\n0\n%%EOF\n",
    ".svg": b"<svg/>",
    ".html": b"<p>notes</p>",
}


@pytest.mark.parametrize(("name", "line"), OUTPUTS.items(), ids=OUTPUTS)
def test_only_its_own_earlier_output_is_replaced(name, line):
    scan("a.h5"), scan("b.h5", FAR)
    path, mine = Path(name), line.replace("RUN", "a.h5")

    def stays_despite(line):
        before = {each: each.read_bytes() for each in Path().iterdir()}
        with refused("exists already"):
            say(line)
        assert {each: each.read_bytes() for each in Path().iterdir()} == before

    path.write_bytes(USERS_OWN[path.suffix])
    stays_despite(mine)
    path.unlink()
    say(mine)
    Path("a.h5").unlink()
    scan("a.h5")
    say(mine)
    Path("out.h5").unlink(missing_ok=True)
    stays_despite(line.replace("RUN", "b.h5"))
    Path("a.h5").rename("renamed.h5")
    scan("a.h5")
    stays_despite(mine)
    say(mine := line.replace("RUN", "renamed.h5"))
    if path.suffix == ".png":
        Image.open(path).verify()
    elif path.suffix == ".svg":
        ElementTree.parse(path)
    elif path.suffix == ".pdf":
        content = path.read_bytes()
        assert content[int(content.split()[-2]) :].startswith(b"xref")

    edited = bytearray(path.read_bytes())
    edited[len(edited) // 2] ^= 1
    path.write_bytes(edited)
    stays_despite(mine)


def test_an_image_replaces_any_image_with_its_picture_and_its_figure():
    pictures = set()
    for name, place in ("a.h5", NEAR), ("b.h5", FAR):
        scan(name, place, range=(place[0] - 0.01, place[0] + 0.01))
        say(f"image {name} --out out.h5"), say("export out.h5 --out figure.svg --dpi 50")
        pictures |= {Path(each).read_bytes() for each in ("out.png", "figure.svg")}
    assert len(pictures) == 4
    assert echobench.Image.load("out.h5").peak()[:3] == near(FAR)
    with refused("a.h5 exists already and is not an image"):
        say("image b.h5 --out a.h5")


def test_one_command_leaves_the_picture_of_another():
    scan("a.h5")
    say(f"image a.h5 --out out.h5 {GATE}")
    with refused("out.png exists already"):
        say("export out.h5 --out out.png")
    with refused("out.png exists already"):
        echobench.report("a.h5", png="out.png")


@pytest.mark.parametrize("line", ["evaluate builtin:sonar data.npz", "audit data.npz"])
def test_scores_replace_no_photo(line):
    Path("photo.png").write_bytes(photo())
    with refused("photo.png exists already"):
        say(f"{line} --png photo.png")


def test_a_run_that_takes_a_name_leaves_the_files_of_the_first():
    spot = {"x_m": 0.1, "y_m": 0.0, "z_m": 0.0}
    echobench.label(scan("run.h5"), spot, "phone")
    say("recognize run.h5"), say("report run.h5")
    Path("run.h5").rename("first.h5")
    before = {each: each.read_bytes() for each in Path().iterdir()}

    second = scan("run.h5", FAR)
    assert read_marks(second) == []
    echobench.label(second, spot, "stick")
    assert "run.objects-2.png" in say("recognize run.h5")
    assert "run-2.html" in say("report run.h5")
    assert {each: each.read_bytes() for each in before} == before

    def labels(name):
        return [mark.label for mark in read_marks(echobench.Run(name))]

    assert (labels("first.h5"), labels("run.h5")) == (["phone"], ["stick"])
    echobench.label("first.h5", spot | {"x_m": 0.2}, "key")
    echobench.label("run.h5", spot | {"x_m": 0.2}, "coin")
    assert (labels("first.h5"), labels("run.h5")) == (["phone", "key"], ["stick", "coin"])
    assert {each.name for each in Path().glob("*.labels.json")} == {
        "first.labels.json",
        "run.labels.json",
    }


def test_labels_without_an_id_follow_their_run_and_serve_no_other(caplog):
    for name in "run.h5", "twin.h5":
        imported(name)
        with h5py.File(name, "r+") as file:
            file.attrs.pop("id", None)
            file.attrs["source"] = name
            file.attrs["created"] = "2026-01-01T00:00:00+00:00"
    marks = [{"label": "phone", "specimen": "", "object": {"x_m": 0.1}}]
    stored = {"format_version": 1, "run_created": "2026-01-01T00:00:00+00:00", "marks": marks}
    Path("run.labels.json").write_text(json.dumps(stored))
    assert read_marks(echobench.Run("twin.h5")) == []
    Path("run.h5").rename("first.h5")
    for name in "first.h5", "twin.h5":
        assert read_marks(echobench.Run(name)) == []
    assert "rename it to first.labels.json" in caplog.text
    Path("twin.h5").unlink()
    assert [mark.label for mark in read_marks(echobench.Run("first.h5"))] == ["phone"]
    assert "Using run.labels.json for first.h5" in caplog.text


def test_a_draft_takes_no_file_and_blocks_no_retry():
    path, users = Path("x" * 250), Path("notes.txt.draft")
    users.write_text("mine")
    for each in Path("notes.txt"), path:
        killed = replacing(each)
        killed.__enter__().write_text("half")
        with replacing(each) as draft:
            draft.write_text("whole")
        assert each.read_text() == "whole"
        assert users.read_text() == "mine"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_names_that_are_not_utf8():
    name = os.fsdecode(b"caf\xe9")
    scan("a.h5").path.rename(f"{name}.h5")
    scan("b.h5", FAR).path.rename(f"{name}-empty.h5")
    for line in (
        "image NAME.h5 --out NAME-image.h5 --empty NAME-empty.h5 --range 90mm 110mm --json",
        "settings NAME.h5 --forget empty --json",
        "recognize NAME.h5 --json",
        "report NAME.h5 --image NAME-image.h5 --json",
        "correct NAME.h5 --out NAME-copy.h5 --json",
        "export NAME-image.h5 --out NAME.svg --title NAME --dpi 50 --json",
        "export NAME-image.h5 --out NAME.nc --json",
    ):
        say(line.replace("NAME", name))
    assert r"caf\xe9.h5" in Path(f"{name}.html").read_text("utf-8")
    assert command("settings", f"{name}.h5").returncode == 0
