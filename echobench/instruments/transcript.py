"""Record every link's traffic and the clock's readings, and play them back without hardware.

A transcript is JSON lines: a header, then one entry for each open, write, read or clock reading.
"""

import base64
import json
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from echobench.clock import Clock
from echobench.errors import EchobenchError, InputError
from echobench.instruments.errors import Glitch, Silence
from echobench.instruments.links import Link

FORMAT_VERSION = 1
MAX_ENTRY_BYTES = 64_000_000


class ReplayMismatch(EchobenchError):
    """The program did something other than what was recorded."""


class TranscriptEnded(ReplayMismatch):
    """The program went on after the recording had ended."""


class _Header(BaseModel):
    echobench_transcript: Literal[1]
    bench: str


class _Traffic(BaseModel, val_json_bytes="base64"):
    link: str
    do: Literal["open", "write", "read"]
    text: str = Field("", pattern=r"^[\x00-\x7f]*$")
    base64: bytes = b""
    silence: str | None = None
    glitch: str | None = None

    @property
    def data(self) -> bytes:
        return self.base64 or self.text.encode()


class _Reading(BaseModel):
    clock: Annotated[float, Field(allow_inf_nan=False)]


_ENTRY: TypeAdapter[_Traffic | _Reading] = TypeAdapter(_Traffic | _Reading)


class Recorder:
    """Stands in for the clock it is given, and wraps links."""

    def __init__(self, path: Path, bench_toml: str, clock: Clock, notes: object = None) -> None:
        try:
            self._file = path.open("x", encoding="utf-8", buffering=1)
        except OSError as error:
            raise InputError(f"cannot create {path}: {error.strerror}") from None
        self._lock, self._clock = threading.Lock(), clock
        self.sleep = clock.sleep
        self.note(echobench_transcript=FORMAT_VERSION, bench=bench_toml, notes=notes)

    def now(self) -> float:
        self.note(clock=(now := self._clock.now()))
        return now

    def wrap(self, role: str, link: Link) -> Link:
        return _RecordedLink(role, link, self)

    def note(self, **entry: Any) -> None:
        with self._lock:
            if self._file.closed:
                return
            try:
                self._file.write(json.dumps(entry) + "\n")
            except OSError as error:
                # Given up, so that the commands that make the bench safe still get through.
                self.close()
                raise EchobenchError(f"cannot write the transcript: {error.strerror}") from None

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()


class _RecordedLink:
    def __init__(self, role: str, link: Link, recorder: Recorder) -> None:
        self._role, self._link, self._recorder = role, link, recorder

    def open(self) -> None:
        self._record("open", self._link.open)

    def write(self, data: bytes) -> None:
        self._record("write", lambda: self._link.write(data), data)

    def read(self, count: int | None, timeout: float) -> bytes:
        return self._record("read", lambda: self._link.read(count, timeout))

    def close(self) -> None:
        self._link.close()

    def _record(self, do: str, action: Callable[[], bytes | None], data: bytes = b"") -> bytes:
        entry = {"link": self._role, "do": do}
        try:
            data = action() or data
        except Glitch as error:
            entry["silence" if isinstance(error, Silence) else "glitch"] = error.cause
            raise
        finally:
            if data.isascii():
                entry["text"] = data.decode()
            else:
                entry["base64"] = base64.b64encode(data).decode()
            self._recorder.note(**entry)
        return data


class Player:
    """Is the clock of a replayed bench, and supplies its links."""

    def __init__(self, path: Path) -> None:
        try:
            self._file = path.open("rb")
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        self._path, self._line, self._time = path, 1, 0.0
        self._mismatch: ReplayMismatch | None = None
        try:
            self.bench_toml = _Header.model_validate_json(
                self._file.readline(MAX_ENTRY_BYTES)
            ).bench
            self._advance()
        except (ValidationError, InputError):
            self.close()
            raise InputError(f"{path} is not a transcript that this version can read") from None

    def now(self) -> float:
        # Readings are matched loosely, so that only what reaches an instrument can differ.
        if isinstance(self._next, _Reading):
            self._time = self._next.clock
            self._advance()
        return self._time

    def sleep(self, seconds: float, wake: threading.Event | None = None) -> None:
        """Recorded waits take no time."""

    def link(self, role: str) -> Link:
        return _ReplayedLink(role, self)

    def play(self, role: str, do: str, sent: bytes = b"") -> bytes:
        if self._mismatch:
            raise self._mismatch
        while isinstance(self._next, _Reading):
            self.now()
        entry = self._next
        expected = entry and _describe(entry.link, entry.do, entry.data)
        if entry is None or expected != _describe(role, do, sent):
            self._mismatch = (ReplayMismatch if entry else TranscriptEnded)(
                f"the replay differs at line {self._line} of {self._path}: the program does "
                f"{_describe(role, do, sent)}, but the transcript has {expected or 'ended'}"
            )
            raise self._mismatch
        self._advance()
        if entry.silence is not None:
            raise Silence(role, entry.silence)
        if entry.glitch is not None:
            raise Glitch(role, entry.glitch)
        return entry.data

    def close(self) -> None:
        self._file.close()

    def _advance(self) -> None:
        line = self._file.readline(MAX_ENTRY_BYTES)
        self._line += 1
        try:
            self._next = _ENTRY.validate_json(line) if line else None
        except ValidationError:
            raise InputError(f"line {self._line} of {self._path} is damaged") from None


def _describe(role: str, do: str, data: bytes) -> str:
    return f"{role} {do} {data.decode('latin-1')!r}" if do == "write" else f"{role} {do}"


class _ReplayedLink:
    def __init__(self, role: str, player: Player) -> None:
        self._role, self._player = role, player

    def open(self) -> None:
        self._player.play(self._role, "open")

    def write(self, data: bytes) -> None:
        self._player.play(self._role, "write", data)

    def read(self, count: int | None, timeout: float) -> bytes:
        data = self._player.play(self._role, "read")
        if count not in (None, len(data)):
            raise ReplayMismatch(f"{self._role} reads {count} bytes, but {len(data)} were recorded")
        return data

    def close(self) -> None:
        pass
