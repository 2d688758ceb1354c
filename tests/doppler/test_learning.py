"""The default method, the baseline, and the audit, on small simulated sets."""

import sys

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.scoring import pool_along
from echobench.analysis.recognizer import load_model
from echobench.classify.dataset import Dataset
from echobench.errors import InputError
from echobench.io.mafat import to_dataset
from echobench.rigs.doppler.methods.gaits import balance
from echobench.simulators.doppler.sets import TEST, TRAINING, simulate_set
from echobench.workflows.audit import audit
from echobench.workflows.learning import predict, train
from tests.doppler.scenes import RATE, noise, passing, tone


@pytest.fixture(scope="module")
def biased():
    return to_dataset(simulate_set(TRAINING, [5], 0.12))


@pytest.fixture(scope="module")
def new_sites():
    return to_dataset(simulate_set(TEST, [6], 0.1, first_id=10**6))


def test_the_default_does_not_take_a_clean_signal_for_a_person(biased, new_sites, tmp_path):
    train(biased, "doppler", path := tmp_path / "gaits.model")
    chances, human = predict(path, new_sites).probabilities[:, 1], new_sites.labels == "human"
    reversed_pairs = human == (new_sites.extras["snr_type"] == "LowSNR")
    assert roc_auc_score(human, chances) > 0.8
    assert roc_auc_score(human[reversed_pairs], chances[reversed_pairs]) > 0.7


def test_weights_even_out_class_and_snr():
    counts = [400, 170, 10, 80]
    truth, level = np.repeat([0, 0, 1, 1], counts), np.repeat([0, 1, 0, 1], counts)
    totals = np.bincount(2 * truth + level, balance(truth, level))
    assert totals[:2] == pytest.approx(totals[2:], rel=0.15)


def test_the_built_in_model_knows_people_animals_and_neither():
    long_wait = np.concatenate([passing(20), passing(7, kind="animal", speed=2.0)])
    signals = [passing(kind="human"), long_wait, passing(27), tone(300) + 0.01 * noise()]
    labels = predict("builtin:doppler", Dataset.of(signals, sample_rate_hz=RATE)).labels
    assert labels.tolist() == ["human", "animal", "empty", "unknown"]
    assert load_model("builtin:doppler").training.origin == "simulated"


def test_gain_and_direction_do_not_matter(new_sites):
    plain = predict("builtin:doppler", new_sites).probabilities[:, [0, 2]] + 1e-9
    turned = predict("builtin:doppler", new_sites.with_signals(1e3 * new_sites.signals.conj()))
    other = turned.probabilities[:, [0, 2]] + 1e-9
    assert np.median(np.abs(plain[:, 0] / plain.sum(1) - other[:, 0] / other.sum(1))) < 0.01


def test_movement_is_told_from_an_empty_scene_of_any_name():
    def windows(sites):
        scenes = [{"site": n, "sensor": n} for n in sites]
        moving = [passing(speed=1.2, snr=0.0, **scene) for scene in scenes]
        signals = np.array([passing(**scene) for scene in scenes] + moving)
        return Dataset.of(signals, np.repeat([0, 1], len(sites)), [*sites] * 2)

    model, test = train(windows(range(1, 25)), "doppler"), windows(range(30, 45))
    assert model.classifier.empty == "0"
    assert np.mean(predict(model, test).labels == test.labels) > 0.9


@pytest.mark.parametrize("shape", [(11, 61), (40, 24), (5, 9)])
def test_ready_made_maps_are_learnt(shape):
    rng, wide = np.random.default_rng(0), np.arange(60) % 2
    down, across = np.indices(shape) - np.array(shape)[:, None, None] // 2
    peaks = 300 * np.exp(-(down**2) - (across / (1 + 2 * wide[:, None, None])) ** 2)
    data = Dataset.of(10 * np.log10(peaks + rng.exponential(size=peaks.shape)), wide, range(60))
    model = train(data[:40], "doppler")
    assert (predict(model, data[40:]).labels == data.labels[40:]).all()
    with pytest.raises(InputError, match="trained on maps"):
        predict(model, Dataset.of(noise()[None]))


