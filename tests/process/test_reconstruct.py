import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echobench.errors import InputError
from echobench.process.sar.reconstruction import focus, reconstruct
from echobench.process.sar.sampling import resolution
from echobench.process.sar.scan import SarScan
from echobench.process.sar.wavenumber import Wavenumber
from tests.process.echoes import THZ, C, direct_sum, echoes, error_db, noise, plane

METHODS = ["backprojection", "wavenumber"]
GRID = plane(24, 20)
X, Y, Z = 0.3 + 5e-4 * np.arange(12), np.unique(GRID[:, 1]), np.unique(GRID[:, 2])
RANDOM = np.random.default_rng(0)
CASES = {
    "voxels on the grid": {},
    "half pitch, offset": {"y": Y / 2 + 0.31e-3, "z": Z / 2 - 0.07e-3},
    "pitch of 3/2": {"y": Y * 1.5, "z": Z * 3},
    "pitch of 7": {"y": Y * 7},
    "unrelated pitch": {"y": Y * 0.7317, "z": Z * np.pi},
    "descending": {"x": X[::-1], "y": Y[::-1], "z": Z[::-1]},
    "uneven axes": {"x": RANDOM.uniform(0.28, 0.33, 7), "y": RANDOM.uniform(-0.02, 0.02, 9)},
    "many planes": {"x": 0.25 + 4e-4 * np.arange(300), "y": Y[:3]},
    "beside the aperture": {"y": Y + 0.08, "z": Z - 0.05},
    "behind the aperture": {"x": -X},
    "past the unambiguous range": {"x": X + 2},
    "one voxel": {"x": [0.3], "y": [0.004], "z": [0.0]},
    "one frequency": {"f": THZ[:1]},
    "descending frequencies": {"f": THZ[::-1]},
    "uneven frequencies": {"f": RANDOM.uniform(325e9, 500e9, 300)},
    "few uneven frequencies": {"f": RANDOM.uniform(325e9, 500e9, 9)},
    "near": {"x": X - 0.25},
    "a line": {"positions": plane(60, 1)},
    "one position": {"positions": GRID[:1]},
    "a sixteenth": {"positions": RANDOM.permutation(GRID)[:30]},
    "repeats": {"positions": GRID[RANDOM.integers(len(GRID), size=400)]},
    "single-precision positions": {"positions": (GRID + 0.1).astype(np.float32).astype(float)},
    "a coarse grid": {"positions": GRID * 4},
    "glass": {"permittivity": 4.0},
}
JITTER = np.random.default_rng(2).uniform(-1, 1, GRID.shape)
STRAYED = GRID + JITTER * (3e-5, 1e-3, 1e-3)
OFF_GRID = {
    "micrometres off": {"positions": GRID + JITTER * (0, 3e-6, 3e-6)},
    "off along z alone": {"positions": GRID + JITTER * (0, 0, 5e-4)},
    "irregular, uneven axes": CASES["uneven axes"] | {"positions": JITTER * (0, 0.012, 0.01)},
    "encoder counts": {"positions": GRID + 5e-6 * np.rint(2 * JITTER) * (0, 1, 1)},
    "a crooked line": {"positions": plane(60, 1) + 1e-5 * JITTER[:60]},
    "a micrometre off in x": {"positions": GRID + JITTER * (1e-6, 0, 0)},
    "tilted": {"positions": GRID + GRID[:, 1:2] * (0.1, 0, 0)},
    "strayed, beside": CASES["beside the aperture"] | {"positions": STRAYED},
    "strayed, behind": {"x": -X, "positions": STRAYED},
    "strayed, both sides": {"x": np.array([-0.3, 0.3]), "positions": STRAYED},
    "strayed, one voxel": CASES["one voxel"] | {"positions": STRAYED},
    "strayed, near": {"x": X - 0.24, "f": THZ[:9], "positions": STRAYED},
}
CASES |= OFF_GRID


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scene", ["corner targets", "noise"])
@pytest.mark.parametrize("case", CASES)
def test_equals_the_direct_sum(case, scene, method):
    given = {"x": X, "y": Y, "z": Z, "f": THZ, "positions": GRID, "permittivity": 1} | CASES[case]
    x, y, z, f, positions, permittivity = given.values()
    corners = [(x[0], y[0], z[-1]), (x[-1], y[-1], z[0], 0.5j)]
    sweeps = echoes(corners, f, positions, permittivity=permittivity)
    if scene == "noise":
        sweeps = noise(sweeps.shape)
    image = reconstruct(sweeps, f, positions, x, y, z, permittivity=permittivity, method=method)
    assert image.shape == (len(x), len(y), len(z))
    assert error_db(image, sweeps, f, positions, (x, y, z), 8, permittivity=permittivity) < -50


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 2**32))
def test_auto_equals_the_direct_sum_on_random_geometry(seed):
    rng = np.random.default_rng(seed)
    lowest = rng.choice([2e9, 77e9, 325e9])
    wavelength = C / lowest
    f = np.linspace(lowest, lowest * rng.choice([1.02, 1.5, 3]), rng.choice([1, 6, 60]))
    positions = plane(*rng.integers(1, 12, 2), wavelength * rng.choice([0.25, 1, 3]))
    positions += rng.choice([0, wavelength]) * rng.normal(size=positions.shape)
    receivers = rng.permutation(positions) if rng.random() < 0.5 else None
    pitches = wavelength * rng.choice([0.1, 1, 7, 900], 3)
    axes = [pitch * np.arange(rng.integers(1, 6)) for pitch in pitches]
    axes[0] += wavelength * rng.choice([0, 3, 1000])
    voxels = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)
    sweeps = echoes(voxels[-1:], f, positions, receivers) + noise((len(positions), len(f)))
    exact = direct_sum(sweeps, f, positions, voxels, receivers)
    image = reconstruct(sweeps, f, positions, *axes, receivers_m=receivers)
    assert np.linalg.norm(image.ravel() - exact) < 3e-3 * np.linalg.norm(exact)


