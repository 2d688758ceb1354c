"""MATLAB files of both generations from one description, written without the product.

A dict is a struct, an object array a cell array, and a list of dicts a struct array.
"""

import struct

import h5py
import numpy as np
from scipy.io import savemat


def cells(values, depth):
    """The first `depth` axes as a cell array."""
    array = np.empty(values.shape[:depth], object)
    for index in np.ndindex(array.shape):
        array[index] = values[index]
    return array


def save_5(path, variables):
    def converted(value):
        if not isinstance(value, list):
            return value
        records = np.empty(len(value), [(name, object) for name in value[0]])
        for i, record in enumerate(value):
            records[i] = tuple(record.values())
        return records

    savemat(path, {name: converted(value) for name, value in variables.items()})


def save_73(path, variables):
    def write(group, name, value):
        if isinstance(value, dict | list):
            made, kind = group.create_group(name), "struct"
            for field in value if isinstance(value, dict) else value[0]:
                if isinstance(value, dict):
                    write(made, field, value[field])
                else:
                    references = [[refer(record[field])] for record in value]
                    made.create_dataset(field, data=references, dtype=h5py.ref_dtype)
        elif isinstance(value, str):
            made, kind = (
                group.create_dataset(name, data=[[ord(c)] for c in value], dtype="u2"),
                "char",
            )
        elif (value := np.atleast_2d(value).T.copy()).dtype == object:
            references = np.reshape([refer(cell) for cell in value.flat], value.shape)
            made, kind = group.create_dataset(name, data=references, dtype=h5py.ref_dtype), "cell"
        else:
            parts = [("real", "f8"), ("imag", "f8")] if value.dtype.kind == "c" else value.dtype
            made, kind = group.create_dataset(name, data=value.view(parts)), "double"
        made.attrs["MATLAB_class"] = np.bytes_(kind)
        return made

    def refer(value):
        holder = file.require_group("#refs#")
        return write(holder, str(len(holder)), value).ref

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            write(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def append_object(path, name, kind):
    """A string, date or table as MATLAB stores it before v7.3: an opaque element, of class 17."""

    def element(code, data):
        return struct.pack("<II", code, len(data)) + data + bytes(-len(data) % 8)

    def matrix(class_, *parts):
        return element(14, element(6, struct.pack("<II", class_, 0)) + b"".join(parts))

    size, numbers = element(5, struct.pack("<ii", 6, 1)), element(6, bytes(24))
    names = (element(1, text.encode()) for text in (name, "MCOS", kind))
    with path.open("ab") as file:
        file.write(matrix(17, *names, matrix(13, size, element(1, b""), numbers)))
