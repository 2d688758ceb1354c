"""The files of the MAFAT radar challenge: a set is a pickle and a CSV of the same name."""

import csv
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.classify.dataset import Dataset
from echobench.errors import InputError
from echobench.io.pickles import read_pickled_arrays
from echobench.io.tables import TextTable, words
from echobench.process.doppler.spectra import FRAME, FRAMES

Columns = Mapping[str, NDArray[Any]]
PICKLED = ("segment_id", "iq_sweep_burst", "doppler_burst", "simulated")
CONDITIONS = "geolocation_type", "geolocation_id", "sensor_id", "snr_type", "date_index"
FACTS = "track_id", *CONDITIONS, "target_type"
CHOICES = {
    "snr_type": ("HighSNR", "LowSNR", "SynthSNR"),
    "target_type": ("human", "animal", "empty"),
}


def read_set(path: Path) -> Dataset:
    """`path` is either file of the pair. Without a CSV, the segments have no labels."""
    pickled = path if path.suffix.lower() == ".pkl" else path.with_suffix(".pkl")
    listed = path if path.suffix.lower() == ".csv" else path.with_suffix(".csv")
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
    table = TextTable.read(path)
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


def _cells(table: TextTable, name: str, column: int) -> NDArray[Any]:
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
    extras = {key: columns[key] for key in (*CONDITIONS, "doppler_burst") if key in columns}
    labels, simulated = columns.get("target_type", ""), columns.get("simulated", False)
    groups = np.strings.add(f"{name} ", columns[f"{name}_id"].astype(str))
    iq = columns["iq_sweep_burst"]
    return Dataset.of(iq, labels, groups, simulated, segment_id=ids, **extras)


def write_set(stem: Path, columns: Columns, facts: tuple[str, ...] = FACTS) -> None:
    with stem.with_suffix(".pkl").open("xb") as file:
        pickle.dump({name: columns[name] for name in PICKLED}, file, protocol=4)
    with stem.with_suffix(".csv").open("x", newline="", encoding="utf-8") as text:
        header = "segment_id", *facts
        csv.writer(text).writerows([header, *zip(*(columns[n] for n in header), strict=True)])
