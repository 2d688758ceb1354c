"""Files that people and other programs write or open."""

import codecs
import csv
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from echobench.code_page import require_western
from echobench.errors import InputError
from echobench.parsing import read_json, require_within

DRAFT_NAME_LENGTH = 50
"""At four bytes a character, a draft's whole name then fits in the usual 255 bytes."""


def read_text(path: Path, limit_bytes: int, kept: Callable[[str], str] | None = None) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252.

    Numbers and units come right from any code page, but words do not. Where some are kept, as a
    plan's label is, `kept` blanks the rest, and those of another code page are refused.
    """
    with _reading(path) as file:
        raw = file.read(min(limit_bytes, path.stat().st_size) + 1)
    require_within(limit_bytes, len(raw), path)
    text, encoding = _decoded(raw)
    if kept and not encoding.startswith("utf"):
        require_western(kept(text), path)
    return text


def open_text(path: Path) -> TextIO:
    """As `read_text`, for a file too large to hold. Its first lines show its encoding."""
    with _reading(path) as file:
        start = file.read(2**16) + file.readline(2**24)
    # UTF-16 needs whole pairs of bytes, and its byte order mark is no part of the text.
    _, encoding = _decoded(start + b" " * (len(start) % 2))
    without_mark = {"utf-8": "utf-8-sig", "utf-16le": "utf-16", "utf-16be": "utf-16"}
    return path.open(encoding=without_mark.get(encoding, encoding), errors="replace")


@contextmanager
def _reading(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _decoded(raw: bytes) -> tuple[str, str]:
    """The text, and its encoding."""
    from bs4 import UnicodeDammit

    if raw in (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return "", "utf-8"
    # Latin-1 takes the few bytes that Windows-1252 lacks, so the library never has to guess.
    found = UnicodeDammit(raw, user_encodings=["utf-8", "cp1252", "latin-1"])
    return str(found.unicode_markup), str(found.original_encoding)


@contextmanager
def versioned_json(path: Path, newest: int) -> Iterator[Any]:
    """One of our JSON files. Whatever the block finds amiss in it is called damage."""
    try:
        stored = read_json(path)
        if stored["format_version"] > newest:
            raise InputError(f"{path} has a newer format: upgrade echobench to open it")
        yield stored
    except InputError:
        raise
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged") from None


def require_folder_of(path: Path) -> None:
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}")


def require_new(*paths: Path) -> None:
    for number, path in enumerate(paths):
        if os.path.lexists(path) or path in paths[:number]:
            raise InputError(f"{path} exists already: choose another name")
        require_folder_of(path)


def require_replaceable(path: Path, kind: str, is_one: Callable[[Path], bool]) -> None:
    """A result may take the place of another of its `kind`, such as "a model", and of no more."""
    require_folder_of(path)
    if path.exists() and not (path.is_file() and is_one(path)):
        raise InputError(f"{path} exists already and is not {kind}: choose another name")


def check_picture(png: Path) -> None:
    if png.suffix.lower() != ".png":
        raise InputError(f"the picture's name must end in .png, unlike {png}")
    require_folder_of(png)


def head(path: Path, count: int) -> bytes:
    with path.open("rb") as file:
        return file.read(count)


def require_new_folder(folder: Path) -> None:
    """An empty one will do."""
    if not (folder.is_dir() and not any(folder.iterdir())):
        require_new(folder)


def printable(text: str) -> str:
    """The text with each byte of a file's name that is not UTF-8 spelt out, such as `\\xe9`."""
    return re.sub("[\ud800-\udfff]", lambda stray: f"\\x{ord(stray[0]) & 0xFF:02x}", text)


def draft_name(path: Path) -> Path:
    """A new name beside `path`: no file of the user's has it, nor a draft that a kill has left."""
    return path.with_name(f"{path.name[:DRAFT_NAME_LENGTH]}.{os.urandom(6).hex()}.draft")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` only when it is whole."""
    draft = draft_name(path)
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())  # Or a power cut could leave an empty file under the name.
        draft.replace(path)
    except OSError as error:
        if error.filename in (draft, str(draft)):
            error.filename = str(path)  # The user knows nothing of the draft.
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """A draft to fill, which becomes `out` only once it is whole. `out` may be an empty folder."""
    require_new_folder(out)
    place = out.resolve()
    prefix = f"{place.name[:DRAFT_NAME_LENGTH]}."
    with tempfile.TemporaryDirectory(".draft", prefix, place.parent) as holder:
        draft = Path(holder, "files")
        draft.mkdir()
        yield draft
        if out.is_dir():
            # It is filled and not replaced, because a shell or a window may stand in it.
            for each in draft.iterdir():
                each.rename(out / each.name)
        else:
            draft.rename(out)


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""

    def cell(value: object) -> object:
        formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        text = f"'{value}" if formula else value
        return printable(text) if isinstance(text, str) else text

    keys = list(dict.fromkeys(key for row in rows for key in row))
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file)
        writer.writerow(map(cell, keys))
        writer.writerows([cell(row.get(key, "")) for key in keys] for row in rows)
