from tests.gui.driving import click, notice, plan_file, until


def test_the_survey_button_loads_the_quicker_plan(open_window, tmp_path):
    window = open_window(plan_file(tmp_path, sweep={"points": 3001}))
    work = window.work
    work.benches.set_speed(0.0)
    work.benches.load("sim:thz-point")
    click(work.survey.button)
    assert "Given up" in notice(window, "survey").advice
    until(lambda: work.plans.ready and work.plans.outcome.plan.survey)
    plan = work.plans.outcome.plan
    assert plan.sweep.points < 3001
    assert plan.scene.range[0] < 1 < plan.scene.range[1]
    assert work.plans.path == tmp_path / "runs" / "plan-quick.toml"
    assert not list(work.plans.path.parent.glob("*.csv"))
