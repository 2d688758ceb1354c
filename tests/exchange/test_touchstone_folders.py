import numpy as np
import pytest
from skrf.io.touchstone import Touchstone

import echobench
from echobench.io.scans import folder as folders
from echobench.io.touchstone import read_touchstone
from tests.exchange.scans import (
    FREQUENCIES,
    POSITIONS,
    SWEEPS,
    assert_is_the_scan,
    refused,
    touchstone,
)

MM = POSITIONS[:, 1:] * 1e3
NAMES = [f"p{n:03}.s1p" for n in range(7, 13)]
TABLE = "file,y_mm,z_mm\n" + "".join(
    f"{n},{y:g},{z:g}\n" for n, (y, z) in zip(NAMES, MM, strict=True)
)
CLEAN = touchstone(SWEEPS[0])


@pytest.fixture
def scan(tmp_path):
    def make(names=NAMES, table=TABLE, encoding="utf-8", texts=None):
        (folder := tmp_path / "scan").mkdir()
        for name, text in zip(names, texts or map(touchstone, SWEEPS), strict=True):
            (folder / name).write_text(text, encoding="utf-8")
        if table:
            (folder / "Positions.CSV").write_bytes(table.encode(encoding))
        return folder

    return make


def convert(folder, **settings):
    return echobench.import_run(folder, folder.parent / "run.h5", **settings)


def rows(pattern, scale=1):
    return "".join(
        pattern.format(n=n, y=y * scale, z=z * scale) + "\n"
        for n, (y, z) in zip(NAMES, MM, strict=True)
    )


