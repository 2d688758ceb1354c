"""Reads arrays and plain values from a pickle, without unpickling it.

An unpickler that admits only NumPy's own functions still lets a file hand them arguments of its
choice. Here the opcodes are only parsed: nothing that the file names is imported or called.
"""

import pickletools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError

MAX_OPCODES = 20_000_000
MAX_DEPTH = 4
_ADMITTED = {
    "numpy.ndarray",
    "numpy.dtype",
    "numpy.multiarray._reconstruct",
    "numpy.multiarray.scalar",
    "numpy.numeric._frombuffer",
    "_codecs.encode",
    "builtins.complex",
    "builtins.bytes",
    "collections.OrderedDict",
}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_LITERALS = ("INT", "LONG", "FLOAT", "UNICODE", "BYTE", "STRING")


@dataclass(repr=False, eq=False)
class _Call:
    """What the pickle would have called, with which arguments, and the state it then sets."""

    name: str
    arguments: Any = None
    state: Any = None


def read_pickled_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """The pickle must hold a dict of arrays, numbers, strings, or lists of those."""
    try:
        table, arrays = _parse(path), _Arrays(budget=16 * path.stat().st_size + 10**6)
        if not isinstance(table, dict):
            raise InputError("it does not hold a dict")
        return {name: arrays.of(value) for name, value in table.items()}
    except InputError as error:
        raise InputError(f"{path} is refused: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, MemoryError):
        raise InputError(f"{path} is not a pickle of plain arrays, or is damaged") from None


def _parse(path: Path) -> Any:
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[int, Any] = {}

    def take(count: int | None) -> list[Any]:
        """That many items, or all since the last mark."""
        first = marks.pop() if count is None else len(stack) - count
        items, stack[first:] = stack[first:], []
        return items

    with path.open("rb") as file:
        for number, (opcode, argument, _) in enumerate(pickletools.genops(file)):
            if number > MAX_OPCODES:
                raise InputError(f"it has over {MAX_OPCODES:,} parts")
            match name := opcode.name:
                case "PROTO" | "FRAME" | "STOP" | "READONLY_BUFFER":
                    pass
                case "MARK":
                    marks.append(len(stack))
                case "PUT" | "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                    memo[len(memo) if argument is None else argument] = stack[-1]
                case "GET" | "BINGET" | "LONG_BINGET":
                    stack.append(memo[argument])  # type: ignore[index]
                case "EMPTY_LIST" | "EMPTY_TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3":
                    stack.append(take(len(opcode.stack_before)))
                case "LIST" | "TUPLE":
                    stack.append(take(None))
                case "APPEND" | "APPENDS":
                    items = take(1 if name == "APPEND" else None)
                    stack[-1].extend(items)
                case "EMPTY_DICT" | "DICT":
                    stack.append(_pairs(take(None if name == "DICT" else 0)))
                case "SETITEM" | "SETITEMS":
                    pairs = _pairs(take(2 if name == "SETITEM" else None))
                    stack[-1].update(pairs)
                case "GLOBAL" | "STACK_GLOBAL":
                    stack.append(_admit(".".join(argument.split() if argument else take(2))))
                case "REDUCE":
                    function, arguments = take(2)
                    ordered = function.name == "collections.OrderedDict" and arguments == []
                    stack.append({} if ordered else _Call(function.name, arguments))
                case "BUILD":
                    stack[-1].state = stack.pop()
                case _ if name in _CONSTANTS or any(kind in name for kind in _LITERALS):
                    stack.append(_CONSTANTS.get(name, argument))
                case _:
                    raise InputError(f"it holds more than data (opcode {name})")
    return stack.pop()


def _pairs(items: list[Any]) -> dict[str, Any]:
    if not all(isinstance(key, str) for key in items[::2]):
        raise InputError("a key in it is not text")
    return dict(zip(items[::2], items[1::2], strict=True))


def _admit(name: str) -> _Call:
    plain = name.replace("._core.", ".").replace(".core.", ".").replace("__builtin__", "builtins")
    if plain not in _ADMITTED:
        raise InputError(f"it holds more than data ({name[:80]!r}), and was not run")
    return _Call(plain)


@dataclass
class _Arrays:
    budget: int
    """Bytes that may yet be made. A pickle can name one part any number of times."""

    def of(self, value: Any, depth: int = 0) -> NDArray[Any]:
        if depth > MAX_DEPTH or isinstance(value, dict):
            raise InputError("its values are nested too deeply")
        if isinstance(value, _Call):
            array = self._rebuilt(value, depth)
        elif isinstance(value, list):
            parts = [self.of(item, depth + 1) for item in value]
            self._spend(len(parts) * max((part.nbytes for part in parts), default=0))
            array = np.array(parts)
        else:
            array = np.array("" if value is None else value)
        self._spend(array.nbytes + 8)
        if array.dtype.kind not in "biufcSU":
            raise ValueError
        return array

    def _spend(self, size: int) -> None:
        self.budget -= size
        if self.budget < 0:
            raise InputError("it would grow to many times its size")

    def _rebuilt(self, call: _Call, depth: int) -> NDArray[Any]:
        match call.name.rpartition(".")[2], call.arguments, call.state:
            case "_reconstruct", _, [_, list(shape), kind, fortran, data]:
                order = "F" if fortran else "C"
            case "_frombuffer", [data, kind, list(shape), "C" | "F" as order], None:
                pass
            case "_frombuffer", [data, kind, list(shape), "K", list(axes)], None:
                stored = _Call(call.name, [data, kind, shape, "C"])
                return self._rebuilt(stored, depth).transpose(axes)
            case "scalar", [kind, data], None:
                shape, order = [], "C"
            case "complex", [float(real), float(imaginary)], None:
                return np.array(complex(real, imaginary))
            case _:
                raise ValueError
        code, byte_order = kind.arguments[0], kind.state[1]
        if code in ("O4", "O8") and isinstance(data, list):
            items = self.of(data, depth)
            return items.reshape((*shape, *items.shape[1:]))
        if not (isinstance(code, str) and code[0] in "biufcSU" and code[1:].isdigit()):
            raise InputError("it holds an array that is neither numbers nor text")
        if isinstance(data, _Call):
            data = data.arguments[0].encode("latin-1") if data.arguments else b""
        array = np.frombuffer(data, np.dtype(code).newbyteorder(byte_order))
        return np.reshape(array, shape, "F" if order == "F" else "C")
