import json
import pickle

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn import ensemble, linear_model, metrics, neural_network, svm, tree
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from echobench.classify.classifiers import Method, fit_features
from echobench.classify.dataset import Dataset, read_npz
from echobench.classify.estimators import freeze, softmax
from echobench.classify.evaluation import cross_validate
from echobench.classify.metrics import score, tsne
from echobench.classify.modelfile import HEADER, TrainedModel, Training
from echobench.classify.prediction import Prediction
from echobench.classify.splits import grouped_folds
from echobench.errors import InputError
from echobench.workflows.learning import load_examples


def blobs(classes=3, count=300, seed=0, spread=1.0):
    rng = np.random.default_rng(seed)
    truth = np.arange(count) % classes
    features = 2 * np.eye(classes, 6)[truth] + spread * rng.standard_normal((count, 6))
    labels = np.array(list("abcdef"))[truth]
    return Dataset.of(features.astype(np.float32), labels, np.arange(count) // 10)


ESTIMATORS = {
    "logistic": lambda: make_pipeline(StandardScaler(), PCA(5), linear_model.LogisticRegression()),
    "mlp": lambda: neural_network.MLPClassifier((8, 5), "tanh", solver="lbfgs", random_state=0),
    "tree": lambda: tree.DecisionTreeClassifier(max_depth=4, random_state=0),
    "extra trees": lambda: ensemble.ExtraTreesClassifier(10, random_state=0),
    "boosting": lambda: LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_frozen_estimators_give_scikit_learns_probabilities(name, classes):
    data, fresh = blobs(classes), blobs(classes, seed=1).signals
    fitted = ESTIMATORS[name]().fit(data.signals, data.labels)
    assert softmax(freeze(fitted)(fresh)) == pytest.approx(fitted.predict_proba(fresh), abs=4e-3)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("make", [svm.SVC, lambda: svm.SVC(kernel="linear"), svm.LinearSVC])
def test_frozen_margins_give_scikit_learns_labels(make, classes):
    data, fresh = blobs(classes), blobs(classes, seed=1).signals
    fitted = make().fit(data.signals, data.labels)
    agree = fitted.classes_[freeze(fitted, data.signals)(fresh).argmax(axis=1)] == fitted.predict(
        fresh
    )
    assert agree.mean() > 0.99


@pytest.mark.parametrize("gamma", ["scale", "auto", 0.3])
def test_a_frozen_kernel_is_as_wide_as_scikit_learns(gamma):
    data, fresh = blobs(2), blobs(2, seed=1).signals
    fitted = make_pipeline(PCA(3), svm.SVC(gamma=gamma)).fit(data.signals, data.labels)
    margins = freeze(fitted, data.signals)(fresh)[:, 1]
    assert margins == pytest.approx(fitted.decision_function(fresh), abs=1e-4)


def test_folds_keep_groups_whole_and_classes_spread():
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 20, 500)
    folds = grouped_folds((groups % 4).astype(str), groups.astype(str))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(500))
    for train, test in folds:
        assert not set(groups[train]) & set(groups[test])
        assert len(set(groups[test] % 4)) == 4


def test_cross_validation_is_not_flattered_by_a_groups_own_signature():
    class Nearest(Method):
        def fit(self, data):
            return fit_features(ESTIMATORS["extra trees"], data, calibration_folds=0)

    rng = np.random.default_rng(0)
    groups = np.arange(600) // 10
    signatures = rng.standard_normal((60, 6))[groups] + 0.01 * rng.standard_normal((600, 6))
    data = Dataset.of(signatures, groups % 2, groups)
    tested, prediction = cross_validate(Nearest(), data)
    assert tested.all()
    assert np.mean(prediction.best_labels == data.labels) < 0.7


def test_confidence_is_calibrated_and_outliers_are_unknown():
    def overconfident():
        return neural_network.MLPClassifier(30, solver="lbfgs", max_iter=60, random_state=0)

    classifier, fresh = fit_features(overconfident, blobs(count=600)), blobs(count=3000, seed=1)
    prediction = classifier.predict(fresh)
    raw = softmax(classifier.estimator(fresh.signals))
    before = score(fresh.labels, Prediction(prediction.classes, raw, prediction.known))
    assert score(fresh.labels, prediction).calibration_error < min(0.05, before.calibration_error)
    assert prediction.known.mean() > 0.98
    assert set(classifier.classify(fresh.signals + 8).labels) == {"unknown"}


