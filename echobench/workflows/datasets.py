"""Runs, images and campaigns as xarray objects. Large arrays are read only when they are used."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from echobench import notebook
from echobench.acquire.runfile.layout import EVENTS, POINTS, flag_names
from echobench.acquire.runfile.reader import BLOCK_BYTES, Indices, Run
from echobench.analysis.image import AXES, Image, check_image, is_image
from echobench.analysis.pipeline import picture_of
from echobench.errors import InputError
from echobench.io.arrays import dimensions, reading
from echobench.notes import tell
from echobench.workflows.campaign_folder import runs_in

SMALL_ROW_BYTES = 100


class Pictured(xr.Dataset):  # type: ignore[no-untyped-call]
    """A dataset that a notebook shows with its picture. What is computed from it has none."""

    __slots__ = ("_picture",)
    _picture: Callable[[], bytes]

    def _repr_html_(self) -> str:
        draw = getattr(self, "_picture", None)
        return (notebook.picture(draw) if draw else "") + super()._repr_html_()


def open_dataset(source: Run | str | Path) -> xr.Dataset:
    """A run of any rig, or an image. Floats of missing or damaged points read as NaN."""
    if not isinstance(source, Run) and Path(source).is_dir():
        raise InputError(f"{source} is a folder: open it with open_campaign")
    if not isinstance(source, Run) and is_image(Path(source)):
        return _image(Path(source).absolute())
    return _run(source if isinstance(source, Run) else Run(Path(source).absolute()))


def open_campaign(folder: str | Path) -> xr.DataTree:
    """A campaign as an xarray DataTree, with one child for each run, named as its file is."""
    return xr.DataTree.from_dict({run.path.stem: _run(run) for run in runs_in(Path(folder))})


@dataclass(frozen=True, eq=False)
class _Lazy(BackendArray):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Indices], NDArray[Any]]
    """Whole rows."""

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._take)

    def _take(self, key: tuple[Any, ...]) -> NDArray[Any]:
        """In blocks, so that one column of a long run takes little memory."""
        chosen = [np.arange(size)[each] for size, each in zip(self.shape, key, strict=True)]
        rows, *others = map(np.atleast_1d, chosen)
        values = np.empty([len(each) for each in (rows, *others)], self.dtype)
        size = max(1, BLOCK_BYTES // (1 + math.prod(self.shape[1:]) * self.dtype.itemsize))
        for start in range(0, len(rows), size):
            block = self.read(rows[start : start + size])
            for axis, each in enumerate(others, 1):
                if not np.array_equal(each, np.arange(self.shape[axis])):
                    block = block.take(each, axis)
            values[start : start + size] = block
        return values.reshape([len(each) for each in chosen if each.ndim])

    def variable(self, dims: tuple[str, ...], units: str) -> xr.Variable:
        return xr.Variable(dims, indexing.LazilyIndexedArray(self), {"units": units})


def _rows(run: Run, name: str, table: str, rows: Indices) -> NDArray[Any]:
    # The flags come first: a row that is written between the two reads then counts as missing.
    done = run.read(flag_names(table)[1], rows)
    # A checksum covers a point's whole row, which is too much to read for its time or its place.
    row_bytes = sum(run.extents[each].row_bytes for each in run.tables[table])
    if run.extents[name].row_bytes >= min(row_bytes / 100, SMALL_ROW_BYTES):
        arrays, sound = run.checked(rows, table)
        values, damaged = arrays[name], rows[done & ~np.array(sound)]
        done &= sound
        if len(damaged):
            tell(
                f"{run.path.name}: {len(damaged):,} damaged rows of {name}, from {damaged[0]} on, "
                "read as missing."
            )
    else:
        values = run.read(name, rows)
    values[~done] = np.nan if values.dtype.kind in "fc" else 0
    return values


def _run(run: Run) -> xr.Dataset:
    with reading(run.path), h5py.File(run.path, "r", locking=False) as file:
        layout = {
            name: (dimensions(file[name]), str(file[name].attrs.get("units", "1")))
            for name in run.extents
        }
    variables = {"done": xr.Variable(POINTS, run.read("done"))}
    coordinates: dict[str, Any] = {POINTS: np.arange(len(run)), "xyz": list("xyz")}
    for table, names in run.tables.items():
        done = run.done(table)
        for name in names if table == POINTS or len(done) else ():
            extent = run.extents[name]
            length = len(run) if table == POINTS else int(done[-1]) + 1
            read = partial(_rows, run, name, table)
            lazy = _Lazy((length, *extent.shape[1:]), extent.dtype, read)
            variables[name] = lazy.variable(*layout[name])
    written = {name for table, names in run.tables.items() for name in (*names, *flag_names(table))}
    for name in sorted(run.extents.keys() - written - {EVENTS}):
        dims, units = layout[name]
        coordinates[name] = constant = xr.Variable(dims, run.constant(name), {"units": units})
        if len(dims) == 1 and dims[0] not in (*coordinates, *variables):
            coordinates[dims[0]] = constant
    for axis, values in zip("xyz", coordinates["positions_m"].values.T, strict=True):
        coordinates[f"{axis}_m"] = xr.Variable(POINTS, values, {"units": "m"})
    plan = run.stored("plan")
    named = {key: plan[key] for key in ("label", "specimen") if key in plan}
    dataset = Pictured(variables, coordinates, run.attributes | named)
    dataset._picture = partial(picture_of, run)
    return dataset


def _planes(path: Path, created: Any, planes: Indices) -> NDArray[Any]:
    with reading(path), h5py.File(path, "r", locking=False) as file:
        if file.attrs.get("created") != created:
            raise InputError("it has been formed again since it was opened")
        return np.array([file["image"][plane] for plane in planes])


def _projection(path: Path) -> bytes:
    return Image.load(path)._repr_png_()


def _image(path: Path) -> xr.Dataset:
    with reading(path), h5py.File(path, "r", locking=False) as file:
        check_image(file)
        read = partial(_planes, path, file.attrs.get("created"))
        lazy = _Lazy(file["image"].shape, file["image"].dtype, read)
        axes = {name: (name, file[name][()], {"units": "m"}) for name in AXES}
        dataset = Pictured({"image": lazy.variable(AXES, "1")}, axes, dict(file.attrs))
    dataset._picture = partial(_projection, path)
    return dataset