@pytest.mark.parametrize(
    ("signals", "cause"),
    [
        (np.zeros((2, 11, 61)), "these are maps"),
        (np.zeros((2, 64, 64), complex), r"\(N, 128, 32\)"),
        (np.zeros((2, 1000), complex), "too short"),
        (np.full((2, 4096), np.nan, complex), "not finite"),
    ],
)
def test_signals_that_do_not_fit_are_refused(signals, cause):
    with pytest.raises(InputError, match=cause):
        predict("builtin:doppler", Dataset.of(signals))


def test_a_dead_radar_sees_nobody():
    dead = Dataset.of(np.array([np.zeros(4096, complex), np.full(4096, 2 + 1j)]))
    assert set(predict("builtin:doppler", dead).labels) <= {"empty", "unknown"}


def test_pooling_stays_within_a_track_and_a_window():
    first = np.array([0.9, 0.9, 0.2, 0.2, 0.2])
    pooled = pool_along(np.column_stack([first, 1 - first]), np.array(list("aaabb")), 2)[:, 0]
    odds = np.array([9, 81 ** (0.5**0.5), 2.25 ** (0.5**0.5), 1 / 4, 16 ** -(0.5**0.5)])
    assert pooled == pytest.approx(odds / (1 + odds), abs=0.003)


def test_the_audit_finds_leaks_and_imbalance(biased, tmp_path):
    small = biased[:400]
    tables = (report := audit(small)).to_json()
    assert len(tables["leaky split"]["leaking_groups"]) > 20
    assert tables["honest split"]["leaking_groups"] == []
    sites = [set(tables[part]["by"]["geolocation_id"]) for part in ("training", "honest split")]
    assert not sites[0] & sites[1]
    clean = small.labels[small.extras["snr_type"] == "HighSNR"]
    counted = (t["by"]["snr_type"]["HighSNR"]["examples"].get("human", 0) for t in tables.values())
    assert sum(counted) == np.sum(clean == "human")
    honest = report.parts["honest split"]
    expected = roc_auc_score(honest.data.labels == "human", honest.prediction.probabilities[:, 1])
    assert tables["honest split"]["auc"] == pytest.approx(expected, abs=1e-3)
    audit(small[:30], "builtin:doppler", test=Dataset.of(small.signals[:9])).draw(
        tmp_path / "a.png"
    )
    assert (tmp_path / "a.png").exists()


def test_the_audit_does_not_learn_unknown_as_a_class(biased):
    labels = np.where(np.arange(200) < 20, "unknown", biased.labels[:200])
    tables = audit(Dataset.of(biased.signals[:200], labels, biased.groups[:200])).to_json()
    assert set(tables["training"]["examples"]) == {"animal", "human"}


def test_the_cnn_has_its_parameters_learns_and_is_stored(tmp_path):
    pytest.importorskip("torch")
    signals = np.array([tone(100 + 500 * (n % 2)) + noise(seed=n) for n in range(40)])
    data = Dataset.of(signals, ["animal", "human"] * 20, range(40))
    train(data[:32], "doppler", path := tmp_path / "cnn.model", method="baseline")
    assert sum(each.size for each in load_model(path).classifier.weights.values()) == 746_369
    assert (predict(path, data[32:]).labels == data.labels[32:]).all()
    report = audit(data, path)
    assert report.classifier.features(report.parts["new tracks"].data).shape == (8, 32)


def test_without_pytorch_the_baseline_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    data = Dataset.of(np.array([tone(100), tone(200)]), ["a", "b"])
    with pytest.raises(InputError, match=r"pip install \"echobench\[cnn\]\""):
        train(data, "doppler", method="baseline")