@pytest.mark.parametrize(
    ("table", "encoding"),
    [
        (TABLE, "utf-8-sig"),
        (TABLE.replace("\n", "\r\n").replace(",", "\t"), "utf-16"),
        (TABLE.replace(",", ";").replace(".5", ",5"), "utf-8"),
        ("Scan 3, 2024-05-01\n,,\n\n" + TABLE + ",,\n\n", "utf-8"),
        ("sep=;\nScan of 3 May;;\n" + TABLE.replace(",", ";"), "utf-8"),
        (TABLE.upper(), "utf-8"),
        (TABLE.replace(",", "   "), "utf-8"),
        ("# " + TABLE, "utf-8"),
        ("Date,2024-05-01,12:00\nPoints,3,2\n" + TABLE, "utf-8"),
        (TABLE.replace("y_mm,z_mm", "y,z\n,mm,mm"), "utf-8"),
        (TABLE.replace("p00", "p").replace("p0", "p").replace(".s1p", ""), "utf-8"),
        (TABLE.replace("p0", "C:\\data\\p0"), "utf-8"),
        ("File name,Y (µm),Z [μm]\n" + rows("{n},{y:g},{z:g}", 1000), "utf-8"),
        ("File name;Y (µm);Z/µm\n" + rows("{n};{y:g};{z:g}", 1000), "cp1252"),
        ("z,note,y,file\n" + rows("{z:g}mm,ok,{y:g} MM,{n}"), "utf-8"),
        ("y_mm,z_mm\n" + rows("{y:g},{z:g}"), "utf-8"),
        ("file;y_um;z_nm\n" + rows("{n};{y:,.1f};{z:,.0f},000", 1000), "utf-8"),
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_result(scan, table, encoding):
    assert_is_the_scan(convert(scan(table=table, encoding=encoding)))


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (TABLE.replace("_mm", ""), "no unit: give --unit"),
        (TABLE.replace("z_mm", "height"), "call the positions y_mm and z_mm"),
        ("file;y_um;z_um\n" + rows("{n};{y:,.0f};{z:,.0f}", 1000), "line 2.*thousands or decimals"),
        (TABLE.replace("p008.s1p,0", "p008.s1p,"), "line 3, y_mm: '' is not a number"),
        (TABLE.replace("p007.s1p,-1.5,2", "p007.s1p"), "p007.s1p"),
        (TABLE.replace(".5", ",5"), "line"),
        (TABLE.replace("-1.5", "(1.5)"), "line 2, y_mm: .* may be negative"),
        ("y_mm,z_mm\n" + rows("{y:g},{z:g}").replace("\n0,", "\n#REF!,"), "line 3.*#REF!"),
        (TABLE + "p013.s1p,9,9\n", "p013.s1p: listed in .* but missing"),
        (TABLE + "p008.s1p,9,9\n", "p008.s1p twice, on lines 3 and 8"),
        (TABLE.replace("p008.s1p,0,2\n", ""), "p008.s1p: in .* but not listed"),
        (
            TABLE.replace("p008.s1p,0", "p008.s1p,1.5"),
            "p008.s1p and p009.s1p are both at y = 1.5 mm",
        ),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(scan, table, cause):
    folder = scan(table=table)
    with refused(cause):
        convert(folder)
    assert [path.name for path in folder.parent.iterdir()] == ["scan"]


@pytest.mark.parametrize(
    ("names", "settings"),
    [
        ([f"scan_y{y:g}mm_z{z:g}mm.s1p" for y, z in MM], {}),
        ([f"Z={z * 1e3:g}µm Y={y * 1e3:g}µm.S1P" for y, z in MM], {}),
        (
            [f"y{y:g}z{z:g}".replace("-", "m").replace(".", "p") + ".s1p" for y, z in MM],
            {"unit": "mm"},
        ),
        ([f"x{y:g}_y{z:g}.s1p" for y, z in MM], {"unit": "mm"}),
        (
            [f"s11_{z / 2:g}_{y / 1.5:g}.s1p" for y, z in MM],
            {"names": "s11_{z}_{y}", "step": "1.5mm:2mm"},
        ),
        (
            [f"{n}.s1p" for n in (7, 8, 9, 12, 11, 10)],
            {"shape": "z=2,y=3", "order": "snake", "y": "-1.5mm:1.5mm", "z": "2mm:4mm"},
        ),
    ],
)
def test_positions_come_from_names_or_numbers(scan, names, settings):
    assert_is_the_scan(convert(scan(names, None), **settings))


def test_an_option_that_would_change_nothing_is_refused(scan):
    folder = scan()
    with refused("--frequencies has no use here"):
        convert(folder, frequencies="1GHz:2GHz")
    with refused("--step has no use here: Positions.CSV gives the positions"):
        convert(folder, step="5mm")


def test_a_typographic_minus_is_a_minus(scan):
    assert_is_the_scan(convert(scan(table=TABLE.replace("-", "−"))))


def test_gaps_and_doubles_among_names_are_named(scan):
    folder = scan([f"y{y:g}mm_z{z:g}mm.s1p" for y, z in MM], None)
    (folder / "y0mm_z2mm - Copy.s1p").write_text(CLEAN, encoding="utf-8")
    with refused(r"Copy.s1p and y0mm_z2mm.s1p are both at"):
        convert(folder)
    (folder / "y0mm_z2mm - Copy.s1p").unlink()
    (folder / "y0mm_z2mm.s1p").unlink()
    with refused("no file for y = 0 mm, z = 2 mm"):
        convert(folder)
    assert len(convert(folder, irregular=True)) == 5


def test_numbered_files_need_their_layout_and_every_number(scan):
    folder, grid = scan(table=None), {"shape": "z=2,y=3", "step": "1mm"}
    with refused("6 files .*--positions.*--names.*--shape"):
        convert(folder)
    with refused("--order snake or raster"):
        convert(folder, **grid)
    (folder / "p009.s1p").rename(folder / "p8.s1p")
    with refused("have the same number"):
        convert(folder, **grid, order="raster")
    (folder / "p8.s1p").unlink()
    with refused("number 9 is missing, between p008.s1p and p010.s1p"):
        convert(folder, **grid, order="raster")


@pytest.mark.parametrize("odd", [0, 2])
def test_a_differently_swept_file_is_named_even_if_it_is_the_first(scan, odd):
    folder = scan()
    (folder / NAMES[odd]).write_text(touchstone(SWEEPS[0], FREQUENCIES + 1e6), encoding="utf-8")
    with refused(f"{NAMES[odd]} is swept differently.*75.001 GHz"):
        convert(folder)
    assert not (folder.parent / "run.h5").exists()


def test_formats_and_units_may_be_mixed(scan):
    ways = ("RI", "Hz"), ("MA", "kHz"), ("DB", "MHz"), ("MA", "GHz"), ("DB", "THz"), ("RI", "GHz")
    texts = [touchstone(s, FREQUENCIES, *way) for s, way in zip(SWEEPS, ways, strict=True)]
    assert_is_the_scan(convert(scan(texts=texts)))


def test_a_two_port_file_is_asked_about_unless_one_parameter_was_measured(scan):
    names, table = [name.replace("s1p", "s2p") for name in NAMES], TABLE.replace("s1p", "s2p")
    # A two-port file lists S11, S21, S12, S22.
    folder = scan(names, table, texts=[touchstone(np.outer(s, [3, 1, 2, 4])) for s in SWEEPS])
    with refused("S11, S12, S21, S22: choose one with --parameter"):
        convert(folder)
    with refused("has no S31: give --parameter one of S11, S12, S21, S22"):
        convert(folder, parameter="S31")
    assert_is_the_scan(convert(folder, parameter="s21"))
    (folder / names[0]).write_text(
        touchstone(np.outer(SWEEPS[0], [0, 0, 1, 0]), form="DB"), "utf-8"
    )
    assert read_touchstone(folder / names[0]).choose(None) == "S12"


@pytest.mark.parametrize(("columns", "form"), [([1], "RI"), ([3, 1, 2, 4], "DB"), (range(9), "MA")])
def test_plain_rows_and_commented_rows_read_as_in_scikit_rf_alone(tmp_path, columns, form):
    from skrf.io.touchstone import Touchstone

    text = touchstone(np.outer(SWEEPS[0], columns), form=form)
    for ending in "", "! the end\n":
        (path := tmp_path / f"a.s{len(columns) ** 0.5:g}p").write_text(text + ending, "utf-8")
        ours, theirs = read_touchstone(path), Touchstone(path)
        np.testing.assert_array_equal(ours.s, theirs.s)
        np.testing.assert_array_equal(ours.frequencies_hz, theirs.f)


def test_workers_give_the_same_run(scan, monkeypatch):
    monkeypatch.setattr(folders, "WORTH_SPREADING_BYTES", 0)
    monkeypatch.setattr(folders, "BATCH_BYTES", 600)
    assert_is_the_scan(convert(scan()))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace("\n", "\r\n"), "cp1252"),
        (CLEAN.replace("\n", "\r"), "utf-16"),
        (CLEAN.replace(".", ","), "utf-8"),
        (CLEAN.replace(".", ",").replace(" ", ";"), "utf-8"),
        (CLEAN.replace(" ", ","), "utf-8"),
        ("Scan 3\n# of points: 5\n\n" + CLEAN.replace("#", "  #") + "\n\n", "utf-8"),
        (CLEAN.replace("GHz S RI R 50", "r 50 ri"), "utf-8"),
        (CLEAN.replace("R 50", "R 50\nfreq re im"), "utf-8"),
        (
            CLEAN.replace("# GHz", "[Version] 2.0\n# GHz").replace(
                "50\n", "50\n[Number of Ports] 1\n", 1
            ),
            "utf-8",
        ),
    ],
)
def test_a_touchstone_file_as_people_save_it(tmp_path, text, encoding):
    (path := tmp_path / "A.S1P").write_bytes(text.encode(encoding))
    network = read_touchstone(path)
    np.testing.assert_allclose(network.sweep(), SWEEPS[0], atol=1e-9)
    np.testing.assert_allclose(network.frequencies_hz, FREQUENCIES)


