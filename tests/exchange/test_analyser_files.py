"""The files of analysers and field solvers: a folder of them, one alone, or a fixed array's."""

import numpy as np
import pytest
import skrf
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import echobench
from echobench.acquire.parameters import parameters_of
from echobench.io.touchstone import read_touchstone
from echobench.model import overlay
from echobench.rigs.thz.plan import ThzPlan
from echobench.workflows.benches import parse_bench
from tests.exchange import analysers
from tests.exchange.analysers import WRITERS, citi, pna, rohde_schwarz, two_port
from tests.exchange.scans import (
    FREQUENCIES,
    POSITIONS,
    SWEEPS,
    C,
    assert_is_the_scan,
    echoes,
    refused,
    touchstone,
)

S21 = {"S21": SWEEPS[0]}
PNA, CITI = pna(FREQUENCIES, S21, "RI"), citi(FREQUENCIES, S21, "RI")
HFSS_REPORT = '"Freq [GHz]","dB(S(2,1)) []","cang_deg(S(2,1)) [deg]"\n'
ENA = '"# Channel 1"\n"# Trace 1"\nFrequency, Formatted Data, Formatted Data\n'


def folder_of(tmp_path, texts, suffix, positions=POSITIONS, encoding="utf-8"):
    (folder := tmp_path / "scan").mkdir()
    for (_, y, z), text in zip(positions * 1e3, texts, strict=True):
        (folder / f"y{y:g}mm_z{z:g}mm{suffix}").write_bytes(text.encode(encoding, "replace"))
    return folder


def convert(source, **options):
    return echobench.import_run(source, source.with_name("run.h5"), **options)


def told(run):
    return "\n".join(event["message"] for event in run.events())


@pytest.mark.parametrize("write", WRITERS)
@settings(max_examples=6, phases=[Phase.generate], deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 2**32),
    form=st.sampled_from(["RI", "MA", "DB"]),
    names=st.lists(st.sampled_from(["S11", "S21", "S12", "S22"]), min_size=1, unique=True),
    sweep=st.sampled_from(["even", "a shared end", "any order", "falling"]),
    encoding=st.sampled_from(["utf-8-sig", "utf-16", "cp1252", "shift-jis", "gbk"]),
    newline=st.sampled_from(["\n", "\r\n"]),
)
def test_a_random_scan_comes_back(
    tmp_path_factory, write, seed, form, names, sweep, encoding, newline
):
    rng = np.random.default_rng(seed)
    f = np.linspace(*np.sort(rng.integers(10**3, 10**6, 2)) * 1e6, rng.integers(3, 9))
    f = {"a shared end": np.insert(f, 1, f[1]), "any order": rng.permutation(f)}.get(sweep, f)
    f = f[::-1] if sweep == "falling" else f
    positions = np.array([(0, y, 3) for y in (rng.integers(20), -rng.integers(1, 20))]) / 1e3
    sweeps = rng.normal(size=(2, len(names), len(f), 2)) @ [1, 1j] * 10.0 ** rng.integers(-6, 2)
    texts = [write(f, dict(zip(names, each, strict=True)), form) for each in sweeps]
    if write is analysers.pna_displayed:
        encoding = encoding if encoding.startswith("utf") else "cp1252"
    texts = [text.replace("\n", newline) for text in texts]
    folder = folder_of(tmp_path_factory.mktemp("a"), texts, WRITERS[write], positions, encoding)
    run = convert(folder, parameter=names if len(names) > 1 else None)
    order = np.argsort(run.constant("positions_m")[:, 1])[np.argsort(np.argsort(positions[:, 1]))]
    np.testing.assert_allclose(run.constant("positions_m")[order], positions, atol=1e-12)
    np.testing.assert_allclose(run.constant("frequencies_hz"), f, rtol=1e-11)
    held = parameters_of(run)
    assert [each.parameter for each in held.values()] == names
    for array, written in zip(held, sweeps.swapaxes(0, 1), strict=True):
        np.testing.assert_allclose(run.read(array)[order], written, rtol=1e-6)


def test_a_row_at_0_hz_is_dropped_with_a_note(tmp_path):
    texts = [touchstone(np.append(1, s), np.append(0, FREQUENCIES)) for s in SWEEPS]
    assert_is_the_scan(run := convert(folder_of(tmp_path, texts, ".s1p")))
    assert "the row at 0 Hz is left out" in told(run)


