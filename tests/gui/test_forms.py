import tomllib

import pytest

import echobench
from echobench.acquire.bench import Bench
from echobench.gui.forms import Form, mistakes
from echobench.gui.theme import DARK, THEME
from echobench.model import read_toml
from echobench.rigs.rig import find_rig, rig_names
from echobench.workflows.editing import corner
from tests import support
from tests.gui.driving import click, notice, plan_file, type_in, until


@pytest.fixture
def form(qtbot):
    qtbot.addWidget(made := Form())
    made.show()
    return made


@pytest.fixture
def window(open_window, tmp_path):
    """On a real bench that is never connected, so that no process starts."""
    table = support.bench().to_table()
    del table["simulation"]
    for role, port in ("vna", 1), ("stage", 2):
        table["instruments"][role]["address"] = f"socket://127.0.0.1:{port}"
    bench = support.write(tmp_path / "bench.toml", Bench.parse(table, "bench"))
    return open_window(bench, plan_file(tmp_path))


@pytest.mark.parametrize("name", rig_names())
def test_forms_give_back_what_they_were_given(form, name):
    rig = find_rig(name)
    plan = echobench.load_plan(rig.files / "demo-plan.toml")
    for model, table in [
        (rig.plan, read_toml(rig.files / "plan.toml")),
        (rig.plan, plan.to_table()),
        (Bench, echobench.load_bench(rig.demo_bench).to_table()),
    ]:
        form.load(model, table)
        assert model.parse(form.table(), "form") == model.parse(table, "file")


def test_an_instruments_fields_follow_its_driver(form):
    form.load(Bench, support.bench().to_table())
    form.show_mistakes([(("instruments", "stage"), "unfold it")])
    driver = form.editor("instruments", "stage", "driver").widget
    driver.setCurrentText("keysight-pna")
    driver.activated.emit(driver.currentIndex())
    assert "delay" in form.editor("instruments", "stage").parts
    assert "baud_rate" not in form.table()["instruments"]["stage"]


def test_lists_grow_and_shrink(form):
    form.load(echobench.ThzPlan, support.PLAN)
    boxes = form.editor("aperture", "exclude")
    click(boxes.heading)
    click(boxes._inner.add)
    assert "at least one" in mistakes(echobench.ThzPlan, form.table())[0][1]
    for end, text in enumerate(["30 mm", "31 mm"]):
        type_in(form.editor("aperture", "exclude", 0, "y", end).widget, text)
    assert len(echobench.ThzPlan.parse(form.table(), "form").poses()) == 12
    click(form.editor("aperture", "exclude", 0).switch)
    assert form.table() == support.PLAN


def test_errors_show_in_place_and_figures_follow(window):
    plans, start = window.work.plans, window.work.scan.start_button
    step = plans.form.editor("aperture", "y", "step")
    for text, cause in ("2", "no unit"), ("3 mm", "whole number"), ("", "missing"):
        type_in(step.widget, text)
        assert not start.isEnabled()
        until(lambda: not plans.checking)
        assert cause in step.error.text()
        assert step.error.isVisible()
        assert not start.isEnabled()
    type_in(step.widget, "500um")
    until(start.isEnabled)
    assert not step.error.isVisible()
    assert plans.totals.text().startswith("36 points")
    assert "0.8565 mm" in plans.values.text() or "856.5 um" in plans.values.text()
    assert window.work.map.image.image.shape[:2] == (9, 4)
    assert window.work.map.item.getAxis("left").autoSIPrefixScale == 1
    type_in(plans.form.editor("aperture", "y", "stop").widget, "300 mm")
    until(lambda: "travel" in plans.refusal.text())
    assert not start.isEnabled()


def test_a_saved_plan_keeps_its_comments_and_runs_from_the_command_line(window, tmp_path):
    path = echobench.new("thz", tmp_path / "new")[0]
    comments = [line for line in path.read_text().splitlines() if line.startswith("#")]
    window.work.open(path)
    type_in(window.work.plans.form.editor("sweep", "points").widget, "401")
    type_in(window.work.plans.form.editor("label").widget, 'a "b" = #1')
    window.work.plans.save()
    assert set(comments) <= set(path.read_text().splitlines())
    assert tomllib.loads(path.read_text()) == window.work.plans.table()
    plan = echobench.load_plan(path)
    assert (plan.sweep.points, plan.label) == (401, 'a "b" = #1')


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("run.h5", b"not HDF5", "not a run file"),
        ("plan.toml", b"rig = ", "not valid TOML"),
        ("plan.toml", b'rig = "thz"\napperture = 1', "did you mean 'aperture'"),
        ("plan.toml", b'rig = "radio"', "rig is called"),
        ("other.toml", b'[instruments.vna]\ndriver = "hp"', "driver is called"),
    ],
)
def test_a_bad_file_is_explained_and_changes_nothing(window, tmp_path, name, content, cause):
    work = window.work
    before = work.plans.table(), work.benches.form.table()
    (tmp_path / name).write_bytes(content)
    work.open(tmp_path / name)
    assert cause in notice(window, "file").text
    assert "Choose a run" in notice(window, "file").advice
    assert (work.plans.table(), work.benches.form.table()) == before


def test_layout_theme_and_edits_are_remembered(window, open_window, tmp_path):
    assert window.minimumSizeHint().width() <= 1200
    assert window.minimumSizeHint().height() <= 690
    window.docks["Log"].close()
    window.use_theme("Dark")
    type_in(window.work.plans.form.editor("label").widget, "not saved")
    window.close()
    again = open_window(begin=True)
    assert again.docks["Log"].isHidden()
    assert THEME.colours is DARK
    assert again.work.plans.table()["label"] == "not saved"
    assert again.memory.recent == [tmp_path / "plan.toml", tmp_path / "bench.toml"]


def test_a_bench_file_that_changed_wins_over_what_was_remembered(window, open_window, tmp_path):
    window.close()
    path = tmp_path / "bench.toml"
    path.write_text(path.read_text().replace('rf_limit = "10 dBm"', 'rf_limit = "2 dBm"'))
    assert open_window(begin=True).work.benches.bench().instruments["vna"].extender.rf_limit == 2


def test_resuming_never_goes_back_to_older_limits(open_window, lab, tmp_path):
    bench, simulator = lab()
    run = echobench.run(support.plan(), bench, tmp_path / "run.h5", control=support.stop_after(1))
    window = open_window(bench, run.path)
    type_in(window.work.benches.form.editor("axes", "y", "travel", 1).widget, "32 mm")
    where = simulator.state()["positions"]
    click(notice(window, "resume").buttons["Resume"])
    assert "travel" in notice(window, "bench").text
    # The stage may still be ringing, but by far less than a step.
    assert simulator.state()["positions"] == pytest.approx(where, abs=2e-4)


def test_a_corner_keeps_whole_steps_inside_what_was_shown():
    changes = corner(support.PLAN, {"y": 0.0124, "z": 0.02549}, "stop")["aperture"]
    assert changes == {
        "y": {"start": "30 mm", "stop": "13 mm"},
        "z": {"start": "20 mm", "stop": "25 mm"},
    }
