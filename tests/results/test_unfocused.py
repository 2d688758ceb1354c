"""The data before focusing, against closed forms."""

import tracemalloc

import numpy as np
import pytest
import xarray as xr

import echobench
from echobench.errors import InputError
from echobench.process import profiles
from echobench.rigs.thz.sar import reading
from tests.exchange.scans import echoes, raster
from tests.results.runs import FREQUENCIES, GATE, NEAR, POSITIONS, damage, near, say, scan
from tests.support import C, plan, stop_after

DISTANCES = np.linalg.norm(POSITIONS - NEAR, axis=1)
SEGMENTED = np.r_[np.linspace(75e9, 85e9, 81), np.linspace(85.4e9, 110e9, 60)]


def imported(sweeps, frequencies=FREQUENCIES, positions=POSITIONS, out="run.h5"):
    arrays = {"sweeps": sweeps, "frequencies_hz": frequencies, "positions_m": positions}
    return echobench.import_run(arrays, out, irregular=True)


def lone_echo(distances, frequencies=FREQUENCIES):
    return 0.1 * np.exp(-4j * np.pi * np.outer(distances, frequencies) / C)


def distance_of(data):
    return np.sqrt(NEAR[0] ** 2 + (data.y_m - NEAR[1]) ** 2 + (data.z_m - NEAR[2]) ** 2)


@pytest.mark.parametrize(
    "frequencies", [FREQUENCIES, FREQUENCIES[::-1], SEGMENTED], ids=["even", "falling", "uneven"]
)
def test_an_echo_peaks_at_its_range_with_its_level_and_phase(frequencies):
    run = imported(lone_echo(DISTANCES, frequencies), frequencies)
    profile = echobench.range_profile(run, at="y=4mm, z=-6 mm", range=(0.02, 0.3))
    peak = profile.isel(profile.level_db.argmax(...))
    assert (peak.range_m, peak.level_db) == (
        pytest.approx(0.1, abs=3e-4),
        pytest.approx(-20, abs=0.1),
    )
    assert profile.level_db.where(abs(profile.range_m - 0.1) > 0.012).max() < -50
    gated = echobench.c_scan(run, range=GATE)
    assert abs(gated.peak_range_m - distance_of(gated)).max() < 2e-5
    assert (
        abs(gated.value - 0.1 * np.exp(-4j * np.pi * 92.5e9 * distance_of(gated) / C)).max() < 2e-3
    )


def test_a_b_scan_is_a_hyperbola_and_a_map_holds_each_points_own_value():
    run = imported(lone_echo(DISTANCES))
    line = echobench.b_scan(run, along="z", at={"y": "4 mm"})
    assert line.level_db.dims == ("z_m", "range_m")
    assert (line.range_m.units, line.level_db.units) == ("m", "dB")
    assert abs(line.level_db.idxmax("range_m") - np.hypot(0.1, line.z_m + 0.006)).max() < 3e-4
    plane = echobench.c_scan(run, frequency="82 GHz")
    assert abs(plane.value - 0.1 * np.exp(-4j * np.pi * 82e9 * distance_of(plane) / C)).max() < 1e-6


def test_the_sign_and_the_delay_are_those_kept_or_found():
    cable = np.exp(-2j * np.pi * FREQUENCIES * 1e-9)
    run = imported((echoes(POSITIONS, FREQUENCIES, NEAR) * cable).conj())

    def peak(**given):
        return echobench.range_profile(run, at="y=4mm,z=-6mm", **given).level_db.idxmax().item()

    assert peak(conjugate=True) == near(0.25)
    echobench.image(run, "image.h5", range=GATE)
    assert peak() == pytest.approx(0.1, abs=0.01)
    echobench.keep_settings(run, delay="0.5 ns")
    assert peak() == near(0.175)
    assert peak(delay="1 ns") == near(0.1)
    assert echobench.kept_settings(run)["chosen"]["delay"] == "0.5 ns"


def test_points_that_are_unmeasured_or_damaged_are_gaps():
    run = echobench.run(plan(), "sim:thz-point", "run.h5", control=stop_after(7))
    damage(run, [1])
    levels = echobench.c_scan(run).level_db
    assert (levels.shape, int(levels.count())) == ((5, 4), 6)
    assert int(echobench.b_scan(run).level_db.max("range_m").count()) == 4
    assert echobench.sweep(run).attrs["origin"] == "simulated"
    for wrong, cause in [
        ({"at": "z=23mm"}, "no sound point"),
        ({"at": "y=40mm"}, "outside the scan: 30 mm to 34 mm"),
        ({"point": 1}, "damaged"),
        ({"frequency": "400 GHz"}, "takes no frequency"),
    ]:
        with pytest.raises(InputError, match=cause):
            echobench.sweep(run, **wrong)
    with pytest.raises(InputError, match="outside the band"):
        echobench.c_scan(run, frequency="90 GHz")


