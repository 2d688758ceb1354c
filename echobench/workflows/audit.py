"""Audit a data set, with a model that exists or with one that is trained for the purpose."""

from collections.abc import Sequence

import numpy as np

from echobench.analysis.recognizer import ModelSource, find_recognizer, load_model
from echobench.analysis.result import DEFAULT
from echobench.classify.audit import EVERY, Audit, leaky_and_honest
from echobench.classify.dataset import TEST, UNKNOWN
from echobench.errors import InputError
from echobench.workflows.learning import Data, load_examples

SITES = ("geolocation_id", "site")
FACETS = ("snr_type", "snr", *SITES)


def audit(
    data: Data,
    model: ModelSource | None = None,
    *,
    test: Data | None = None,
    rig: str = "doppler",
    method: str = DEFAULT,
    by: Sequence[str] = (),
) -> Audit:
    """A data set's balance and leaks, and a model's AUC by SNR and site.

    With a model, the examples are parted by whether it was trained on their track.
    With none, `method` is trained once and tested twice: on a leaky split, which shares tracks
    with training, and on an honest one. That is `test` if it has labels, or else sites held out.
    `by` names further columns of the data to break the figures down by.
    """
    loaded = load_model(model) if model else None
    rig, method = (loaded.rig, loaded.method) if loaded else (rig.lower(), method.lower())
    examples = load_examples(data, rig, method, model=loaded)
    if missing := [name for name in by if name not in examples.extras]:
        raise InputError(f"the data has no {missing[0]}, only {', '.join(examples.extras)}")
    if wide := [name for name in by if examples.extras[name].ndim > 1]:
        raise InputError(f"{wide[0]} has several values to an example, so it cannot part them")
    parts = {TEST: load_examples(test, rig, method, model=loaded)} if test else {}
    if loaded:
        classifier = loaded.classifier
        taught = loaded.training.all_groups
        seen = np.isin(examples.groups, taught)
        parts = {"tracks it was trained on": examples[seen], "new tracks": examples[~seen], **parts}
    else:
        if not (labelled := ~np.isin(examples.labels, ["", UNKNOWN])).any():
            raise InputError("no example has a label")
        examples = examples if labelled.all() else examples[labelled]
        if test and parts[TEST].classes:
            leaky = np.arange(0, len(examples), EVERY)
            rows = np.delete(np.arange(len(examples)), leaky)
        else:
            sites = next((examples.extras[key] for key in SITES if key in examples.extras), None)
            rows, leaky, honest = leaky_and_honest(examples, sites)
            parts = {"honest split": examples[honest], **parts}
        training = examples[rows]
        classifier = find_recognizer(rig).method(method).fit(training)
        taught = training.groups.tolist()
        parts = {"training": training, "leaky split": examples[leaky], **parts}
    return Audit(classifier, taught, parts, list(dict.fromkeys([*FACETS, *by])))
