"""What other programs write, down to the habits that once made it be misread or refused."""

import h5py
import numpy as np
import pandas as pd
import pytest

import echobench
from echobench.io.iq import read_recording
from tests.exchange.analysers import citi
from tests.exchange.scans import (
    FREQUENCIES,
    POSITIONS,
    SWEEPS,
    assert_is_the_scan,
    refused,
    touchstone,
)
from tests.exchange.test_analyser_files import convert, folder_of


def rows(form, *columns):
    return "".join(map(form.format, *columns))


def parts(sweep, form):
    return rows(form, FREQUENCIES, sweep.real, sweep.imag)


def polar(sweep, form, gain_db=0):
    return rows(form, FREQUENCIES, 20 * np.log10(abs(sweep)) + gain_db, np.angle(sweep, deg=True))


TRACES = {
    "cst.txt": lambda s: (
        '#Parameters = {a=1}\n#"Frequency / Hz"\t"S1,1 [Re]"\t"S1,1 [Im]"\n#------\n'
        + parts(s, "{}\t{}\t{}\n")
    ),
    "zvl.dat": lambda s: "freq;reTrc1_S21;imTrc1_S21;\n" + parts(s, "{};{};{};\n"),
    "lined-up.csv": lambda s: "! Stimulus(Hz),\tReal,\tImag\n" + parts(s, "{},\t{},\t{}\n"),
    "settings.csv": lambda s: "Model,A,B\nSpan,5,7\nfreq,re,im\n" + parts(s, "{},{},{}\n"),
    "pandas.csv": lambda s: pd.DataFrame({"freq": FREQUENCIES, "S21": s}).to_csv(),
    "citi.txt": lambda s: citi(FREQUENCIES, {"S21": s}, "RI"),
    "solver.s1p": lambda s: "# Hz S RI TERM 50 0\n0 -nan(ind) -nan(ind)\n" + parts(s, "{} {} {}\n"),
}


@pytest.mark.parametrize("name", TRACES)
def test_a_folder_of_traces_is_read(tmp_path, name):
    suffix = name[name.index(".") :]
    assert_is_the_scan(convert(folder_of(tmp_path, map(TRACES[name], SWEEPS), suffix)))


@pytest.mark.parametrize("size", ["mag_dBm", "Amplitude (dBuV)", "magdB", "LogMag"])
@pytest.mark.parametrize("position", ["", "0,0,"])
def test_decibels_above_zero_are_no_linear_magnitude(tmp_path, size, position):
    header = f"{position and 'y_mm,z_mm,'}f_hz,{size},phase_deg\n"
    (path := tmp_path / "a.csv").write_text(header + polar(SWEEPS[0], position + "{},{},{}\n", 40))
    np.testing.assert_allclose(convert(path).read("sweeps")[0], 100 * SWEEPS[0], rtol=1e-5)


@pytest.mark.parametrize("filler", ["0 0", "-120 0"])
def test_a_filler_in_decibels_is_no_measurement(tmp_path, filler):
    texts = ["# Hz S DB R 50\n" + polar(s, "{} {} {}" + f" {filler}" * 3 + "\n") for s in SWEEPS]
    folder = folder_of(tmp_path, texts, ".s2p")
    with refused("S12 .*not measured"):
        convert(folder, parameter="S12")
    assert_is_the_scan(convert(folder))


def test_what_pandas_adds_to_each_appended_row_is_no_echo(tmp_path):
    headed, indexed = tmp_path / "headed.csv", tmp_path / "indexed.csv"
    for sweep in SWEEPS:
        pd.DataFrame([sweep]).to_csv(headed, mode="a", index=False)
        pd.DataFrame([sweep]).to_csv(indexed, mode="a", header=False)
    options = {"axes": "y,frequency", "frequencies": "75GHz:110GHz", "step": "1mm"}
    with refused("column 1: 0, 0, .*--index"):
        convert(indexed, **options)
    np.testing.assert_allclose(convert(headed, **options).read("sweeps"), SWEEPS, atol=1e-6)


def test_a_table_that_numbers_its_ports_may_list_them_in_any_order(tmp_path):
    (path := tmp_path / "a.s2p").write_text(touchstone(SWEEPS[:4].T))
    (tmp_path / "antennas.csv").write_text("Antenna,y_mm\nA2,7\nA1,3\n")
    run = convert(path, positions="antennas.csv")
    np.testing.assert_allclose(run.read("sweeps")[0], SWEEPS[1], atol=1e-6)  # From port 1.
    assert run.constant("positions_m")[:, 1].tolist() == [0.003, 0.007]


def test_a_table_that_numbers_its_files_may_list_them_in_any_order(tmp_path):
    (folder := tmp_path / "scan").mkdir()
    for number, sweep in enumerate(SWEEPS, 1):
        (folder / f"{number}.s1p").write_text(touchstone(sweep))
    table = pd.DataFrame({"point": range(1, 7), "y_m": POSITIONS[:, 1], "z_m": POSITIONS[:, 2]})
    table.sort_values("y_m").to_csv(folder / "positions.csv", index=False)
    assert_is_the_scan(convert(folder))


def test_units_are_found_in_any_letter_case(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.update({"s": SWEEPS, "f": FREQUENCIES, "positions": POSITIONS * 1e3})
        file["positions"].attrs["Units"] = "mm"
    assert_is_the_scan(convert(path))


def test_a_complex_pulse_is_not_offered_frequencies_without_a_word():
    with refused("complex and runs over time: if it is a pulse, save the real signal"):
        echobench.describe_import({"iq": SWEEPS, "t_us": np.arange(5), "y_mm": np.arange(6)})


def test_a_loggers_times_are_no_channel_of_the_radar(tmp_path):
    counts = np.rint(512 + 100 * np.sin(np.arange(500)))
    np.save(tmp_path / "log.npy", np.column_stack([125 * np.arange(500), counts]))
    np.testing.assert_array_equal(read_recording(tmp_path / "log.npy")[0], counts)


def test_a_refused_training_set_is_named(tmp_path):
    np.savez(tmp_path / "short.npz", signals=np.ones((4, 20), complex), labels=list("aabb"))
    with refused(r"short\.npz: signal 0 has 20 samples"):
        echobench.train(tmp_path / "short.npz", "doppler")


def test_points_that_arrive_in_scattered_blocks_are_all_intact(tmp_path, monkeypatch):
    monkeypatch.setattr("echobench.io.scans.cube.BLOCK_BYTES", 1)
    np.save(path := tmp_path / "cube.npy", np.asfortranarray(SWEEPS.reshape(2, 3, -1)))
    grid = {"y": "-1.5mm:1.5mm", "z": "2mm:4mm", "frequencies": "75GHz:110GHz"}
    assert_is_the_scan(convert(path, axes="z,y,frequency", **grid))
