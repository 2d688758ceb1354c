"""Labelled examples, each in a group: a specimen or recording that a split must keep together."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echobench.errors import InputError

UNKNOWN = "unknown"
TEST = "test"
"""In an audit, the part that comes from outside the data."""
MAX_NPZ_BYTES = 16e9
Names = NDArray[np.str_]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Examples to learn or score, made by `Dataset.of`. A label or group may be left empty."""

    signals: Any
    """One entry to an example: an array with examples along its first axis, or a list."""
    labels: Names
    groups: Names
    simulated: NDArray[np.bool_]
    extras: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Further facts with one row to an example, such as `sample_rate_hz` or a site."""

    @classmethod
    def of(
        cls,
        /,
        signals: Any,
        labels: ArrayLike = "",
        groups: ArrayLike = "",
        simulated: ArrayLike = False,
        **extras: ArrayLike,
    ) -> Self:
        """A single label, group or extra value counts for every example."""
        count = len(signals)

        def column(name: str, values: ArrayLike) -> NDArray[Any]:
            array = np.asarray(values)
            if array.ndim == 0 or array.shape == (1,):
                return np.repeat(array, count)
            if len(array) != count:
                raise InputError(f"there are {count} signals and {len(array)} {name}")
            return array

        def names(name: str, values: ArrayLike) -> Names:
            array = column(name, values)
            if array.size != count:
                raise InputError(f"{name} must have one entry to a signal, not {array.shape}")
            return np.strings.strip(array.reshape(count).astype(str))

        named = names("labels", labels), names("groups", groups)
        further = {name: column(name, values) for name, values in extras.items()}
        return cls(signals, *named, column("simulated", simulated).astype(bool), further)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Signals of unlike shapes become a list. Only the extras that all parts have are kept."""
        parts = [part for part in parts if len(part)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        signals = [part.signals for part in parts]
        alike = all(
            isinstance(each, np.ndarray) and each.shape[1:] == signals[0].shape[1:]
            for each in signals
        )
        shared = [name for name in parts[0].extras if all(name in part.extras for part in parts)]
        return cls(
            np.concatenate(signals) if alike else [one for each in signals for one in each],
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.groups for part in parts]),
            np.concatenate([part.simulated for part in parts]),
            {name: np.concatenate([part.extras[name] for part in parts]) for name in shared},
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: NDArray[Any] | slice) -> Self:
        rows = np.arange(len(self))[chosen]
        stacked = isinstance(self.signals, np.ndarray)
        signals = self.signals[rows] if stacked else [self.signals[row] for row in rows]
        columns = self.labels[rows], self.groups[rows], self.simulated[rows]
        extras = {name: values[rows] for name, values in self.extras.items()}
        return type(self)(signals, *columns, extras)

    def with_signals(self, signals: Any) -> Self:
        """The same examples in another form, such as their features."""
        return replace(self, signals=signals)

    def filled(self, label: str = "", group: str = "") -> Self:
        """With `label` and `group` wherever none was given."""
        labels = np.where(self.labels == "", label, self.labels)
        return replace(self, labels=labels, groups=np.where(self.groups == "", group, self.groups))

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted(set(self.labels.tolist()) - {"", UNKNOWN}))

    @property
    def origin(self) -> str:
        if self.simulated.all():
            return "simulated"
        return "simulated and measured" if self.simulated.any() else "measured"

    def groups_per_class(self) -> dict[str, int]:
        return {name: len(set(self.groups[self.labels == name])) for name in self.classes}


def read_arrays(path: Path, limit_bytes: float = MAX_NPZ_BYTES) -> dict[str, NDArray[Any]]:
    """Every array of an .npz file. Pickled objects are refused, so nothing in it runs."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            assert archive.zip
            if sum(member.file_size for member in archive.zip.infolist()) > limit_bytes:
                raise InputError(f"{path} holds over {limit_bytes / 1e9:g} GB")
            return {name: np.asarray(archive[name]) for name in archive.files}
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not an .npz file of plain arrays ({error})") from None


def read_npz(path: Path) -> Dataset:
    """`signals`, and if present `labels`, `groups` and `simulated`.

    Any other key that is a single value, or has one row to an example, becomes an extra.
    """
    arrays = {name.lower(): values for name, values in read_arrays(path).items()}
    if "signals" not in arrays:
        raise InputError(f"{path} has no signals, only {', '.join(arrays) or 'nothing'}")
    signals = arrays.pop("signals")
    if signals.ndim < 2 or signals.dtype.kind not in "iufc" or not signals.size:
        raise InputError(f"{path}: signals must be numbers shaped (examples, ...)")
    if not (finite := np.isfinite(signals).reshape(len(signals), -1).any(axis=1)).all():
        raise InputError(f"{path}: signal {finite.argmin()} holds no finite value")
    columns = {
        name: values
        for name, values in arrays.items()
        if name in ("labels", "groups") or values.shape[:1] in ((), (1,), (len(signals),))
    }
    try:
        return Dataset.of(signals, **columns)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def in_order(values: Any) -> list[str]:
    """Site 2 before site 10."""
    return sorted(set(map(str, values)), key=lambda value: (value.isdigit() * len(value), value))
