"""Features against direct sums, the tree against Weka's, and the default against the paper."""

import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import echobench
from benchmarks.tof_unseen import compare, recordings
from echobench.classify.dataset import Dataset
from echobench.classify.novelty import Novelty
from echobench.classify.tree import Tree
from echobench.instruments.depth import DOUBTFUL, INVALID, SATURATED
from echobench.io.arff import ArffTable, read_arff, write_arff
from echobench.process.tof import transforms
from echobench.process.tof.history import summarise
from echobench.process.tof.lens import rays
from echobench.process.tof.surface import describe, mirror_images
from echobench.rigs.tof import tools
from echobench.rigs.tof.examples import to_clip, to_dataset
from echobench.rigs.tof.methods.default import patch_features
from echobench.rigs.tof.training import simulate_example
from echobench.simulators.tof.settings import Panel
from echobench.workflows.learning import predict, train
from tests.support import command

WEKA = Path("/usr/share/java/weka.jar")


def test_a_pixels_vector_joins_its_fluctuations_and_intensities():
    clip = np.array([[1.001, 50], [np.nan, 7], [1.003, 60]]).reshape(3, 1, 1, 2)
    assert transforms.pixel_vectors(clip)[0] == pytest.approx([-1, 0, 1, 50, 7, 60], abs=1e-3)


def test_the_transforms_equal_their_sums():
    x, n, k = np.random.default_rng(0).normal(size=(3, 16)), np.arange(16)[:, None], np.arange(4)
    assert transforms.fourier(x, 4) == pytest.approx(abs(x @ np.exp(-2j * np.pi * n * k / 16)))
    cosines = np.cos(np.pi * k * (2 * n + 1) / 32) * np.sqrt((2 - (k == 0)) / 16)
    assert transforms.cosine(x, 4) == pytest.approx(x @ cosines)
    z = np.exp((1j * np.pi - 1 / 4) * k / 16)
    assert transforms.chirp_z(x, 4) == pytest.approx(abs(x @ z ** (-n)), rel=1e-5)
    assert transforms.hilbert(3 * np.cos(np.pi * n.T / 4), 4) == pytest.approx(3)
    line = np.outer(np.arange(9), x[0])
    strongest = transforms.karhunen_loeve_basis(line, 2)[:, 0]
    assert abs(strongest @ x[0]) == pytest.approx(np.linalg.norm(x[0]))


@pytest.mark.parametrize(("active", "kept"), [(True, [1, 0, 0, 0]), (False, [1, 1, 1, 0])])
def test_active_brightness_leaves_out_dim_and_doubtful_readings(active, kept):
    flags = np.array([0, 0, DOUBTFUL, INVALID | SATURATED])
    clip = to_clip(np.full(4, 900), np.array([500, 12, 500, 500]), flags, active)
    assert np.isfinite(clip[:, 0]).tolist() == kept


def test_reflectance_and_incidence_hold_over_distance_angle_and_shutter():
    def features(distance, angle, shutter_s):
        panel = Panel(material="wall", distance=distance, angle=angle)
        return patch_features(simulate_example(panel, shutter_s, 30, 0)).mean(axis=0)

    near, far = features(0.7, 0.3, 1e-3), features(1.8, 0.5, 9e-3)
    assert far[0] == pytest.approx(near[0], abs=0.1)
    assert (near[2], far[2]) == pytest.approx((0.3, 0.5), abs=0.04)


def test_mirror_images_are_the_features_of_the_flipped_picture():
    example = simulate_example(Panel(material="fir", angle=0.3, tilt=0.2), 3e-3, 30, 0)
    clip, directions = example.clip[:, :8, :8], rays(example.lens, 8, 8)
    flipped = [
        describe(
            summarise(clip[:, ::down, ::across]),
            directions[::down, ::across] * np.float32([across, down, 1]),
            3e-3,
        )
        for down, across in ((1, 1), (-1, 1), (1, -1), (-1, -1))
    ]
    assert np.array(mirror_images(flipped[0])) == pytest.approx(np.array(flipped), abs=0.01)