def test_scores_equal_scikit_learns():
    data = blobs(seed=1)
    classifier = fit_features(ESTIMATORS["extra trees"], blobs(), unknown=False)
    prediction = classifier.predict(data)
    scores, answers = score(data.labels, prediction), prediction.labels
    assert (scores.confusion == metrics.confusion_matrix(data.labels, answers)).all()
    expected = metrics.precision_recall_fscore_support(data.labels, answers)[:3]
    assert np.allclose([scores.precision, scores.recall, scores.f_score], expected)
    area = metrics.roc_auc_score(data.labels == "b", prediction.probabilities[:, 1])
    assert scores.auc[1] == pytest.approx(area)


def test_tsne_keeps_classes_apart():
    data = blobs(count=60, spread=0.05)
    rows, places = tsne(data.signals[:, :3])
    distances = np.linalg.norm(places[:, None] - places, axis=2) + 1e9 * np.eye(60)
    assert (data.labels[rows][distances.argmin(axis=1)] == data.labels[rows]).all()


@pytest.fixture
def saved(tmp_path):
    data = blobs()
    classifier = fit_features(ESTIMATORS["extra trees"], data)
    model = TrainedModel("thz", "default", classifier, Training.of(data, ["blobs"]))
    model.save(tmp_path / "m.model")
    return model, tmp_path / "m.model"


def test_a_model_file_predicts_the_same_and_says_what_it_was_trained_on(saved):
    model, path = saved
    loaded, fresh = TrainedModel.load(path), blobs(seed=2)
    assert loaded.classifier.predict(fresh).to_json() == model.classifier.predict(fresh).to_json()
    assert loaded.describe()["trained_on"] == "measured"
    assert loaded.describe()["examples"] == {"a": 100, "b": 100, "c": 100}


def rewritten(path, change):
    arrays = dict(np.load(path))
    header = json.loads(arrays[HEADER].tobytes())
    change(header, arrays)
    arrays[HEADER] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(changed := path.with_suffix(".npz"), **arrays)
    return changed


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda header, _: header.update(format_version=99), "upgrade"),
        (lambda header, _: header["classifier"].update(kind="os.system"), "lacks"),
        (lambda _, arrays: arrays["array_4"].fill(10**6), "trees are broken"),
        (lambda _, arrays: arrays.update(array_0=np.array([{}])), "plain arrays"),
    ],
)
def test_a_bad_model_file_is_refused(saved, change, cause):
    with pytest.raises(InputError, match=cause):
        TrainedModel.load(rewritten(saved[1], change))


def test_a_pickle_is_no_model_and_is_not_written_over(saved):
    model, path = saved
    path.write_bytes(pickle.dumps({"a": 1}))
    with pytest.raises(InputError, match="not a model file"):
        TrainedModel.load(path)
    with pytest.raises(InputError, match="not a model"):
        model.save(path)


def test_an_npz_is_read_whatever_its_keys_case_and_label_type(tmp_path):
    np.savez(path := tmp_path / "a.npz", Signals=np.ones((2, 4)), LABELS=[b"a ", b"b"], rate=5.0)
    data = read_npz(path)
    assert data.labels.tolist() == ["a", "b"]
    assert data.extras["rate"].tolist() == [5, 5]
    np.savez(path, signals=np.ones((2, 4)), labels=[1, 2, 3])
    with pytest.raises(InputError, match="2 signals and 3 labels"):
        read_npz(path)


def test_data_may_be_filed_with_a_folder_to_a_class(tmp_path):
    for name in "human", "animal":
        (tmp_path / name).mkdir()
        signals = np.random.default_rng(0).normal(size=(2, 128, 64)).view(complex)
        np.savez(tmp_path / name / "a.npz", signals=signals, labels=name, cls=[1, 2])
        (tmp_path / name / "._a.npz").write_bytes(b"left by macOS")
    assert load_examples(tmp_path, "doppler").labels.tolist() == ["animal"] * 2 + ["human"] * 2
