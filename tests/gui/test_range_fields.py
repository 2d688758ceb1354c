"""The plan's form asks for the range, and judges the plan there."""

from tests.gui.driving import type_in, until


def test_a_new_plan_asks_for_the_range_and_is_judged_at_it(open_window):
    window = open_window(begin=True)
    plans = window.work.plans
    until(lambda: "angular resolution" in plans.figures.text())
    near, far = (plans.form.editor("scene", "range", end).widget for end in (0, 1))
    assert near.isVisible()
    assert (near.text(), far.text(), plans.warnings.text()) == ("", "", "")
    type_in(near, "15 mm")
    type_in(far, "25 mm")
    until(lambda: "ghosts" in plans.warnings.text())
    assert plans.outcome.plan.scene.range == (0.015, 0.025)