def test_a_comment_in_shift_jis_is_a_comment(tmp_path):
    texts = ["! 測定、表示。\n" + touchstone(s) for s in SWEEPS]
    assert_is_the_scan(convert(folder_of(tmp_path, texts, ".s1p", encoding="shift-jis")))


def test_segments_that_overlap_image_as_one_sweep_does(tmp_path):
    f = np.concatenate([np.linspace(90e9, 110e9, 21), np.linspace(75e9, 90e9, 16)])
    positions = np.array([(0, y, 0) for y in range(-20, 21, 2)]) / 1e3
    texts = [two_port(f, {"S11": s}, "MA") for s in echoes(positions, f, (0.1, 0.004, 0))]
    run = convert(folder_of(tmp_path, texts, ".s2p", positions))
    assert "37 frequencies" in told(run)
    image = echobench.image(run, range=(0.07, 0.13))
    assert image.peak()[:2] == pytest.approx((0.1, 0.004), abs=1.5e-3)


@pytest.mark.parametrize("form", ["RI", "DB"])
def test_a_parameter_that_is_filler_is_named(tmp_path, form):
    texts = [two_port(FREQUENCIES, {"S11": s, "S21": s}, form) for s in SWEEPS]
    with refused(r"s2p: S12 is all zero.*--parameter. It holds S11, S21"):
        convert(folder_of(tmp_path, texts, ".s2p"), parameter="S12")
    assert not (tmp_path / "run.h5").exists()


def test_traces_have_their_positions_in_a_table_among_other_files(tmp_path):
    (folder := tmp_path / "scan").mkdir()
    for n, sweep in enumerate(SWEEPS):
        (folder / f"{n:02}.csv").write_text(ENA + analysers.rows(FREQUENCIES, [sweep], "DB", ", "))
    table = "".join(f"{n};{y:g};{z:g}\n" for n, (_, y, z) in enumerate(POSITIONS))
    (folder / "positions.csv").write_text("file;y_m;z_m\n" + table)
    (folder / "readme.txt").write_text("A scan of 3 May")
    with refused("00.csv has the columns Frequency, Formatted Data.*--columns"):
        convert(folder)
    assert_is_the_scan(convert(folder, columns="f_hz,db,deg"))


@pytest.mark.parametrize(
    ("name", "text", "parameter"),
    [
        ("a.csv", PNA, None),
        ("a.cti", CITI, None),
        ("a.csv", HFSS_REPORT + analysers.rows(FREQUENCIES / 1e9, SWEEPS[:1], "DB", ","), "S21"),
        ("a.csv", PNA.replace("S21", '"A,1"'), "a,1"),
        ("a.csv", pna(FREQUENCIES[:3], {"S11": SWEEPS[1]}, "DB", 2) + PNA, "S21"),
        ("a.csv", pna(FREQUENCIES, {"S21": SWEEPS[1]}, "DB", 2) + PNA, "CH1_S21"),
        ("a.dat", rohde_schwarz(FREQUENCIES, S21 | {"S11": SWEEPS[1]}, "DB"), "S21"),
        (
            "a.csv",
            rohde_schwarz(FREQUENCIES, S21 | {"S22": SWEEPS[1]}, "MA").replace(
                "Trc2_S22", "Mem2[Trc1]_S21"
            ),
            "Trc1_S21",
        ),
    ],
    ids=range(8),
)
def test_a_single_file_is_one_point(tmp_path, name, text, parameter):
    (path := tmp_path / name).write_text(text, "utf-8")
    np.testing.assert_allclose(convert(path, parameter=parameter).read("sweeps"), SWEEPS[:1], 1e-6)


@pytest.mark.parametrize("row", ["1 1 0 2\n0 3 0 4\n0\n", "1\n1 0 2 0\n3 0 4 0\n"])
def test_a_row_may_be_wrapped(tmp_path, row):
    (path := tmp_path / "a.s2p").write_text(f"# GHz S RI\n2{row[1:]}{row}")
    np.testing.assert_array_equal(read_touchstone(path).s, [[[1, 3], [2, 4]]] * 2)


def test_half_a_matrix_and_admittances_give_the_same_s(tmp_path):
    (half := tmp_path / "a.ts").write_text(
        "[Version] 2.0\n# GHz S RI\n[Number of Ports] 2\n[Two-Port Data Order] 21_12\n"
        "[Begin Information]\nany 3\n[End Information]\n[Matrix Format] Lower\n1 1 0 2 0 3 0\n"
    )
    np.testing.assert_array_equal(read_touchstone(half).s, [[[1, 2], [2, 3]]])
    (admittance := tmp_path / "a.y1p").write_text("# GHz Y RI R 50\n1 3 0\n")
    assert read_touchstone(admittance).sweep() == pytest.approx([(1 - 3) / (1 + 3)])