def test_an_undersampled_aperture_with_targets_at_its_corners():
    positions, f = plane(120, 100), THZ[::4]
    axes = 0.39 + 1e-3 * np.arange(8), np.unique(positions[:, 1]), np.unique(positions[:, 2])
    sweeps = echoes([(0.39, -0.0595, 0.0495), (0.397, 0.0595, -0.0495)], f, positions)
    image = reconstruct(sweeps, f, positions, *axes, method="wavenumber")
    assert error_db(image, sweeps, f, positions, axes, 12) < -60


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("target", [(0.03, 0, 0), (0.32, 0, 0), (0.3, 0.06, 0)])
def test_a_volume_that_holds_only_far_sidelobes(target, method):
    f = np.linspace(325e9, 500e9, 801)
    sweeps = echoes([target], f, GRID)
    image = reconstruct(sweeps, f, GRID, X, Y, Z, method=method)
    assert error_db(image, sweeps, f, GRID, (X, Y, Z), 8) < -40


@pytest.mark.parametrize("target", [(0.03, 0, 0), (0.32, 0, 0), (0.3, 0.06, 0), (0.3, 0.15, 0)])
def test_far_sidelobes_off_the_grid(target):
    f, positions = np.linspace(325e9, 500e9, 801), GRID + 2e-6 * JITTER
    sweeps = echoes([target], f, positions)
    image = reconstruct(sweeps, f, positions, X, Y, Z, method="wavenumber")
    assert error_db(image, sweeps, f, positions, (X, Y, Z), 8) < -40


def test_auto_takes_the_fast_path_off_the_grid_a_few_frequencies_at_a_time(monkeypatch):
    monkeypatch.setattr("echobench.process.sar.aperture.PART_BYTES", 1)
    positions, f = plane(70, 60), THZ[::5]
    axes = 0.5 + 1e-3 * np.arange(40), np.unique(positions[:, 1]), np.unique(positions[:, 2])
    positions += np.random.default_rng(0).normal(size=positions.shape) * (2e-5, 5e-4, 5e-4)
    sweeps = echoes([(0.5, -0.0345, 0.0295), (0.539, 0.0345, -0.0295)], f, positions)
    image, methods = focus(SarScan.checked(sweeps, f, positions, None, 1), axes, "auto")
    assert methods == "wavenumber"
    assert error_db(image, sweeps, f, positions, axes, 12) < -60


def test_a_grid_too_large_to_hold_is_taken_a_few_frequencies_at_a_time(monkeypatch):
    sweeps = noise((len(GRID), len(THZ)))
    whole = Wavenumber.design(SarScan.checked(sweeps, THZ, GRID, None, 1), (X, Y, Z), None).memory
    monkeypatch.setattr("echobench.process.sar.aperture.PART_BYTES", 1)
    monkeypatch.setattr("echobench.process.sar.wavenumber.MAX_BYTES", whole - 1)
    image = reconstruct(sweeps, THZ, GRID, X, Y, Z, method="wavenumber")
    assert error_db(image, sweeps, THZ, GRID, (X, Y, Z), 8) < -50


