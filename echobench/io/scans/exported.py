"""Arrays that echobench exported, with what says which S-parameter each of them holds."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from echobench.acquire.parameters import array_names
from echobench.io.arrays import reading
from echobench.io.scans.cube import Cube
from echobench.io.scans.origin import Origin
from echobench.io.scans.settings import ImportSettings
from echobench.io.scans.source import Source
from echobench.io.stored import Array
from echobench.model import parse_toml

ORIGIN_ARRAY = "echobench_toml"
"""The bytes of an Origin's text. Unlike text, every format holds numbers alike."""


def read_arrays(path: Path, arrays: Mapping[str, Array], settings: ImportSettings) -> Source:
    """An array that is chosen with `data` is read as anyone's would be."""
    plain = {name: each for name, each in arrays.items() if name != ORIGIN_ARRAY}
    if ORIGIN_ARRAY not in arrays or settings.data:
        return Cube(path, plain, settings).source()
    with reading(path):
        text = arrays[ORIGIN_ARRAY].whole().astype(np.uint8).tobytes().decode()
    origin = Origin.parse(parse_toml(text, ORIGIN_ARRAY), ORIGIN_ARRAY)
    held = dict(zip(origin.names, array_names(origin.names), strict=True))
    names, sources = origin.choose(settings.parameters), []
    for array in map(held.__getitem__, names):
        data = array if array in plain else f"{array}_real,{array}_imag"
        own = settings.model_copy(update={"data": data, "parameter": None})
        sources.append(Cube(path, plain, own).source())
    blocks = (
        (parts[0][0], np.hstack([sweeps for _, sweeps in parts]))
        for parts in zip(*(each.blocks for each in sources), strict=True)
    )
    return origin.restore(replace(sources[0], blocks=blocks), names)
