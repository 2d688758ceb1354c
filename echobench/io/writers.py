"""Writers of other programs' formats. They take an xarray dataset, and read it in blocks."""

import math
import re
import zipfile
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr
from numpy.lib import format as npy
from numpy.typing import NDArray

from echobench.process.gaps import pitch_of, slabs_of
from echobench.process.numerics import Floats, slices

BLOCK_BYTES = 8_000_000
BLOCK_ROWS = 200_000
LARGEST_PLAIN_MAT_BYTES = 256_000_000
_MATLAB_CLASSES = {"float32": "single", "float64": "double", "bool": "logical"}


def _blocks(variable: xr.Variable) -> Iterator[tuple[slice, NDArray[Any]]]:
    for rows in slices(len(variable), BLOCK_BYTES * len(variable) // max(variable.nbytes, 1)):
        yield rows, variable[rows].values


def _numeric(dataset: xr.Dataset) -> dict[str, xr.Variable]:
    """Without the coordinates that only repeat another array."""
    spare = {"x_m", "y_m", "z_m"} if "positions_m" in dataset.variables else set()
    for dimension in dataset.dims:
        beside = (each for name, each in dataset.coords.items() if name != dimension)
        if any(each.dims == (dimension,) and each.equals(dataset[dimension]) for each in beside):
            spare.add(str(dimension))
    kept = {str(name): each for name, each in dataset.variables.items() if name not in spare}
    return {name: each for name, each in kept.items() if each.dtype.kind in "biufc"}


def write_npz(dataset: xr.Dataset, path: Path) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, variable in _numeric(dataset).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                layout = {"descr": variable.dtype.str, "fortran_order": False}
                npy.write_array_header_1_0(file, layout | {"shape": variable.shape})
                for _, block in _blocks(variable):
                    file.write(block.tobytes())
        for name, value in dataset.attrs.items():
            with archive.open(f"info_{name}.npy", "w") as file:
                npy.write_array(file, np.asarray(value), allow_pickle=False)


def write_mat(dataset: xr.Dataset, path: Path) -> None:
    """Version 5, which every reader opens, or for a large file version 7.3, which streams."""
    from scipy.io import savemat

    variables = {re.sub(r"\W", "_", name): each for name, each in _numeric(dataset).items()}
    if sum(each.nbytes for each in variables.values()) > LARGEST_PLAIN_MAT_BYTES:
        _write_mat_73(variables, dataset.attrs, path)
        return
    arrays = {name: each.values for name, each in variables.items()}
    with path.open("wb") as file:
        savemat(file, arrays | {"info": dataset.attrs}, oned_as="column")


def _write_mat_73(variables: dict[str, xr.Variable], info: dict[Any, Any], path: Path) -> None:
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, variable in variables.items():
            part = np.empty(0, variable.dtype).real.dtype
            stored = np.dtype([("real", part), ("imag", part)] if part != variable.dtype else part)
            stored = np.dtype("u1") if part.kind == "b" else stored
            # MATLAB is column-major, and has no array of one dimension.
            shape = (*variable.shape, 1)[: max(variable.ndim, 2)]
            rows = min(len(variable), max(1, 2**20 * len(variable) // variable.nbytes))
            dataset = file.create_dataset(name, shape[::-1], stored, chunks=(*shape[:0:-1], rows))
            dataset.attrs["MATLAB_class"] = np.bytes_(_MATLAB_CLASSES.get(part.name, part.name))
            for at, block in _blocks(variable):
                transposed = np.ascontiguousarray(block.reshape(-1, *shape[1:]).T)
                dataset[..., at] = transposed.view(stored)
        group = file.create_group("info")
        group.attrs["MATLAB_class"] = np.bytes_("struct")
        for name, value in info.items():
            codes = np.frombuffer((str(value) or " ").encode("utf-16-le"), "<u2")
            text = group.create_dataset(name, data=codes[:, None])
            text.attrs.update(MATLAB_class=np.bytes_("char"), MATLAB_int_decode=np.int32(2))
    with path.open("r+b") as plain:
        plain.write(b"MATLAB 7.3 MAT-file, HDF5 schema 1.00 .".ljust(116) + bytes(8) + b"\0\2IM")


def _real_parts(name: str, values: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """For formats with no complex type."""
    if np.iscomplexobj(values):
        return {f"{name}_real": values.real, f"{name}_imag": values.imag}
    return {name: values.astype("i1") if values.dtype == bool else values}


def write_netcdf(dataset: xr.Dataset, path: Path) -> None:
    import h5netcdf

    with h5netcdf.File(path, "w") as file:
        file.dimensions = {str(name): size for name, size in dataset.sizes.items()}
        file.attrs.update(dataset.attrs)
        for name, variable in dataset.variables.items():
            if variable.dtype.kind not in "biufc":
                continue
            beside = [str(key) for key in dataset[name].coords if key not in dataset.dims]
            for part, empty in _real_parts(str(name), np.empty(0, variable.dtype)).items():
                target = file.create_variable(part, variable.dims, empty.dtype)
                target.attrs.update(variable.attrs)
                if beside and name in dataset.data_vars:
                    target.attrs["coordinates"] = " ".join(beside)
            for rows, block in _blocks(variable):
                for part, values in _real_parts(str(name), block).items():
                    file.variables[part][rows] = values


def write_long_csv(dataset: xr.Dataset, path: Path) -> None:
    """One row for each value of the largest array, with whatever else varies along its axes."""
    columns = spread_xyz(_numeric(dataset))
    largest = max(columns.values(), key=lambda each: (each.size, each.ndim))
    dims, shape = largest.dims, largest.shape
    columns = {name: each for name, each in columns.items() if set(each.dims) <= set(dims)}
    counted = [d for d in dims if d not in dataset.coords]
    columns |= {str(d): xr.Variable(d, np.arange(dataset.sizes[d])) for d in counted}
    ordered = sorted(columns, key=lambda name: _column_order(name, columns[name], dims))
    with path.open("w", encoding="utf-8", newline="") as file:
        for rows in slices(shape[0], BLOCK_ROWS // math.prod(shape[1:])):
            cells, whole = {}, (rows.stop - rows.start, *shape[1:])
            for name in ordered:
                block = columns[name].isel({dims[0]: rows}, missing_dims="ignore")
                aligned = block.values.reshape([block.sizes.get(d, 1) for d in dims])
                for part, values in _real_parts(name, aligned).items():
                    # NumPy writes the fewest digits that read back the same.
                    text = values.astype(str).astype(object)
                    cells[part] = np.broadcast_to(text, whole).ravel().tolist()
            if not rows.start:
                file.write(",".join(cells) + "\n")
            file.writelines(",".join(row) + "\n" for row in zip(*cells.values(), strict=True))


def spread_xyz(variables: dict[str, xr.Variable]) -> dict[str, xr.Variable]:
    """`positions_m` becomes `x_m`, `y_m` and `z_m`, and `readback_m` `readback_x_m` and so on."""
    columns = {}
    for name, variable in variables.items():
        if "xyz" not in variable.dims:
            columns[name] = variable
            continue
        stem = name.removesuffix("m").replace("positions_", "").replace("receivers", "receiver")
        columns |= {f"{stem}{axis}_m": variable.isel(xyz=i) for i, axis in enumerate("xyz")}
    return columns


def _column_order(name: str, variable: xr.Variable, dims: Sequence[Hashable]) -> tuple[Any, ...]:
    last = max(map(list(dims).index, variable.dims))
    return last, variable.ndim, name not in dims, name not in ("x_m", "y_m", "z_m")


def write_vtk(dataset: xr.Dataset, path: Path) -> None:
    """An image as a VTK grid in millimetres, which ParaView opens."""
    image = dataset["image"].values
    x, y, z = (1e3 * dataset[name].values for name in dataset["image"].dims)
    if gaps := [slab.start for slab in slabs_of(x)[1:]]:
        # A viewer interpolates between planes. Empty ones at its sides keep a gap empty.
        margin, ends = pitch_of(x) / 2, np.repeat(gaps, 2)
        sides = np.ravel([(x[gap - 1] + margin, x[gap] - margin) for gap in gaps])
        image, x = np.insert(image, ends, 0, axis=0), np.insert(x, ends, sides)
    grid = _rectilinear_grid(x, y, z) if gaps else _structured_points(x, y, z)
    amplitude = np.abs(image)
    level = 20 * np.log10(np.maximum(amplitude / (amplitude.max() or 1), 1e-6))
    arrays = {"amplitude": amplitude, "level_db": level, "real": image.real, "imag": image.imag}
    with path.open("wb") as file:
        file.write(b"# vtk DataFile Version 3.0\nSAR image, in mm\nBINARY\n" + grid)
        file.write(f"POINT_DATA {image.size}\n".encode())
        for name, values in arrays.items():
            file.write(f"SCALARS {name} float 1\nLOOKUP_TABLE default\n".encode())
            file.write(values.astype(">f4").tobytes(order="F") + b"\n")


def _structured_points(*axes: Floats) -> bytes:
    spacing = [np.ptp(axis) / (len(axis) - 1) if len(axis) > 1 else 1.0 for axis in axes]
    return (
        "DATASET STRUCTURED_POINTS\nDIMENSIONS {} {} {}\n".format(*map(len, axes))
        + "ORIGIN {:.12g} {:.12g} {:.12g}\n".format(*(axis[0] for axis in axes))
        + "SPACING {:.12g} {:.12g} {:.12g}\n".format(*spacing)
    ).encode()


def _rectilinear_grid(*axes: Floats) -> bytes:
    grid = "DATASET RECTILINEAR_GRID\nDIMENSIONS {} {} {}\n".format(*map(len, axes)).encode()
    for name, axis in zip("XYZ", axes, strict=True):
        grid += f"{name}_COORDINATES {len(axis)} double\n".encode()
        grid += axis.astype(">f8").tobytes() + b"\n"
    return grid