@pytest.mark.parametrize("method", METHODS)
def test_a_point_is_as_sharp_as_theory_says(method):
    positions, offsets = plane(80, 60), 2e-5 * np.arange(450)
    sweeps = echoes([(1, 0, 0)], THZ, positions)

    def first_null(axis):
        axes = [np.array([1.0]), np.zeros(1), np.zeros(1)]
        axes[axis] = axes[axis] + offsets
        cut = np.abs(reconstruct(sweeps, THZ, positions, *axes, method=method)).ravel()
        assert cut[0] == pytest.approx(1, abs=1e-3)
        return offsets[np.argmax(np.diff(cut) > 0)]

    wavelength = C / 412.5e9
    expected = C / (2 * 175e9), wavelength / (2 * 0.08), wavelength / (2 * 0.06)
    assert [first_null(axis) for axis in range(3)] == pytest.approx(expected, rel=0.05)
    assert resolution(325e9, 500e9, 0.08, 1.0) == pytest.approx(expected[:2])


@pytest.mark.parametrize("method", METHODS)
def test_nothing_is_mirrored(method):
    sweeps = echoes([(X[2], Y[3], Z[15])], THZ, GRID)
    image = np.abs(reconstruct(sweeps, THZ, GRID, X, Y, Z, method=method))
    assert np.unravel_index(image.argmax(), image.shape) == (2, 3, 15)


@pytest.mark.parametrize("method", METHODS)
def test_a_long_run_is_read_in_blocks(method):
    class Reader:
        shape, dtype, most = (10_000, 3001), np.dtype(np.complex64), 0

        def __getitem__(self, rows):
            self.most = max(self.most, rows.stop - rows.start)
            return np.tile(echo, (rows.stop - rows.start, 1))

    f, reader = np.linspace(325e9, 500e9, 3001), Reader()
    echo = echoes([(1, 0, 0)], f, np.zeros((1, 3))).astype(np.complex64)
    image = reconstruct(reader, f, np.zeros((10_000, 3)), [1], [0], [0], method=method)
    assert image.item() == pytest.approx(1, abs=2e-3)
    assert reader.most < 1000


@pytest.mark.parametrize(
    "change",
    [
        {"positions_m": GRID + JITTER * (0.1, 0, 0)},
        {"receivers_m": GRID + 0.01},
        {"x": [0.002]},
        {"y": [5.0]},
    ],
)
def test_the_wavenumber_method_refuses_what_auto_still_does(change):
    given = {"positions_m": GRID, "x": X, "y": Y, "z": Z} | change
    sweeps = noise((len(GRID), len(THZ)))
    with pytest.raises(InputError, match="the wavenumber method"):
        reconstruct(sweeps, THZ, **given, method="wavenumber")
    image, axes = reconstruct(sweeps, THZ, **given), [given[name] for name in "xyz"]
    receivers = given.get("receivers_m")
    assert error_db(image, sweeps, THZ, given["positions_m"], axes, 8, receivers=receivers) < -50


def with_nan(array, index):
    array = array.copy()
    array[index] = np.nan
    return array


ONES = np.ones((len(GRID), len(THZ)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sweeps": ONES.T}, "frequencies_hz has the shape"),
        ({"sweeps": ONES[0]}, "shaped"),
        ({"sweeps": ONES[:0]}, "shaped"),
        ({"sweeps": ONES.astype(str)}, "numbers"),
        ({"sweeps": with_nan(ONES, (77, 200))}, "sweep 77"),
        ({"sweeps": with_nan(ONES, (77, 0)), "method": "wavenumber"}, "sweep 77"),
        ({"sweeps": ONES * 1e300}, "too large"),
        ({"frequencies_hz": -THZ}, "above 0"),
        ({"positions_m": GRID[:, 1:]}, "positions_m has the shape"),
        ({"positions_m": with_nan(GRID, 5)}, "NaN"),
        ({"receivers_m": GRID[1:]}, "receivers_m has the shape"),
        ({"x": []}, "one value or more"),
        ({"y": ["left"]}, "real numbers"),
        ({"y": [-5e3, 5e3]}, "in metres"),
        ({"z": [1e200]}, "in metres"),
        ({"y": np.zeros(100_000), "z": np.zeros(100_000)}, "voxels"),
        ({"permittivity": np.nan}, "permittivity"),
        ({"method": "fast"}, "unknown method"),
    ],
)
def test_bad_input_is_named(change, message):
    given = {"sweeps": ONES, "frequencies_hz": THZ, "positions_m": GRID, "x": X, "y": Y, "z": Z}
    with pytest.raises(InputError, match=message):
        reconstruct(**given | change)


def test_a_deep_volume_is_formed_in_slabs_by_both_methods():
    positions, f = plane(64, 64), THZ[::8]
    y = np.unique(positions[:, 1])
    x = np.concatenate([0.002 + 1e-3 * np.arange(2), 0.5 + 1e-3 * np.arange(62)])
    sweeps = noise((len(positions), len(f)))
    image, methods = focus(SarScan.checked(sweeps, f, positions, None, 1), (x, y, y), "auto")
    assert methods == "backprojection and wavenumber"
    assert error_db(image, sweeps, f, positions, (x, y, y), 20) < -50