TWO_PORT = two_port(FREQUENCIES, S21, "RI")
FLAWED = [
    ("a.s2p", TWO_PORT[:-78], "line 7: a frequency has 5 numbers.*save the file again"),
    ("a.s2p", touchstone(SWEEPS[0, :3], FREQUENCIES[:3]), "line 3.*end its name in .s1p"),
    ("a.s1p", TWO_PORT, "line 3.*end its name in .s2p"),
    ("a.s1p", "! a\n# GHz S XY\n1 0 0", "line 2: 'xy' has no meaning.*keep only"),
    ("a.s1p", "# GHz S RI\n0 1 0", "no data above 0 Hz: save"),
    ("a.s1p", "# GHz S RI\n-1 1 0\n1 1 0", "frequency of -1e.09 Hz: check"),
    ("a.s1p", "# GHz S RI\n1 1 0\n2 nan 0", "S11 is NaN or infinite at 2 GHz: save"),
    ("a.csv", PNA[:-12], "cut short.*save it again"),
    ("a.csv", PNA.replace("9.250000000000E+10", "9.25x0"), "line 10.*correct it"),
    ("a.csv", PNA.replace("REAL", "DB").replace("S21(IMAG)", "S11(DB)"), "with a phase: save the"),
    ("a.csv", PNA.replace("REAL", "DB").replace("IMAG", "Phase"), r"\(Phase\) has no unit.*deg"),
    ("a.csv", PNA.replace("REAL", "MAG").replace("IMAG", "DEG"), r"line \d+.*negative.*--columns"),
    ("a.csv", PNA + PNA, "several traces called CH1_S21: save only one"),
    ("a.csv", PNA + pna(FREQUENCIES[:3], {"S11": SWEEPS[0]}, "RI"), "S21, S11: choose one"),
    ("a.cti", CITI[:-10], "line 9: no END follows.*save it again"),
    ("a.cti", CITI.replace("MAG 5", "MAG 6"), "VAR FREQ has 5 values, not 6: correct"),
    ("a.cti", CITI.replace("] RI", "] MAG"), "S21 has no phase: save"),
    ("a.cti", CITI.replace("VAR FREQ", "VAR TIME"), "no frequencies.*save a sweep"),
    ("a.cti", CITI.replace(" 5\nSEG_", " 5e12\nSEG_"), "line 6: its segments do not fit"),
    ("a.cti", "hello", "declares no DATA"),
]


@pytest.mark.parametrize(("name", "text", "cause"), FLAWED, ids=range(len(FLAWED)))
def test_a_refusal_names_the_file_the_place_and_the_remedy(tmp_path, name, text, cause):
    (path := tmp_path / name).write_text(text, "utf-8")
    with refused(f"{name}.*{cause}"):
        convert(path)


def test_a_magnitude_beside_zeros_is_not_given_a_phase(tmp_path):
    (path := tmp_path / "a.csv").write_text(ENA + "1e9, -3.5, 0\n2e9, -4.5, 0\n3e9, -5.5, 0\n")
    with refused("zero throughout, so the trace has no phase"):
        convert(path, columns="f_hz,db,deg")


@pytest.fixture
def ring(tmp_path):
    """Nine antennas about a point at (20, -10, 0) mm. Only paths to a higher port were measured."""
    angles, f = 2 * np.pi * np.arange(9) / 9, np.linspace(4e9, 16e9, 25)
    antennas = 0.07 * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    distances = np.linalg.norm(antennas - (0.02, -0.01, 0), axis=1)
    s = np.exp(-2j * np.pi * f[:, None, None] * np.add.outer(distances, distances) / C)
    skrf.Network(f=f, f_unit="Hz", s=np.tril(s, -1) + np.eye(9)).write_touchstone(tmp_path / "ring")
    np.savetxt(tmp_path / "antennas.csv", antennas, "%.6f", ",")
    np.savetxt(tmp_path / "channels.csv", np.transpose(np.triu_indices(9, 1)) + 1, "%d", ",")
    return tmp_path / "ring.s9p"


