"""Files as labs have them: gantries, MATLAB's containers, spreadsheets, and their labels."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import echobench
from echobench.io.numerals import decimal_marks, read_number
from tests.exchange.matlab_files import append_object, cells, save_5, save_73
from tests.exchange.scans import (
    FREQUENCIES,
    POSITIONS,
    SWEEPS,
    Y,
    Z,
    assert_is_the_scan,
    echoes,
    imported,
    raster,
    refused,
    touchstone,
)

CUBE = SWEEPS.reshape(2, 3, 5)
MATRIX = np.exp(1j * np.arange(12.0) ** 2).reshape(3, 4).round(4)
ONE_FREQUENCY = {"axes": "z,y", "frequencies": "44GHz", "step": "2mm"}
ANGLES = np.linspace(-0.5, 0.5, 21)
ARC = np.column_stack([-0.3 * np.cos(ANGLES), 0.3 * np.sin(ANGLES), 0.02 * ANGLES])


@pytest.fixture
def convert(tmp_path):
    def convert(content, name="scan.csv", **settings):
        if isinstance(content, str):
            (tmp_path / name).write_text(content, encoding="utf-8")
        source = content if isinstance(content, dict) else tmp_path / name
        return echobench.import_run(
            source, tmp_path / f"{len([*tmp_path.iterdir()])}.h5", **settings
        )

    return convert


def long_table(positions, sweeps, frequencies=FREQUENCIES):
    x, y, z = np.repeat(positions, len(frequencies), axis=0).T
    columns = {"x_m": x, "y_m": y, "z_m": z, "f_hz": np.tile(frequencies, len(positions))}
    return pd.DataFrame(columns | {"re": sweeps.real.ravel(), "im": sweeps.imag.ravel()})


def test_a_gantry_s_scan_images_its_point_where_it_is(convert):
    positions, frequencies = raster(*[np.arange(11) * 4e-3] * 2), np.linspace(20e9, 30e9, 21)
    sweeps = echoes(positions, frequencies, (0.1, 0.024, 0.012))
    gantry = positions[:, [1, 2, 0]] + [0, 0, 0.35]
    run = convert(long_table(gantry, sweeps, frequencies).to_csv(index=False))
    peak = echobench.image(run, range=("50 mm", "150 mm")).peak()
    np.testing.assert_allclose(peak[:3], (0.1, 0.024, 0.012), atol=1e-3)


@pytest.mark.parametrize("order", [[1, 2, 0], [1, 0, 2]])
@pytest.mark.parametrize("listed", [True, False])
def test_a_constant_axis_in_a_folder_is_the_range(convert, tmp_path, order, listed):
    (folder := tmp_path / "scan").mkdir()
    places = (POSITIONS + np.array([0.05, 0, 0]))[:, order] * 1e3
    names = [f"x{x:g}mm_y{y:g}mm_z{z:g}mm.s1p" for x, y, z in places]
    for name, sweep in zip(names, SWEEPS, strict=True):
        (folder / name).write_text(touchstone(sweep))
    if listed:
        pd.DataFrame(places, names, ["x_mm", "y_mm", "z_mm"]).to_csv(folder / "positions.csv")
    assert_is_the_scan(convert(None, "scan"))


def test_a_ring_keeps_its_axes_and_scattered_points_are_asked_about(convert):
    def positions(places, **settings):
        arrays = {"sweeps": echoes(places, FREQUENCIES), "f": FREQUENCIES, "positions_m": places}
        return convert(arrays, **settings).constant("positions_m")

    turns = np.exp(2j * np.pi * np.arange(9) / 9)
    ring = 0.07 * np.column_stack([turns.real, turns.imag, np.zeros(9)])
    np.testing.assert_array_equal(positions(ring), ring)
    scattered = np.random.default_rng(0).random((60, 3)) * [1, 1, 0]
    with refused("give --plane xy if the antenna looks along z, or --plane yz"):
        positions(scattered)
    np.testing.assert_array_equal(positions(scattered, plane="xy"), scattered[:, [2, 0, 1]])
    np.testing.assert_array_equal(positions(scattered, plane="yz"), scattered)


@pytest.mark.parametrize("stated", [{}, {"y": "y", "z": "z"}, {"y": "y"}])
def test_three_vectors_keep_their_x(convert, tmp_path, stated):
    frequencies = np.linspace(20e9, 30e9, 11)
    sweeps = echoes(ARC, frequencies, (0.01, 0.02, 0))
    save_5(
        tmp_path / "arc.mat",
        {"echoes": sweeps.T, "freq": frequencies} | dict(zip("xyz", ARC.T, strict=True)),
    )
    run = convert(None, "arc.mat", unit="m", **stated)
    np.testing.assert_array_equal(run.constant("positions_m"), ARC)
    np.testing.assert_allclose(run.read("sweeps"), sweeps, atol=1e-6)


@pytest.mark.parametrize("save", [save_5, save_73])
def test_matlab_s_meshes_cells_and_capitals(convert, tmp_path, save):
    def read(variables, **settings):
        save(tmp_path / "a.mat", variables | {"f": FREQUENCIES})
        return convert(None, "a.mat", **settings)

    x, y = np.meshgrid(Y * 1e3, Z * 1e3)
    assert_is_the_scan(read({"S21": CUBE, "X": x, "Y": y, "x": x[0], "y": y[:, 0]}, unit="mm"))
    assert_is_the_scan(read({"S21": cells(CUBE, 2)}, y="-1.5mm:1.5mm", z="2mm:4mm", axes="z,y,f"))
    everything = dict(zip("YXF", np.meshgrid(Z, Y, FREQUENCIES, indexing="ij"), strict=True))
    assert_is_the_scan(read({"S21": CUBE} | everything, unit="m"))
    column = {"positions_mm": np.column_stack([x.ravel("F"), y.ravel("F")])}
    assert_is_the_scan(read({"S21": CUBE} | column, axes="z,y,f"))
    line = read({"F": CUBE[0].T, "y_mm": Y * 1e3})
    np.testing.assert_allclose(line.read("sweeps"), CUBE[0], atol=1e-6)
    ragged = cells(CUBE, 2)
    ragged[1, 2] = CUBE[1, 2, :4]
    with refused(r"a.mat: S21 is a cell or struct array whose element \{2,3\} is \(.*4, complex"):
        read({"S21": ragged})


def test_matlab_s_objects_are_passed_over_or_named(convert, tmp_path):
    save_5(path := tmp_path / "a.mat", {"s": CUBE, "f": FREQUENCIES, "y_m": Y, "z_m": Z})
    append_object(path, "operator", "string")
    append_object(path, "begun", "datetime")
    assert_is_the_scan(convert(None, "a.mat"))
    save_5(path, {"f": FREQUENCIES})
    append_object(path, "results", "table")
    with refused("a.mat: results is a MATLAB table .* save its numbers as plain arrays"):
        convert(None, "a.mat")


def test_magnitude_and_phase_are_not_taken_for_real_and_imaginary(convert):
    arrays = {"mag_db": 20 * np.log10(abs(CUBE)), "f": FREQUENCIES, "y_m": Y, "z_m": Z}
    assert_is_the_scan(convert(arrays | {"phase_deg": np.angle(CUBE, deg=True)}))
    with refused("call phase phase_deg or phase_rad"):
        convert(arrays | {"phase": np.angle(CUBE)}, data="mag_db,phase")


def test_a_row_at_0_hz_is_left_out(convert):
    with_dc = np.column_stack([np.ones(6), SWEEPS])
    assert_is_the_scan(convert(long_table(POSITIONS, with_dc, np.r_[0, FREQUENCIES]).to_csv()))


def test_zeros_are_refused_on_import_and_have_no_peak(convert, tmp_path):
    with refused("the arrays: .* all zero"):
        imported(tmp_path / "zeros.h5", 0 * SWEEPS)
    with refused("scan.csv: .* all zero"):
        convert(long_table(POSITIONS, 0 * SWEEPS).to_csv())
    assert not list(tmp_path.glob("*.h5"))
    run = imported(tmp_path / "run.h5")
    zeros = echobench.correct(run, tmp_path / "zeros.h5", empty=run.path)
    assert not zeros.read("sweeps").any()
    with refused("all zero, and so has no peak"):
        echobench.image(zeros, range=("50 mm", "150 mm"))


@pytest.mark.parametrize(
    ("cell", "marks", "value"),
    [
        ("1.234.567", ",", 1234567),
        ("1,234,567.5", ".", 1234567.5),
        ("12,34,567", ".", 1234567),
        ("1'234.5", ".", 1234.5),
        ("1\u2019234", "", 1234),
        ("\u22121\u00a0234,5", ",", -1234.5),
        ("0.500", ".", 0.5),
        ("1234,567", ",", 1234.567),
        ("1.5D+02", ".", 150),
        ("0,1 - 0,2i", ",", 0.1 - 0.2j),
        ("(1e-03+2e+00j)", "", 0.001 + 2j),
    ],
)
def test_a_number_that_can_be_read_in_one_way(cell, marks, value):
    assert decimal_marks([cell]) == set(marks)
    assert read_number(cell, ".") == read_number(cell, ",") == value


@pytest.mark.parametrize("unit", ["", " um"])
def test_thousands_in_a_table_with_decimal_commas(convert, unit):
    rows = (f"{y}{unit};0;{f};0,12;-0,25\n" for y in ("500", "1.500") for f in ("75.000", "75.500"))
    run = convert("y_um;z_um;frequency_mhz;re;im\n" + "".join(rows))
    np.testing.assert_array_equal(run.constant("positions_m")[:, 1], [0.5e-3, 1.5e-3])
    np.testing.assert_array_equal(run.constant("frequencies_hz"), [75e9, 75.5e9])


def test_a_mark_that_nothing_settles_is_asked_about(convert):
    table = "y_um;f_ghz;re;im\n500;75;1;2\n1.500;75;3;4\n"
    with refused("scan.csv, line 3, y_um: '1.500' may have thousands or decimals: give --decimal"):
        convert(table)
    for stated, y in (
        ({"decimal": ","}, 1500),
        ({"thousands": "point"}, 1500),
        ({"decimal": "."}, 1.5),
    ):
        assert convert(table, **stated).constant("positions_m")[1, 1] == pytest.approx(y * 1e-6)


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


CELLS = [[f"{v.real}{v.imag:+}i" for v in row] for row in MATRIX]
NUMBERED = [[f'"{n + 1}"', *row] for n, row in enumerate(CELLS)]
LABELLED = {
    "pandas": pd.DataFrame(MATRIX).to_csv(),
    "pandas, no index": pd.DataFrame(MATRIX).to_csv(index=False),
    "pandas, no header": pd.DataFrame(MATRIX).to_csv(header=False),
    "pandas, saved twice": pd.DataFrame(MATRIX).rename_axis("Unnamed: 0").reset_index().to_csv(),
    "R's write.csv": lines([['""', '"V1"', '"V2"', '"V3"', '"V4"'], *NUMBERED]),
    "R's write.table": lines([['"V1"', '"V2"', '"V3"', '"V4"'], *NUMBERED], " "),
    "MATLAB's writetable": lines([["Row", "s1", "s2", "s3", "s4"], *NUMBERED]),
    "a spreadsheet": lines([["", *"ABCD"], *NUMBERED], ";").replace(".", ","),
    "a corner": lines([["z\\y", 0, 2, 4, 6], *NUMBERED], "\t"),
    "NumPy's savetxt": lines([[f" {v}" for v in row] for row in MATRIX], " "),
}


@pytest.mark.parametrize("writer", LABELLED)
def test_labels_are_not_echoes(convert, writer):
    run = convert(LABELLED[writer], **ONE_FREQUENCY)
    np.testing.assert_allclose(run.read("sweeps").reshape(3, 4), MATRIX, atol=1e-6)


def test_coordinates_round_a_matrix_are_asked_about_and_can_be_used(convert):
    text = lines([[0, -3, -1, 1, 3], *([z, *row] for z, row in zip([9, 7, 5], CELLS, strict=True))])
    stated = {"frequencies": "44GHz", "y": "header", "z": "index", "unit": "mm"}
    with refused("scan.csv, line 1: 0, -3, -1, 1, ... may label the columns: give --header"):
        convert(text, **stated)
    with refused("column 1: 9, 7, 5 may label the rows: give --index"):
        convert(text, **stated, header=True)
    run = convert(text, **stated, header=True, index=True)
    np.testing.assert_allclose(run.constant("positions_m") * 1e3, raster([-3, -1, 1, 3], [9, 7, 5]))
    np.testing.assert_allclose(run.read("sweeps").reshape(3, 4), MATRIX, atol=1e-6)


def test_a_long_table_with_no_header_is_no_matrix(convert):
    text = long_table(POSITIONS, SWEEPS).to_csv(header=False, index=False)
    with refused("column 2: .* look like positions or frequencies: give --columns"):
        convert(text, frequencies="44GHz", axes="z,y", step="1mm")
    assert_is_the_scan(convert(text, columns="x_m,y_m,z_m,f_hz,re,im"))


@pytest.mark.parametrize(
    "header",
    ["% x (m)  y (m)  z (m)  f (Hz)  re  im", "x [m] y [m] z [m] f [Hz] ExRe [V] ExIm [V]"],
)
def test_a_field_solver_s_header(convert, header):
    rows = long_table(POSITIONS, SWEEPS).to_csv(sep=" ", header=False, index=False)
    assert_is_the_scan(convert(f"{header}\n{rows}"))


def test_a_row_to_a_point_with_the_parts_side_by_side(convert):
    header = ["y_m", "z_m", *(f"{part}_{n}" for n in range(5) for part in ("re", "im"))]
    text = lines([header, *np.column_stack([POSITIONS[:, 1:], SWEEPS.view(float)])])
    assert_is_the_scan(convert(text, frequencies="75GHz:110GHz"))


def test_the_order_of_points_on_a_grid_is_asked_for_in_the_file_s_own_names(convert):
    arrays = {"s": SWEEPS, "f": FREQUENCIES, "x_m": Y, "y_m": Z}
    with refused("--shape y=2,x=3 or --shape x=3,y=2"):
        convert(arrays)
    assert_is_the_scan(convert(arrays, shape="y=2,x=3", order="raster"))


def test_numbered_columns_beside_a_long_table_are_no_matrix(convert):
    assert_is_the_scan(convert(long_table(POSITIONS, SWEEPS).assign(T1=1, T2=2, T3=3).to_csv()))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("NaN,0.3,-0.7,0.1\n0.5,0.1,0.9,0.2\n0.2,0.4,0.8,0.6\n", "line 1 begins with 'NaN'"),
        ("y_mm,z_mm,re,im\n0,0,1,5,2\n0,1,1,5,2\n", "line 1: the header has 4 cells"),
        ("y_mm,re,im\n0,1,2\n1,1,2\n2,1,2,3\n3,1,2\n", "line 4: 4 cells, where other rows have 3"),
        ('y_mm,re,im\n0,1,2\n1,"1,2\n2,1,2\n3,1,2\n', "line 3: a quotation mark is never closed"),
        ("y_mm,re,im\n0,1,2\n\n# note\n1,1\x005,2\n", "line 5, re: .* is not a number: correct"),
        ("y_mm,re,im\n0,1,2\n1,1,2\n0,3,4\n", "two rows for y = 0 mm .* line 2 and line 4: remove"),
    ],
)
def test_a_flawed_table_is_refused_at_its_line(convert, text, cause):
    with refused(f"scan.csv.*{cause}"):
        convert(text, frequencies="44GHz")


@pytest.mark.parametrize("labels", [{"index": False}, {"header": False}])
def test_unnamed_positions_with_a_counter_are_asked_about(convert, tmp_path, labels):
    np.save(tmp_path / "a.npy", SWEEPS)
    pd.DataFrame(POSITIONS[:, 1:]).to_csv(tmp_path / "p.csv", **labels)
    with refused("p.csv, (line|column) 1 may number the .* header"):
        convert(None, "a.npy", positions="p.csv", unit="m", frequencies="75GHz:110GHz")


def test_memory_does_not_grow_with_a_table(convert, tmp_path, monkeypatch):
    monkeypatch.setattr("echobench.io.scans.sheet.PIECE_BYTES", 30_000)
    monkeypatch.setattr("echobench.io.scans.rows.BLOCK_VALUES", 2000)
    peaks = []
    for count in 1, 10, 100:
        rows = (f"{y},{75 + f},0.5,0.25\n" for f in range(500) for y in range(count))
        (tmp_path / "scan.csv").write_text("y_mm,f_ghz,re,im\n" + "".join(rows))
        tracemalloc.start()
        assert len(convert(None)) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 4 * 90 * 500  # Holding the values alone would take twice that.
