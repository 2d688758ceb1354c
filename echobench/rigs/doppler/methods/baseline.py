"""The MAFAT radar challenge's baseline: a convolutional network, which needs PyTorch."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from echobench.classify.classifiers import Classifier, Method
from echobench.classify.dataset import Dataset
from echobench.classify.estimators import Matrix
from echobench.classify.features import FeatureSet
from echobench.classify.prediction import Prediction
from echobench.errors import InputError
from echobench.process.doppler.baseline import baseline_spectrogram
from echobench.process.doppler.spectra import FRAME, SEGMENT, segment_frames
from echobench.rigs.doppler.examples import Grid, as_signals, is_iq
from echobench.rigs.doppler.methods.gaits import EMPTY, spectra_of, walker

EPOCHS, BATCH, LEARNING_RATE = 10, 16, 1e-3
PENALTY = 0.01
"""Keras's "l2", which the baseline puts on the convolutions' biases and the hidden dense layers."""


def require_torch() -> Any:
    try:
        import torch
    except ImportError:
        raise InputError('the baseline needs PyTorch: pip install "echobench[cnn]"') from None
    return torch


def network() -> Any:
    """From (segment, 1, 126, 32) to the logit of the second class."""
    nn = require_torch().nn
    first = nn.Conv2d(1, 16, 3), nn.ReLU(), nn.MaxPool2d(2)
    second = nn.Conv2d(16, 32, 3), nn.ReLU(), nn.MaxPool2d(2)
    dense = nn.Linear(32 * 30 * 6, 128), nn.ReLU(), nn.Linear(128, 32), nn.ReLU()
    return nn.Sequential(*first, *second, nn.Flatten(), *dense, nn.Linear(32, 1))


@dataclass(frozen=True, eq=False)
class Cnn(Classifier, kind="doppler.cnn"):
    classes: tuple[str, ...]
    weights: dict[str, Matrix]

    def predict(self, data: Dataset) -> Prediction:
        second = (1 + np.tanh(self._outputs(data, slice(None))[:, 0].astype(float) / 2)) / 2
        both = np.column_stack([1 - second, second])
        return Prediction(self.classes, both, np.ones(len(data), bool))

    def features(self, data: Dataset) -> Matrix:
        """The last hidden layer."""
        return self._outputs(data, slice(-1))

    def _outputs(self, data: Dataset, layers: slice) -> Matrix:
        torch, net = require_torch(), network()
        try:
            net.load_state_dict({name: torch.tensor(each) for name, each in self.weights.items()})
        except RuntimeError:
            raise InputError(
                "the model's weights do not fit the baseline's network: train it again"
            ) from None
        with torch.no_grad():
            batches = torch.from_numpy(data.signals)[:, None].split(256)
            return np.concatenate([net[layers](batch).numpy() for batch in batches])


def fit_cnn(data: Dataset) -> Cnn:
    """`data` holds the baseline's spectrograms, of two classes."""
    if len(classes := data.classes) != 2:
        raise InputError(f"the baseline tells two classes apart, not {', '.join(classes)}")
    torch = require_torch()
    images = torch.from_numpy(data.signals)[:, None]
    truth = torch.from_numpy(data.labels == classes[1]).float()[:, None]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        net = network()
        for name, values in net.named_parameters():
            (torch.nn.init.zeros_ if "bias" in name else torch.nn.init.xavier_normal_)(values)
        orders = [torch.randperm(len(data)) for _ in range(EPOCHS)]
    net.to(memory_format=torch.channels_last)
    penalised = [net[0].bias, net[3].bias, net[7].weight, net[9].weight]
    free = [each for each in net.parameters() if all(each is not one for one in penalised)]
    groups = [{"params": penalised, "weight_decay": 2 * PENALTY}, {"params": free}]
    adam = torch.optim.Adam(groups, LEARNING_RATE, eps=1e-7)
    # Weights that the penalty drives towards zero would otherwise slow every step tenfold.
    torch.set_flush_denormal(True)
    try:
        for rows in (rows for order in orders for rows in order.split(BATCH)):
            adam.zero_grad()
            logits = net(images[rows])
            torch.nn.functional.binary_cross_entropy_with_logits(logits, truth[rows]).backward()
            adam.step()
    finally:
        torch.set_flush_denormal(False)
    weights = {name: each.contiguous().numpy() for name, each in net.state_dict().items()}
    return Cnn(classes, weights)


def _spectrograms(data: Dataset) -> Dataset:
    """Of each example's first segment. With no `doppler_burst`, the line is tracked here."""
    signals, images = as_signals(data), []
    for rows, segments in Grid(min(SEGMENT, *map(len, signals.signals))).batches(signals):
        frames = segment_frames(segments)
        if "doppler_burst" in data.extras:
            burst = data.extras["doppler_burst"][rows]
        else:
            burst = np.rint(spectra_of(segments).line.bins).astype(int) % FRAME
        if burst.shape != frames.shape[:2]:
            raise InputError("doppler_burst must have 32 entries to a segment")
        images.append((rows, baseline_spectrogram(frames.transpose(0, 2, 1), burst)))
    rows, stacked = map(np.concatenate, zip(*images, strict=True))
    return data.with_signals(stacked[np.diff(rows, prepend=-1) > 0])


SPECTROGRAMS = FeatureSet(
    "doppler.baseline", 1, walker, lambda iq: _spectrograms(Dataset.of(iq)).signals
)


class BaselineMethod(Method):
    def feature_set(self, classifier: Classifier) -> FeatureSet:
        return SPECTROGRAMS

    def prepare(self, data: Dataset) -> Dataset:
        require_torch()
        if not is_iq(data):
            raise InputError("the baseline takes I/Q, not maps: use the default method")
        return _spectrograms(data)

    def fit(self, data: Dataset) -> Classifier:
        return fit_cnn(data[data.labels != EMPTY] if len(data.classes) > 2 else data)
