"""Records in time, against closed forms."""

import h5py
import numpy as np
import pandas as pd
import pytest

import echobench
from tests.exchange.matlab_files import save_73
from tests.exchange.scans import C, raster, refused

WIDTH_S = 0.3e-12
LINE = raster(np.arange(41) * 0.2e-3, [0])


def single_cycle(t):
    return -t / WIDTH_S * np.exp(-((t / WIDTH_S) ** 2) / 2)


def tone_burst(t):
    return np.cos(2 * np.pi * 5e6 * t) * np.exp(-((t / 0.2e-6) ** 2) / 2)


def records(pulse, times, positions, target, speed=C, noise=0.0):
    delays = 2 * np.linalg.norm(positions - target, axis=1, keepdims=True) / speed
    return pulse(times - delays) + np.random.default_rng(0).normal(
        0, noise, (len(delays), len(times))
    )


def assert_peaks_at(run, target, tolerance_m):
    np.testing.assert_allclose(echobench.image(run).peak()[:3], target, atol=tolerance_m)


def write(layout, folder, samples, times, positions):
    ps, y = times * 1e12, positions[:, 1] * 1e3
    if layout == "arrays":
        return {"E": samples.T, "time_ps": ps, "x_mm": y}, {}
    if layout == "rate":
        return {"E": samples, "fs": 1 / (times[1] - times[0]), "y_mm": y}, {"times": f"{ps[0]}ps"}
    if layout == "attribute":
        with h5py.File(folder / "a.h5", "w") as file:
            file["rx/Ez"], file.attrs["dt"] = samples.T, times[1] - times[0]
        return folder / "a.h5", {"times": f"{ps[0]}ps", "axes": "time,y", "y": f"0mm:{y[-1]}mm"}
    frame, options = (
        pd.DataFrame(samples, pd.Index(y, name="y_mm"), pd.Index(ps, name="Time_abs/ps")),
        {},
    )
    if layout == "long":
        frame = (
            frame.stack()
            .rename("Signal/nA")
            .sample(frac=1, random_state=0)
            .sort_index(level=0, sort_remaining=False)
        )
    elif layout == "row to a point":
        options = {"times": "header", "time_unit": "ps"}
    else:
        frame, options = frame.T, {"y": "header", "unit": "mm"}
    frame.to_csv(folder / "a.csv")
    return folder / "a.csv", options


@pytest.mark.parametrize(
    "layout", ["arrays", "rate", "attribute", "long", "row to a point", "column to a point"]
)
def test_sweeps_are_the_pulse_s_spectrum_with_the_phase_of_its_delay(tmp_path, layout):
    times, positions, target = 130e-12 + np.arange(200) * 0.05e-12, LINE[:5], (0.02, 1e-3, 0)
    samples = 7 + records(single_cycle, times, positions, target)
    source, options = write(layout, tmp_path, samples, times, positions)
    run = echobench.import_run(source, tmp_path / "run.h5", **options)
    omega = 2 * np.pi * run.constant("frequencies_hz")
    spectrum = 1j * omega * WIDTH_S**2 * np.sqrt(2 * np.pi) * np.exp(-((omega * WIDTH_S) ** 2) / 2)
    delays = 2 * np.linalg.norm(positions - target, axis=1, keepdims=True) / C
    expected = 2 / 10e-12 * spectrum * np.exp(-1j * omega * delays)
    np.testing.assert_allclose(run.constant("positions_m"), positions, atol=1e-12)
    np.testing.assert_allclose(run.read("sweeps"), expected, atol=1e-5)
    # The band ends about 30 dB down.
    assert 0.02 < abs(spectrum[-1]) / abs(spectrum).max() < 0.06


@pytest.mark.parametrize(("offset_s", "stated"), [(0, {}), (530e-12, {"time_zero": "530 ps"})])
def test_a_terahertz_reflector_images_at_its_place(tmp_path, offset_s, stated):
    axis, target = np.arange(-7, 8) * 0.2e-3, (0.012, 0.6e-3, -0.4e-3)
    jitter = np.random.default_rng(1).uniform(-0.2, 0.2, 300)
    times = 75e-12 + (np.arange(300) + jitter)[::-1] * 0.05e-12
    samples = records(single_cycle, times, raster(axis, axis), target, noise=0.02)
    arrays = {"E": samples.reshape(15, 15, -1), "t": times + offset_s, "x_m": axis, "y_m": axis}
    run = echobench.import_run(arrays, tmp_path / "run.h5", axes="y,x,time", **stated)
    assert_peaks_at(run, target, 0.1e-3)


def test_ultrasound_needs_its_speed_and_loses_its_transmitted_pulse(tmp_path):
    times, target = np.arange(1200) / 50e6, (0.012, 0.005, 0)
    echo = records(tone_burst, times, LINE, target, 1480, noise=0.02)
    counts = (2048 + 100 * echo + 1500 * tone_burst(times - 0.5e-6)).astype(np.uint16)
    save_73(path := tmp_path / "a.mat", {"rf": counts.T, "fs": 50e6, "x_m": LINE[:, 1]})
    with refused("a.mat: the pulse ends at 7.* MHz, as sound would: give --speed"):
        echobench.import_run(path, tmp_path / "run.h5")
    image = echobench.image(echobench.import_run(path, tmp_path / "run.h5", speed="1.48 mm/us"))
    np.testing.assert_allclose(image.peak()[:3], target, atol=1e-4)
    assert "1480 m/s" in (said := " ".join(image.evidence))
    assert "behind air" not in said


def test_a_record_that_begins_late_over_a_stated_band(tmp_path):
    times, target = 60e-6 + np.arange(300) / 50e6, (0.046, 0.003, 0)
    arrays = {"rf": records(tone_burst, times, LINE, target, 1480), "y_m": LINE[:, 1]}
    arrays |= {"fs": 50e6, "tDelay": 60e-6}
    stated = {"speed": "1480 m/s", "times": "tDelay"}
    for changes, cause in [
        ({"times": None}, "tDelay may be the first sample's time: give --times tDelay"),
        ({"band": "4MHz:60MHz"}, "up to 25 MHz .* give --band"),
        ({"time_zero": "1 ms"}, "before time zero"),
        ({"frequencies": "1MHz:2MHz"}, "in frequency or in time"),
    ]:
        with refused(cause):
            echobench.describe_import(arrays, **stated | changes)
    run = echobench.import_run(arrays, tmp_path / "run.h5", band="4MHz:6MHz", **stated)
    np.testing.assert_allclose(run.constant("frequencies_hz")[[0, -1]], [4e6, 6e6], atol=0.1e6)
    assert_peaks_at(run, target, 2e-4)


def test_what_is_no_record_of_a_pulse_is_refused():
    times = np.arange(20.0)
    arrays = {"E": np.sin(np.outer([1, 2, 3], times)), "y_mm": [0, 1, 2]}
    for more, settings, cause in [
        ({"t": times}, {}, "from 0 to 19 with no unit: give --time-unit"),
        ({"t_ps": times**3}, {}, "the times go from .* in one step"),
        ({"t_ps": times, "f_thz": times}, {}, "give --frequencies f_thz or --times t_ps"),
        ({"t_ps": times, "E": np.full((3, 20), 5)}, {}, "every record is constant"),
        ({"E": 1j * arrays["E"]}, {"times": "0ps:19ps"}, "the samples are complex"),
        ({"f_thz": times + 1}, {"band": "1THz:2THz"}, "--band has no use here"),
    ]:
        with refused(f"the arrays.*{cause}|{cause}"):
            echobench.describe_import(arrays | more, **settings)