def test_the_default_halves_the_papers_errors_and_needs_only_30_frames():
    accuracy = compare(taught=(4, 2), tested=(2, 2), pairs=["fourier+kl"])
    paper = accuracy["fourier+kl, 300 frames"]
    assert (paper > 0.15).all()  # Chance is 0.1.
    assert (1 - accuracy["default, 300 frames"] <= (1 - paper) / 2).all()
    assert (accuracy["default, 30 frames"] >= paper).all()


def test_what_is_like_no_taught_material_is_unknown():
    wood = simulate_example(Panel(specimen=7000), 3e-3, 30, 0)
    board = simulate_example(Panel(material="checkerboard"), 3e-3, 30, 0)
    glare = simulate_example(Panel(material="aluminium"), 10e-3, 30, 0)
    prediction = predict("builtin:tof", to_dataset([wood, board, glare]))
    assert prediction.labels.tolist() == ["plywood", "unknown", "unknown"]


def test_a_materials_scattered_views_do_not_widen_its_tight_ones():
    random = np.random.default_rng(0)

    def views(count):
        return np.vstack([random.normal(0, 1, (count, 4)), random.normal(100, 10, (count, 4))])

    novelty = Novelty.by_prototype(views(150), np.zeros(300, int), np.arange(300) % 10)
    own = novelty.score(views(100), np.zeros(200, int))
    beside = novelty.score(np.array([[6.0, -6, 0, 0]]), np.zeros(1, int))
    assert (own <= 1).mean() > 0.85
    assert beside > 2


@pytest.mark.parametrize("method", ["default", "paper"])
@pytest.mark.parametrize("shape", [(25, 4, 4), (1, 1, 1), (40, 3, 17)])
def test_plain_arrays_of_any_size_are_learnt_and_stored(tmp_path, method, shape):
    random, labels = np.random.default_rng(0), np.repeat(["dull", "bright"], 6)
    signals = random.normal([1, 100], [0.002, 2], (12, *shape, 2))
    signals[6:, ..., 1] *= 3
    np.savez(tmp_path / "data.npz", signals=signals, labels=labels, groups=np.arange(12))
    train(tmp_path / "data.npz", "tof", tmp_path / "model", method=method)
    assert (predict(tmp_path / "model", tmp_path / "data.npz").best_labels == labels).all()


@pytest.mark.parametrize(
    ("shape", "extras", "cause"),
    [((2, 9, 4), {}, "rows, columns, 2"), ((2, 9, 4, 4, 2), {"shutter_s": 0}, "above 0"),
     ((2, 9, 4, 4, 2), {"lens": "wide"}, "lens must be")],
)  # fmt: skip
def test_wrong_arrays_are_refused(shape, extras, cause):
    with pytest.raises(echobench.InputError, match=cause):
        predict("builtin:tof", Dataset.of(np.ones(shape), **extras))


def test_pruning_leaves_the_rule_and_drops_the_noise():
    x = np.column_stack([np.arange(400) >= 200, np.random.default_rng(0).random(400)])
    labels = np.where(x[:, 0] != (np.arange(400) % 50 == 0), "b", "a")
    lines = Tree.fit(["signal", "noise"], x, labels).lines()
    assert list(lines) == ["signal <= 0.5: a (98%)", "signal > 0.5: b (98%)"]


def j48(*arguments):
    if not (WEKA.exists() and shutil.which("java")):
        pytest.skip("needs Debian's weka package")
    line = [
        "java",
        "-XX:TieredStopAtLevel=1",
        "-cp",
        WEKA,
        "weka.classifiers.trees.J48",
        *arguments,
    ]
    printed = subprocess.run(line, capture_output=True, text=True, check=True).stdout
    return float(re.findall(r"Correctly Classified Instances +\d+ +([\d.]+)", printed)[-1]) / 100


