"""The files of the MAFAT radar challenge: a set is a pickle and a CSV of the same name."""

import csv
import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.acquire.formats.text import Table, words
from echobench.classify.dataset import Dataset
from echobench.classify.modelfile import TrainedModel
from echobench.errors import InputError
from echobench.files import replacing, require_new, require_new_folder
from echobench.folders import new_folder
from echobench.process.doppler.spectra import FRAME, FRAMES
from echobench.rigs.doppler.pickles import read_pickled_arrays
from echobench.rigs.recognition import find_recognizer, load_model

Columns = Mapping[str, NDArray[Any]]
PICKLED = ("segment_id", "iq_sweep_burst", "doppler_burst", "simulated")
FACTS = (
    "track_id", "geolocation_type", "geolocation_id", "sensor_id", "snr_type", "date_index",
    "target_type",
)  # fmt: skip
CHOICES = {
    "snr_type": ("HighSNR", "LowSNR", "SynthSNR"),
    "target_type": ("human", "animal", "empty"),
}


def read_set(path: Path) -> Dataset:
    """`path` is either file of the pair. Without a CSV, the segments have no labels."""
    pickled, listed = (
        path if path.suffix.lower() == suffix else path.with_suffix(suffix)
        for suffix in (".pkl", ".csv")
    )
    columns = read_pickled_arrays(pickled)
    if missing := [name for name in PICKLED[:2] if name not in columns]:
        raise InputError(f"{pickled} has no {missing[0]}")
    ids, iq = columns["segment_id"], columns["iq_sweep_burst"]
    if ids.ndim != 1 or iq.shape != (len(ids), FRAME, FRAMES) or iq.dtype.kind != "c":
        raise InputError(f"{pickled}: iq_sweep_burst must be complex, (segments, 128, 32)")
    if ids.dtype.kind not in "iu":
        raise InputError(f"{pickled}: segment_id must hold whole numbers")
    if listed.exists():
        columns |= read_facts(listed, ids)
    return to_dataset(columns)


def read_facts(path: Path, ids: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """The CSV's columns, in the order of the segment numbers `ids`."""
    table = Table.read(path)
    place = {"_".join(words(name)): number for number, name in enumerate(table.header)}
    if "segment_id" not in place:
        raise InputError(f"{path} has no column segment_id")
    row_of: dict[float, int] = {}
    for row, number in enumerate(table.numbers(place["segment_id"]).tolist()):
        if row_of.setdefault(number, row) != row:
            raise table.wrong(row, place["segment_id"], "is listed twice")
    if unlisted := [number for number in ids.tolist() if number not in row_of]:
        raise InputError(f"{path} has no row for segment {unlisted[0]} of its pickle")
    rows = [row_of[number] for number in ids.tolist()]
    return {name: _cells(table, name, place[name])[rows] for name in FACTS if name in place}


def _cells(table: Table, name: str, column: int) -> NDArray[Any]:
    if name.endswith(("_id", "_index")):
        return np.array([f"{number:.15g}" for number in table.numbers(column).tolist()])
    if name not in CHOICES:
        return np.strings.upper(np.array(table.columns[column]))
    spelled = {choice.lower(): choice for choice in (*CHOICES[name], "")}
    cells = ["".join(words(cell)) for cell in table.columns[column]]
    for row, cell in enumerate(cells):
        if cell not in spelled:
            raise table.wrong(row, column, f"is not {' or '.join(CHOICES[name])}")
    return np.array([spelled[cell] for cell in cells])


def to_dataset(columns: Columns) -> Dataset:
    """A track is a group. A segment of no known track is one by itself."""
    ids, name = columns["segment_id"], "track" if "track_id" in columns else "segment"
    extras = {key: columns[key] for key in (*FACTS[1:-1], "doppler_burst") if key in columns}
    return Dataset.of(
        columns["iq_sweep_burst"], columns.get("target_type", ""),
        np.strings.add(f"{name} ", columns[f"{name}_id"].astype(str)),
        columns.get("simulated", False), segment_id=ids, **extras,
    )  # fmt: skip


def write_set(stem: Path, columns: Columns, facts: tuple[str, ...] = FACTS) -> None:
    with stem.with_suffix(".pkl").open("xb") as file:
        pickle.dump({name: columns[name] for name in PICKLED}, file, protocol=4)
    with stem.with_suffix(".csv").open("x", newline="", encoding="utf-8") as text:
        header = "segment_id", *facts
        csv.writer(text).writerows([header, *zip(*(columns[n] for n in header), strict=True)])


def write_simulated_sets(folder: str | Path, seed: int = 0, scale: float = 1.0) -> dict[str, int]:
    """Write the five sets, and the test set again with its labels under answers/.

    Returns the number of segments in each.
    """
    from echobench.acquire.runfile.layout import require_room
    from echobench.simulators.doppler.sets import challenge_sets

    folder = Path(folder)
    if not (0 < scale <= 10 and 0 <= seed < 10**6):
        raise InputError("the scale must be over 0 and at most 10, and the seed under a million")
    require_new_folder(folder)
    require_room(folder, round(scale * 6e8))
    sets = challenge_sets(seed, scale)
    with new_folder(folder) as draft:
        for name, columns in sets.items():
            write_set(draft / name, columns, ("snr_type",) if name == "test" else FACTS)
        (draft / "answers").mkdir()
        write_set(draft / "answers" / "test", sets["test"])
    return {name: len(columns["segment_id"]) for name, columns in sets.items()}


def submit(model: TrainedModel | str | Path, test: str | Path, out: str | Path) -> int:
    """Write the challenge's zip: for each segment, the probability that it is human and not
    animal. Returns the number of segments."""
    model, path = load_model(model), Path(out)
    if model.rig != "doppler" or not {"human", "animal"} <= set(model.classifier.classes):
        raise InputError("a submission takes a Doppler model that knows human and animal")
    require_new(path)
    data = find_recognizer(model.rig).method(model.method).prepare(read_set(Path(test)))
    ids, prediction = data.extras["segment_id"], model.classifier.predict(data)
    human, animal = (
        prediction.probabilities[:, prediction.classes.index(name)].astype(float) + 1e-30
        for name in ("human", "animal")
    )
    rows = zip(ids.tolist(), (human / (human + animal)).tolist(), strict=True)
    text = "segment_id,prediction\n" + "".join(f"{number},{chance}\n" for number, chance in rows)
    with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("submission.csv", text)
    return len(ids)