@pytest.mark.parametrize(
    ("kind", "dims"),
    [("jittered", 2), ("sparse", 2), ("uneven", 2), ("line", 1), ("scattered", 1), ("repeated", 1)],
)
def test_any_positions_give_a_map_with_every_point(kind, dims):
    rng = np.random.default_rng(0)
    positions = {
        "jittered": POSITIONS + rng.normal(0, 2e-5, POSITIONS.shape) * [0, 1, 1],
        "sparse": POSITIONS[rng.permutation(441)[:60]],
        "uneven": raster(*[np.array([-20, -10, -1, -0.5, 0, 0.5, 1, 10]) * 1e-3] * 2),
        "line": POSITIONS[:21],
        "scattered": rng.uniform(-0.02, 0.02, (50, 3)) * [0, 1, 1],
        "repeated": np.repeat(POSITIONS[:42], 2, axis=0),
    }[kind]
    distances = np.linalg.norm(positions - NEAR, axis=1)
    data = echobench.c_scan(run := imported(lone_echo(distances), positions=positions), range=GATE)
    ranges = data.peak_range_m
    assert (ranges.ndim, int(ranges.count())) == (dims, len(positions))
    np.testing.assert_allclose(
        np.sort(ranges.values, None)[: len(distances)], np.sort(distances), atol=2e-5
    )
    if kind != "line":
        assert abs(ranges - distance_of(data)).max() < 5e-5
    if kind in ("uneven", "scattered"):
        echobench.save_figure([data, echobench.b_scan(run)], "a.png", dpi=50, show=["level"])


def test_a_map_reads_its_run_in_blocks(monkeypatch):
    frequencies = np.linspace(75e9, 110e9, 2001)
    run = imported(lone_echo(DISTANCES, frequencies), frequencies)
    echobench.c_scan(run, range=GATE)
    monkeypatch.setattr(profiles, "BLOCK_VALUES", 50_000)
    monkeypatch.setattr(reading, "BLOCK_VALUES", 50_000)
    monkeypatch.setattr("echobench.acquire.runfile.reader.BLOCK_BYTES", 100_000)
    tracemalloc.start()
    echobench.c_scan(run, range=GATE), echobench.c_scan(run)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 441 * 2001 * 8 / 3


@pytest.mark.parametrize("reference", ["clear", "one sweep", "whole scan"])
def test_transmission_gives_a_plates_loss_and_delay(reference):
    covered = POSITIONS[:, 1] > 0
    path = np.exp(-2j * np.pi * FREQUENCIES * 7.3e-9) * np.linspace(0.2, 1, len(FREQUENCIES))
    # Only a reference with the same positions can take out what changes from place to place.
    paths = path * np.exp(100j * POSITIONS[:, 2:] * (reference == "whole scan"))
    plate = 0.5 * np.exp(-2j * np.pi * FREQUENCIES * 40e-12)
    run = imported(paths * np.where(covered[:, None], plate, 1))
    rows = slice(None, None, -1) if reference == "whole scan" else slice(1)
    through = imported(paths[rows], positions=POSITIONS[rows], out="through.h5")
    given = {"clear": "y=-20mm"} if reference == "clear" else {"through": through}
    maps = echobench.transmission(run, **given)
    inside = (maps.y_m > 1e-6) * xr.ones_like(maps.z_m)
    assert abs(maps.level_db - inside * 20 * np.log10(0.5)).max() < 1e-3
    assert abs(maps.delay_s - inside * 40e-12).max() < 1e-13
    assert abs(maps.phase_deg - inside * np.angle(plate[50], deg=True)).max() < 1e-2


def test_a_measured_transmission_is_mapped_and_never_focused():
    band = {"start": "75 GHz", "stop": "110 GHz", "points": 51, "parameters": ["S11", "S21"]}
    run = echobench.run(plan(sweep=band), "sim:thz-slab", "run.h5")
    with pytest.raises(InputError, match="echobench plot transmission"):
        echobench.image(run, parameter="S21")
    with pytest.raises(InputError, match="needs one reference"):
        echobench.transmission(run)
    assert "S21" in say("plot transmission run.h5 --clear y=30mm --out maps.png --dpi 50")
    echobench.keep_settings(run, delay="1 ns")
    chosen = echobench.sweep(run, parameter="s21", point=3)
    np.testing.assert_allclose(chosen.value, run.read("sweeps_S21")[3])
    assert echobench.sweep(run, parameter="S11").attrs["delay_s"] == 1e-9


def test_a_single_sweep_exports_as_curves(tmp_path):
    imported(lone_echo([0.1]), positions=POSITIONS[:1])
    svg = echobench.export("run.h5", "sweep.svg").read_text("utf-8")
    assert all(text in svg for text in ("frequency (GHz)", "Phase (deg)", "range (mm)", "imported"))


def test_the_command_writes_the_numbers_too():
    scan("run.h5")
    say("plot b-scan run.h5 --at z=-6mm --range 90mm 110mm --out line.npz")
    expected = echobench.b_scan("run.h5", at="z=-6mm", range=GATE)
    with np.load("line.npz") as stored:
        np.testing.assert_array_equal(stored["level_db"], expected.level_db)
        np.testing.assert_array_equal(stored["range_m"], expected.range_m)