def test_weka_reads_our_tables_and_its_tree_is_no_better(tmp_path):
    data = Dataset.join(list(recordings(0, 1, 4, frames=40)))
    strips = [
        replace(
            data,
            signals=[clip[:, row : row + 2] for clip in data.signals],
            groups=np.full(len(data), str(row)),
        )
        for row in (0, 8, 16)
    ]
    pixels = Dataset.join(strips)
    pixels = replace(pixels, labels=np.strings.add(pixels.labels, ", it's 100% {é}"))
    paths = tmp_path / "train.arff", tmp_path / "test.arff"
    tools.export_arff(pixels, *paths, "KL + Fourier", coefficients=8)
    ours = json.loads(command("tree", paths[0], "--test", paths[1], "--json").stdout)["accuracy"]
    theirs = j48("-t", paths[0], "-T", paths[1])
    print(f"ours {ours:.1%}, J48 {theirs:.1%}")
    assert 0.5 < theirs <= ours + 0.03


def test_a_table_comes_back_as_it_was_written(tmp_path):
    labels = np.array(["chêne, 5% 'dry'", "a\\n\nb", "?"])
    table = ArffTable(["a b", "c"], np.array([[1e-9, np.nan], [2, 3], [0.1, -4]], "f4"), labels)
    write_arff(tmp_path / "t.arff", table, labels.tolist())
    back = read_arff(tmp_path / "t.arff")
    assert (list(back.attributes), back.labels.tolist()) == (table.attributes, labels.tolist())
    assert np.array_equal(back.values, table.values, equal_nan=True)


def test_a_table_as_people_type_it(tmp_path):
    text = "\ufeff% by hand\r\n@RELATION r\r\n@Attribute x REAL\r\n@attribute on { yes , no }\r\n"
    text += (
        '@attribute c {"a b",d}\r\n\r\n@DATA\r\n1.5 , no, "a b" % fine\r\n\r\n2\tyes\td\r\n3,no,?'
    )
    (tmp_path / "t.arff").write_bytes(text.encode())
    table = read_arff(tmp_path / "t.arff")
    assert table.attributes == ("x", "on=no", "on=yes")
    assert (table.values.tolist(), table.labels.tolist()) == (
        [[1.5, 1, 0], [2, 0, 1]],
        ["a b", "d"],
    )


HEADER = "@relation r\n@attribute n integer\n@attribute k {a,b}\n@data\n"


def test_sparse_rows_leave_out_zeros_and_first_values(tmp_path):
    (tmp_path / "t.arff").write_text(HEADER + "{0 1.5}\n{1 b}")
    table = read_arff(tmp_path / "t.arff")
    assert (table.values.tolist(), table.labels.tolist()) == ([[1.5], [0]], ["a", "b"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + "1,5,a", "line 5: '1,5,a' does not have one value for each"),
        (HEADER + "x,a", "line 5: 'x,a' .* not a number"),
        (HEADER + "1,'5% c'", "line 5: .* does not list"),
        (HEADER + "1,'a", "line 5: .* badly quoted"),
        (HEADER + "inf,a", "n has a value that is infinite"),
        (HEADER, "no row"),
        (HEADER.replace("integer", "string"), "line 2: .* then numeric"),
        (HEADER.replace("a,b}", "a," * 50), "line 3: .* then numeric"),
    ],
)
def test_a_bad_table_is_named(tmp_path, text, cause):
    (tmp_path / "t.arff").write_text(text)
    with pytest.raises(echobench.InputError, match=cause):
        read_arff(tmp_path / "t.arff")


def test_one_command_repeats_the_papers_experiments():
    done = command("tof-paper", "--frames", 20, "--pixels", 25, "--coefficients", 4, "--json")
    report = json.loads(done.stdout)
    eight, four, wood = report["experiments"].values()
    assert len(eight) == len(four) == len(wood) == len(report["microseconds_per_pixel"]) == 15
    best = eight["fourier+kl"]
    assert best["pixel"]["accuracy"] > best["specimen"]["accuracy"]
    assert len(best["recording"]["materials"]) == 8
    iron = best["pixel"]["materials"]["iron"]
    assert iron["tp"] + iron["fn"] == 15
    assert iron["tp"] + iron["fn"] + iron["tn"] + iron["fp"] == 120
    assert list(four["kl"]["pixel"]["accuracy_by"]["angle_deg"]) == ["-30", "0", "30"]
    assert wood["fourier+kl"]["fir"]["accuracy"] > best["fir"]["accuracy"]
