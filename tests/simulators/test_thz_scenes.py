"""The generated objects and the built-in scenes, judged by images summed directly."""

import itertools
import subprocess
import sys
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import echobench
from echobench.errors import InputError
from echobench.model import read_toml
from echobench.simulators.thz.objects import truth, truth_of
from echobench.simulators.thz.scatterers import scatterers_of
from echobench.simulators.thz.settings import Kind, Scene, SceneObject
from echobench.simulators.thz.world import World
from echobench.units import LENGTH

C = 299_792_458.0
SCENES = Path(echobench.__file__).parent / "rigs" / "thz" / "scenes"
EXAMPLES = Path(__file__).parents[2] / "examples"
BAND = np.linspace(325e9, 500e9, 201)
SOLID_KINDS = [kind for kind in get_args(Kind) if kind != "point"]


def built_in(name):
    return Scene.parse(read_toml(SCENES / f"{name}.toml")["simulation"]["scene"], name)


def brightness(scene, voxels):
    """The image's magnitude at each voxel, from a 100 mm aperture in 2 mm steps."""
    positions = (np.array(list(np.ndindex(1, 51, 51))) - (0, 25, 25)) * 2e-3
    bare = scene.model_copy(update={"flange": False, "clutter": False, "cable_delay": 0.0})
    sweeps = World(bare).sweeps(positions, BAND, 1e4)
    distances = np.linalg.norm(np.array(voxels)[:, None] - positions, axis=2)
    step = np.exp(4j * np.pi * (BAND[1] - BAND[0]) * distances / C)
    sums = np.polyval(sweeps.T[::-1], step) * np.exp(4j * np.pi * BAND[0] * distances / C)
    return np.abs(sums.sum(axis=1))


@pytest.mark.parametrize("kind", SOLID_KINDS)
def test_a_specimen_fills_the_cuboid_that_its_truth_gives(kind):
    for specimen in range(5):
        item = SceneObject(
            kind=kind,
            specimen=specimen,
            position=(0.9, 0.02, -0.03),
            rotation=0.7,
            tilt=(0.2, -0.3),
        )
        panels, _, edges, _ = scatterers_of([item])
        owner = panels.repeat(panels["edges"])
        points = owner["origin"] + edges[0, :, None] * owner["y"] + edges[1, :, None] * owner["z"]
        known = truth_of(item)
        own = (points - known.centre_m) @ known.axes
        depth, width, height = known.size_m
        assert own.min(axis=0)[1:] == pytest.approx([-width / 2, -height / 2], abs=5e-4)
        assert own.max(axis=0) == pytest.approx([depth, width / 2, height / 2], abs=5e-4)
        assert -3e-3 < own[:, 0].min() < 1e-4


def test_rotation_turns_y_towards_z():
    item = SceneObject(kind="plate", size=(0.001, 0.04, 0.02), rotation=np.pi / 2)
    assert truth_of(item).axes[:, 1] == pytest.approx([0, 0, 1])
    assert truth_of(item).corners_m.max(axis=0) == pytest.approx([1.001, 0.01, 0.02])


def test_size_alone_does_not_tell_a_phone_from_a_calculator():
    phones, calculators = (
        np.array([truth_of(SceneObject(kind=kind, specimen=n)).size_m for n in range(200)])
        for kind in ("phone", "calculator")
    )
    alike = (np.abs(phones[:, None] / calculators - 1)[..., 1:] < 0.05).all(axis=2)
    assert alike.any(axis=1).mean() > 0.2


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    st.sampled_from(get_args(Kind)),
    st.integers(0, 2**63 - 1),
    st.tuples(*[st.floats(0.5e-3, 0.2)] * 3),
    st.tuples(*[st.floats(-1, 1)] * 3),
    st.tuples(*[st.floats(-4, 4)] * 2),
)
def test_any_size_and_pose_gives_a_finite_sweep(kind, specimen, size, position, tilt):
    item = SceneObject(kind=kind, specimen=specimen, size=size, position=position, tilt=tilt)
    assert np.isfinite(World(Scene(objects=(item,))).sweep((0, 0, 0), BAND, 1e4)).all()


def test_a_usb_stick_images_as_bright_metal_above_dimmer_plastic():
    scene = built_in("thz-case-1")
    stick = truth(scene)[1]
    offsets = [(1.75e-3, 0, 0.0245), (0, 0, -0.005), (0, -0.02, 0)]
    plug, grip, beside = brightness(scene, np.add(stick.centre_m, offsets))
    assert plug > 2 * grip > 8 * beside


def test_case_4_shows_the_calculator_21_mm_behind_the_box_and_10_db_down():
    scene = built_in("thz-case-4")
    ranges = np.arange(0.997, 1.026, 0.25e-3)
    on_screen = [[(x, y, 0.018) for x in ranges] for y in (-0.01, 0.005, 0.02)]
    profile = brightness(scene, np.vstack(on_screen)).reshape(3, -1).max(axis=0)
    inside = np.where(ranges > 1.01, profile, 0)
    assert ranges[profile.argmax()] == pytest.approx(1.0, abs=0.3e-3)
    assert ranges[inside.argmax()] == pytest.approx(1.021, abs=1e-3)
    assert 20 * np.log10(inside.max() / profile.max()) == pytest.approx(-10, abs=3)


@pytest.mark.parametrize(("case", "count"), [(1, 2), (2, 2), (3, 4), (4, 2)])
def test_each_case_lies_inside_its_aperture_and_has_its_delay_calibrated(case, count):
    name = f"thz-case-{case}"
    objects, aperture = truth(built_in(name)), read_toml(EXAMPLES / f"{name}.toml")["aperture"]
    corners = np.vstack([known.corners_m for known in objects])
    assert len(objects) == count
    for axis, values in zip("yz", corners.T[1:], strict=True):
        start, stop = (LENGTH.parse(aperture[axis][end]) for end in ("start", "stop"))
        assert start == -stop
        assert np.abs(values).max() < stop
    bench = read_toml(SCENES / f"{name}.toml")
    assert bench["instruments"]["vna"]["delay"] == bench["simulation"]["scene"]["cable_delay"]


def test_case_3_is_10_to_15_mm_apart_at_its_closest():
    outlines = [known.corners_m[:, 1:] for known in truth(built_in("thz-case-3"))]
    gaps = [
        np.linalg.norm(np.maximum(a.min(0) - b.max(0), b.min(0) - a.max(0)).clip(0))
        for a, b in itertools.combinations(outlines, 2)
    ]
    assert 0.010 <= min(gaps) <= 0.015


def test_a_scene_survives_being_stored():
    scene = built_in("thz-case-2")
    assert truth(Scene.parse(scene.to_table(), "copy"))[1].corners_m == pytest.approx(
        truth(scene)[1].corners_m
    )


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"objects": [{"kind": "mouse"}]}, "kind: .*'keyboard'"),
        ({"objects": [{"size": ["1 mm", "2 m", "1 mm"]}]}, "size.1: .*500 mm"),
        ({"objects": [{"position": [1, 0, 0]}]}, "no unit"),
        ({"objects": [{}] * 17}, "at most 16"),
        ({"flatnes": "1 um"}, "did you mean 'flatness'"),
    ],
)
def test_a_bad_scene_is_refused_with_its_cause(table, cause):
    with pytest.raises(InputError, match=cause):
        Scene.parse(table, "bench.toml")


def test_the_settings_load_without_the_numerics():
    code = "import sys, echobench.simulators.thz.settings; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