@pytest.mark.parametrize("ports", [1, 2, 3])
@pytest.mark.parametrize("options", ["Hz S RI", "kHz S MA", "MHz S DB", "GHz Z RI", "GHz S MA"])
def test_plain_rows_are_read_as_scikit_rf_reads_them(tmp_path, ports, options):
    values = np.random.default_rng(0).uniform(-90, 90, (4, 2 * ports**2))
    path = tmp_path / f"a.s{ports}p"
    rows = np.column_stack([np.arange(1, 5), values])
    np.savetxt(path, rows, header=f"{options} R 50")
    ours, theirs = read_touchstone(path), Touchstone(path)
    np.testing.assert_array_equal(ours.frequencies_hz, theirs.f)
    np.testing.assert_allclose(ours.s, theirs.s, rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.s1p", CLEAN[:-15], "line 7"),
        ("a.s1p", CLEAN.replace("92.5", "9x.5"), "line 5.*not a row of numbers"),
        ("a.s1p", CLEAN + CLEAN, "holds 2 sweeps.*a file of its own"),
        ("a.s1p", CLEAN + "120 nan 0\n", "NaN"),
        ("a.s1p", "", "no data"),
        ("a.s2p", CLEAN, "a.s2p"),
        ("a.s999999999p", CLEAN, "claims 999,999,999 ports"),
        ("a.ts", "[Version] 2.0\n[Number of Ports] 1000000000\n" + CLEAN, "claims 1,000,000,000"),
        ("a.s1p", "[Version] 2.0\n[Number of Frequencies] 999999999999\n" + CLEAN, "and has 5"),
    ],
)
def test_a_broken_touchstone_file_is_refused(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text, encoding="utf-8")
    with refused(cause):
        read_touchstone(tmp_path / name)
