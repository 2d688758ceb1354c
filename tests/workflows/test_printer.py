"""The bench that anyone can afford: a pocket analyser on a 3-D printer."""

import numpy as np
import pytest

import echobench
from echobench.acquire.drift import SceneChanged
from echobench.model import overlay, read_toml
from echobench.process.coherence import change_behind_antenna
from echobench.workflows.benches import parse_bench
from tests.support import C, kinds, stop_after

COIN_MM = 171, 33, -21


def printer(coin_mm, **simulation):
    table = echobench.load_bench("sim:printer").to_table()
    table["simulation"]["scene"]["objects"][0]["position"] = [f"{each} mm" for each in coin_mm]
    table["instruments"]["vna"]["timeout"] = "0.3 s"
    return parse_bench(overlay(table, {"simulation": simulation}), "bench")


def test_a_scan_through_faults_and_a_stop_images_its_coin_and_notices_it_moved(tmp_path):
    plan, out = echobench.new("thz", tmp_path, "printer")[0], tmp_path / "run.h5"
    faults = [
        {"instrument": "vna", "kind": kind, "after": 30 + 20 * number}
        for number, kind in enumerate(["overrun", "garbage-sweep", "reboot", "dropped-link"])
    ]
    echobench.run(plan, printer(COIN_MM, faults=faults), out, control=stop_after(170))
    with pytest.raises(SceneChanged, match="behind the antenna's own"):
        echobench.resume(out, printer((171, 8, -21), seed=1))
    run = echobench.resume(out, printer(COIN_MM, seed=2))
    assert kinds(run).count("glitch") >= len(faults)
    cells = echobench.check(plan).figures
    cell = [cells[f"{name}_resolution_m"] for name in ("range", "y", "z")]
    assert (np.abs(echobench.image(run).peak()[:3] - np.divide(COIN_MM, 1e3)) / cell < 0.5).all()


def test_a_scan_one_wavelength_wide_needs_an_empty_scene(tmp_path):
    """With the mean sweep taken off, this coin shows in the opposite corner."""
    table = read_toml(echobench.new("thz", tmp_path, "printer")[0])
    coarse = {name: {"step": "50 mm"} for name in "yz"}
    changes = {"aperture": coarse, "sweep": {"stop": "1.5 GHz", "points": 21}}
    plan, bench = echobench.ThzPlan.parse(overlay(table, changes), "plan"), printer((260, -50, 50))
    run = echobench.run(plan, bench, tmp_path / "run.h5")
    with pytest.raises(echobench.InputError, match="give that run as --empty"):
        echobench.image(run)
    table = overlay(bench.to_table(), {"simulation": {"scene": {"objects": []}}})
    empty = echobench.run(plan, parse_bench(table, "bench"), tmp_path / "empty.h5")
    assert echobench.image(run, empty=empty).peak()[1:3] == pytest.approx((-0.05, 0.05), abs=0.026)


def test_a_cable_that_bends_another_way_is_no_change_of_scene():
    f, random = np.linspace(1e9, 6e9, 101), np.random.default_rng(0)

    def look(ranges_m):
        echoes = 0.005 * np.exp(-4j * np.pi * np.outer(ranges_m, f) / C)
        bent = np.exp(-2j * np.pi * f * (5e-9 + random.normal(0, 2e-12, (5, 1))))
        return (0.2 + echoes) * bent + random.normal(0, 3e-4, (5, 202)).view(complex)

    ranges = np.array([0.2, 0.22, 0.24, 0.23, 0.26])
    assert change_behind_antenna(look(ranges), look(ranges), f) < 0.05
    assert change_behind_antenna(look(ranges), look(ranges + 0.005), f) > 0.25


def test_the_template_lacks_only_what_its_owner_must_say(tmp_path):
    table = read_toml(echobench.new("thz", tmp_path, bench="Printer")[1])
    addresses = {role: {"address": "COM9"} for role in table["instruments"]}
    filled = overlay(table, {"instruments": addresses})
    with pytest.raises(echobench.InputError, match="held_by"):
        echobench.check(tmp_path / "plan.toml", parse_bench(filled, "bench"))
    held = overlay(filled, {"axes": {"z": {"held_by": "self-locking screw"}}})
    assert echobench.check(tmp_path / "plan.toml", parse_bench(held, "bench")).warnings == []
    with pytest.raises(echobench.InputError, match="no bench called 'lathe': use printer"):
        echobench.new("thz", tmp_path / "other", "lathe")
