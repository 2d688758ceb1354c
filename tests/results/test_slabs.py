"""Volumes whose x has gaps."""

import re

import numpy as np
import pytest

import echobench
from echobench.analysis.figure_settings import FigureSettings
from echobench.analysis.panels import panels_of
from tests.results.runs import FAR, NEAR, near, scan

SLABS = (0.09, 0.11), (0.21, 0.23)


@pytest.fixture
def image():
    run = scan("run.h5", NEAR, FAR)
    return echobench.image(run, "image.h5", range=(0.09, 0.23), slabs=SLABS)


@pytest.mark.parametrize("view", ["top", "side"])
def test_a_view_from_aside_shows_each_echo_at_its_range(image, view):
    ((plane, box, names, _),) = panels_of(image, FigureSettings(view=view))
    along = names.index("x")
    profile = np.moveaxis(plane, along, 0).max(axis=1)
    edges = np.linspace(*box[2 * along : 2 * along + 2], len(profile) + 1) / 1e3
    x = (edges[1:] + edges[:-1]) / 2
    assert np.isnan(profile[(x > 0.112) & (x < 0.208)]).all()
    for side, target in (x < 0.15, NEAR), (x > 0.15, FAR):
        assert x[side][np.nanargmax(profile[side])] == near(target[0])


def test_files_hold_the_true_axis(image):
    np.testing.assert_array_equal(echobench.Image.load("image.h5").x_m, image.x_m)
    content = echobench.export("image.h5", "image.vtk").read_bytes()
    assert b"DATASET RECTILINEAR_GRID" in content
    header = re.search(rb"X_COORDINATES (\d+) double\n", content)
    x = np.frombuffer(content, ">f8", int(header[1]), header.end())
    start = re.search(rb"SCALARS amplitude float 1\nLOOKUP_TABLE default\n", content).end()
    amplitude = np.frombuffer(content, ">f4", len(x) * image.image[0].size, start)
    profile = amplitude.reshape(-1, len(x)).max(axis=0)
    expected = image.amplitude.max(axis=(1, 2))
    np.testing.assert_allclose(np.interp(1e3 * image.x_m, x, profile), expected, rtol=1e-5)
    assert not np.interp(np.arange(113, 208), x, profile).any()
