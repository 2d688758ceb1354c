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
_TOO_DEEP = f"is nested over {MAX_DEPTH} deep"
_TOO_MANY_DIGITS = f"has a number of over {MAX_DIGITS} digits"
_REFUSED_IN_TOML = {
    rf"(?:\.[\w \t-]*+){{{MAX_DEPTH}}}": _TOO_DEEP,
    rf"\b\d\w{{{MAX_DIGITS}}}": _TOO_MANY_DIGITS,
    "[\u00a0\u202f\u2018-\u201e]": "has a no-break space or a curly quotation mark: type it again",
}


def require_within(limit_bytes: int, size: int, source: object) -> None:
    if size > limit_bytes:
        raise InputError(f"{source} is over the limit of {limit_bytes / 1e6:g} MB")


def load_toml(text: str, source: str) -> dict[str, Any]:
    """`source` names the text in messages."""
    require_within(MAX_TOML_BYTES, len(text), source)
    # The limits cannot wait for tomllib, whose time grows with the square of a key's depth.
    bare = _STRING_OR_COMMENT.sub(lambda found: "s" + "\n" * found[0].count("\n"), text)
    for pattern, cause in _REFUSED_IN_TOML.items():
        if found := re.search(pattern, bare):
            line = bare.count("\n", 0, found.start()) + 1
            raise InputError(f"{source}, line {line}, {cause}")
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{source} is not valid TOML: {shortened(str(error))}") from None
    except RecursionError:
        raise InputError(f"{source} {_TOO_DEEP}") from None
    levels = list(_levels(table))
    if len(levels) > MAX_DEPTH:
        raise InputError(f"{source} {_TOO_DEEP}")
    keys = (key for each in chain(*levels) if isinstance(each, dict) for key in each)
    if any(len(key) > MAX_KEY_LENGTH for key in keys):
        raise InputError(f"{source} has a key of over {MAX_KEY_LENGTH} characters")
    return table


def without_comments(toml: str) -> str:
    return _STRING_OR_COMMENT.sub(lambda found: "" if found[0][0] == "#" else found[0], toml)


def load_json(text: str | bytes, source: str) -> Any:
    """`source` names the text in messages."""

    def whole_number(digits: str) -> int:
        if len(digits.lstrip("-")) > MAX_DIGITS:
            raise InputError(f"{source} {_TOO_MANY_DIGITS}")
        return int(digits)

    require_within(MAX_JSON_BYTES, len(text), source)
    try:
        value = json.loads(text, parse_int=whole_number)
    except (json.JSONDecodeError, UnicodeDecodeError):
        raise InputError(f"{source} is damaged") from None
    except RecursionError:
        raise InputError(f"{source} {_TOO_DEEP}") from None
    # Our JSON files hold whole plans and benches, a few levels down.
    if len(list(_levels(value))) > 2 * MAX_DEPTH:
        raise InputError(f"{source} {_TOO_DEEP}")
    return value


def read_json(path: Path) -> Any:
    require_within(MAX_JSON_BYTES, path.stat().st_size, path)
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
