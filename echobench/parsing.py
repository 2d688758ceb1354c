"""TOML and JSON, within limits that keep any text quick to read and safe to walk through."""

import json
import re
import tomllib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from echobench.errors import InputError

MAX_TOML_BYTES = 1_000_000
MAX_JSON_BYTES = 250_000_000
MAX_DEPTH = 32
"""Of tables and lists inside one another."""
MAX_DIGITS = 100
MAX_KEY_LENGTH = 200
"""In TOML. A campaign splits even a quoted key at its dots, so this bounds a depth too."""

# One that is never closed matches too, so that no part of the text is searched twice.
_STRING_OR_COMMENT = re.compile(
    r'''"""(?:[^"\\]|\\.|"(?!""))*+"{0,5}'''
    r"""|'''(?:[^']|'(?!''))*+'{0,5}"""
    r"""|"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?|#[^\n]*""",
    re.DOTALL,
)
_DEEP_KEY = re.compile(rf"(?:\.[\w \t-]*+){{{MAX_DEPTH}}}")
_LONG_NUMBER = re.compile(rf"\b\d\w{{{MAX_DIGITS}}}")
_TYPESET = re.compile("[\u00a0\u202f\u2018-\u201e]")


def load_toml(text: str, source: str) -> dict[str, Any]:
    """`source` names the text in messages."""
    if len(text) > MAX_TOML_BYTES:
        raise _too_large(source, MAX_TOML_BYTES)
    # The limits cannot wait for tomllib, whose time grows with the square of a key's depth.
    bare = _STRING_OR_COMMENT.sub(lambda found: "s" + "\n" * found[0].count("\n"), text)
    refusals = {_DEEP_KEY: _too_deep, _LONG_NUMBER: _too_many_digits, _TYPESET: _typeset}
    for pattern, refusal in refusals.items():
        if found := pattern.search(bare):
            line = bare.count("\n", 0, found.start()) + 1
            raise refusal(f"{source}, line {line},")
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{source} is not valid TOML: {shortened(str(error))}") from None
    except RecursionError:
        raise _too_deep(source) from None
    levels = list(_levels(table))
    if len(levels) > MAX_DEPTH:
        raise _too_deep(source)
    keys = (key for each in chain(*levels) if isinstance(each, dict) for key in each)
    if any(len(key) > MAX_KEY_LENGTH for key in keys):
        raise InputError(f"{source} has a key of over {MAX_KEY_LENGTH} characters")
    return table


def load_json(text: str | bytes, source: str) -> Any:
    """`source` names the text in messages."""

    def whole_number(digits: str) -> int:
        if len(digits.lstrip("-")) > MAX_DIGITS:
            raise _too_many_digits(source)
        return int(digits)

    if len(text) > MAX_JSON_BYTES:
        raise _too_large(source, MAX_JSON_BYTES)
    try:
        value = json.loads(text, parse_int=whole_number)
    except (json.JSONDecodeError, UnicodeDecodeError):
        raise InputError(f"{source} is damaged") from None
    except RecursionError:
        raise _too_deep(source) from None
    # Our JSON files hold whole plans and benches, a few levels down.
    if len(list(_levels(value))) > 2 * MAX_DEPTH:
        raise _too_deep(source)
    return value


def read_json(path: Path) -> Any:
    if path.stat().st_size > MAX_JSON_BYTES:
        raise _too_large(str(path), MAX_JSON_BYTES)
    return load_json(path.read_bytes(), str(path))


def shortened(text: str, length: int = 400) -> str:
    """For a message that quotes input of any length. Its start and its end tell the cause."""
    return text if len(text) <= length else f"{text[: length // 2]} ... {text[-length // 2 :]}"


def _levels(value: Any) -> Iterator[list[Any]]:
    """The tables and lists at each depth, from the outside in."""
    level = [value]
    while level := [each for each in level if isinstance(each, dict | list)]:
        yield level
        contents = (each.values() if isinstance(each, dict) else each for each in level)
        level = list(chain.from_iterable(contents))


def _too_large(source: str, limit_bytes: int) -> InputError:
    return InputError(f"{source} is over the limit of {limit_bytes / 1e6:g} MB")


def _too_deep(source: str) -> InputError:
    return InputError(f"{source} is nested over {MAX_DEPTH} deep")


def _too_many_digits(source: str) -> InputError:
    return InputError(f"{source} has a number of over {MAX_DIGITS} digits")


def _typeset(source: str) -> InputError:
    return InputError(f"{source} has a no-break space or a curly quotation mark: type it again")
