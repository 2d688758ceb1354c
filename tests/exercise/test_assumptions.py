"""Each assumption of each driver, against a simulator that keeps it and one that breaks it."""

from importlib.metadata import entry_points
from pathlib import Path

import pytest

import echobench
from echobench.instruments.device import find_driver
from echobench.workflows.exercise.catalog import checklists_of, manual_table
from tests.exercise.benches import ROLE, bench, simulate_here

DRIVERS = sorted(
    entry.name
    for entry in entry_points(group="echobench.simulators")
    if entry.value.startswith("echobench.")
)
PAIRS = [
    (driver, assumption.name)
    for driver in DRIVERS
    for checklist in checklists_of(find_driver(driver))
    for assumption in checklist.assumptions
]
# What else is truly broken, or cannot be told apart, when that switch is on.
ALSO = {
    "unit-name": {"connects"},
    "offset-reply": {"connects", "converter-level"},
    "converter-name": {"connects"},
    "restart-shows": {"mark-is-forgotten"},
    "fresh-sweeps": {"takes-the-sweep"},
    "waits-for-the-sweep": {"takes-the-sweep"},
    "model": {"pace"},
    "exposure": {"counts-frames"},
    "counts-frames": {"exposure", "longest-exposure"},
}
HARMLESS_EVENTS = {"motor-released"}


def exercised(driver, folder, broken=None):
    changes = {"simulation": {"broken": {ROLE: [broken] if broken else []}}}
    if broken == "connects":
        changes["instruments"] = {ROLE: {"timeout": "0.02 s"}}
    described = bench(driver, **changes)
    simulator = simulate_here(described, folder)
    report = echobench.exercise(described, folder / "t.jsonl", agreed=True, simulator=simulator)
    assert {event["kind"] for event in simulator.events()} <= HARMLESS_EVENTS
    assert not simulator.state()["moving"]
    return report


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_sound_instrument_keeps_every_assumption_and_so_does_its_replay(driver, tmp_path):
    report = exercised(driver, tmp_path)
    expected = [(name, "holds") for each, name in PAIRS if each == driver]
    assert [(each.name, each.verdict) for each in report.outcomes] == expected, str(report)
    assert report.ok, str(report)
    assert echobench.exercise(f"replay:{report.transcript}").findings == report.findings


@pytest.mark.parametrize(("driver", "name"), PAIRS)
def test_each_broken_assumption_is_found(driver, name, tmp_path, monkeypatch):
    monkeypatch.setattr("echobench.instruments.grbl.BOOT_SECONDS", 0)
    report = exercised(driver, tmp_path, name)
    broken = {each.name: each for each in report.outcomes if each.verdict == "broken"}
    assert name in broken, str(report)
    assert broken.keys() <= {name, *ALSO.get(name, ())}, str(report)
    assert report.ok == (not broken[name].needed), str(report)
    assert broken[name].statement in report.path.read_text(encoding="utf-8")


def test_the_manual_lists_exactly_the_assumptions_that_are_checked():
    page = Path(__file__).parents[2] / "docs" / "reference" / "assumptions.md"
    assert f"\n\n{manual_table()}\n" in page.read_text(encoding="utf-8"), manual_table()