@pytest.mark.parametrize("channels", ["channels.csv", None])
def test_a_fixed_array_in_one_file_images_its_target(ring, channels):
    run = convert(ring, positions="antennas.csv", channels=channels, unit="m")
    assert len(run) == 36
    image = echobench.image(run, range=(-0.05, 0.05), y=(-0.05, 0.05), z=(0, 0))
    assert image.peak()[:3] == pytest.approx((0.02, -0.01, 0), abs=2e-3)


def test_an_array_must_fit_its_tables(ring):
    with refused("for a fixed array give its antennas' --positions"):
        convert(ring)
    ring.with_name("back.csv").write_text("1,2\n3,1\n")
    with refused("S13 is all zero.*leave it out of --channels"):
        convert(ring, positions="antennas.csv", channels="back.csv", unit="m")
    with refused("back.csv lists 2 antennas, and .*ring.s9p has 9 ports"):
        convert(ring, positions="back.csv", unit="m")


@pytest.mark.parametrize(
    ("top", "options"),
    [
        ("Time_abs/ps, Signal/nA\n", {}),
        ("# A scan of 3 May\n", {"columns": "time_ps,signal"}),
        (None, {"sample_rate": "2000 GHz", "times": "600 ps"}),
    ],
)
def test_a_folder_of_pulses_images_its_target(tmp_path, top, options):
    positions = np.array([(0, y, 0) for y in range(-10, 11)]) / 1e3
    t_ps = 600 + 0.5 * np.arange(300)
    late = t_ps - 2e12 * np.linalg.norm(positions - (0.1, 0.004, 0), axis=1)[:, None] / C
    pulses = np.exp(-((late / 6) ** 2)) * np.cos(2 * np.pi * 0.15 * late)
    line = "{1:.6f}\n" if top is None else "{0:.2f},{1:.6f}\n"
    texts = [(top or "") + "".join(map(line.format, t_ps, each)) for each in pulses]
    run = convert(folder_of(tmp_path, texts, ".txt", positions), **options)
    assert echobench.image(run).peak()[:2] == pytest.approx((0.1, 0.004), abs=5e-4)


def test_pulses_at_other_times_are_refused(tmp_path):
    texts = ["t_ps,v\n" + "".join(f"{t + n}.5,{t % 3}\n" for t in range(20)) for n in range(6)]
    with refused(r"txt has 20 samples from .*resample them"):
        convert(folder_of(tmp_path, texts, ".txt"))


def test_an_analysers_transform_to_time_is_no_pulse(tmp_path):
    texts = [PNA.replace("Freq(Hz)", "Time(s)")] * 6
    with refused("transform to time.*save the traces over frequency"):
        convert(folder_of(tmp_path, texts, ".csv"), parameter="real")


def test_a_run_with_several_parameters_goes_out_and_comes_back(tmp_path):
    plan = {
        "rig": "thz",
        "scene": {"range": ["90 mm", "120 mm"]},
        "aperture": {"y": {"start": "-2 mm", "stop": "2 mm", "step": "2 mm"}},
        "sweep": {"start": "75 GHz", "stop": "110 GHz", "points": 21, "if_bandwidth": "10 kHz"},
    }
    plan["sweep"]["parameters"] = [{"parameter": "S21", "name": "through"}, "S11"]
    table = echobench.load_bench("sim:thz-slab").to_table()
    bench = parse_bench(overlay(table, {"instruments": {"vna": {"delay": "3 ns"}}}), "bench")
    run = echobench.run(ThzPlan.parse(plan, "plan"), bench, tmp_path / "a.h5")
    folder = echobench.export(run, tmp_path / "files")
    network = skrf.Network(str(folder / "point_000001.s2p"))
    s21, s11, zero = run.read("sweeps")[1], run.read("sweeps_S11")[1], np.zeros(21)
    np.testing.assert_array_equal(np.complex64(network.s.T), [[s11, s21], [zero, zero]])
    assert "Not measured, and written as 0: S12, S22" in network.comments
    assert "A delay of 3 ns is still in" in network.comments

    again = convert(folder)
    assert (again.simulated, parameters_of(again)) == (True, parameters_of(run))
    for name in "sweeps", "sweeps_S11":
        np.testing.assert_array_equal(again.read(name), run.read(name))
    before, after = (echobench.image(each, parameter="S11") for each in (run, again))
    np.testing.assert_allclose(after.image, before.image, atol=1e-4 * np.abs(before.image).max())
    for ending in "npz", "mat", "nc", "csv":
        assert b"sweeps_S11" in echobench.export(run, tmp_path / f"a.{ending}").read_bytes()
