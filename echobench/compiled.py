"""Numba's compiler, with a cache that notices when the code around a function changes."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from numba import njit

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function, **options: Any) -> _Function:
    """Compiles `function` at its first call, and again after any change to its folder's modules.

    So keep in that folder all that it calls, its constants, and the classes of its arguments.
    """
    # Numba watches only the function's own file, and unpickles an old cache before it checks its
    # age, which fails if a class was renamed. Under a new name, the old cache is never opened.
    function.__qualname__ += "_" + _digest(Path(inspect.getfile(function)).parent)
    dispatcher: _Function = njit(nogil=True, cache=True, **options)(function)
    return dispatcher


@cache
def _digest(folder: Path) -> str:
    sources = [path.read_bytes() for path in sorted(folder.glob("[!.]*.py"))]
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]
