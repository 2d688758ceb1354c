"""Writes a transcript."""

import base64
import json
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from echobench.clock import Clock
from echobench.errors import EchobenchError, InputError
from echobench.instruments.device import Device
from echobench.instruments.errors import Glitch, InstrumentError, Silence
from echobench.instruments.links import Link
from echobench.instruments.transcript import interface
from echobench.instruments.transcript.interface import Rule
from echobench.instruments.transcript.lines import FORMAT_VERSION, Fault, encode


class _CallUnderWay(threading.local):
    """For each thread, since another may halt a stage in the middle of any call."""

    def __init__(self) -> None:
        self.name = ""
        self.replies: dict[str, list[bytes]] = {}
        """What the call has read, under the role of its device."""


class Recorder:
    """Stands in for the clock that it is given, and listens in on drivers and their links."""

    def __init__(
        self, path: Path, bench: str, clock: Clock, devices: Iterable[Device[Any]], notes: object
    ) -> None:
        """`bench` is its TOML."""
        try:
            self._file = path.open("x", encoding="utf-8", buffering=1)
        except OSError as error:
            raise InputError(f"cannot create {path}: {error.strerror}") from None
        self._lock, self._clock, self._under_way = threading.Lock(), clock, _CallUnderWay()
        self.sleep = clock.sleep
        roles = []
        for device in devices:
            device.link = _RecordedLink(device.role, device.link, self)
            if not interface.has_methods_of_its_own(type(device)):
                roles.append(device.role)
                for name, rule in interface.rules_of(device).items():
                    setattr(device, name, self._recorded(device, name, rule))
        self.note(echobench_transcript=FORMAT_VERSION, bench=bench, calls=roles, notes=notes)

    def now(self) -> float:
        now = self._clock.now()
        self.note(clock=now)
        return now

    def note_traffic(self, role: str, do: str, data: bytes, **failure: str) -> None:
        entry = {"link": role, "do": do, **failure}
        if data.isascii():
            entry["text"] = data.decode()
        else:
            entry["base64"] = base64.b64encode(data).decode()
        if self._under_way.name:
            entry["within"] = self._under_way.name
        if do == "read" and role in self._under_way.replies:
            self._under_way.replies[role].append(data)
        self.note(**entry)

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

    def _recorded(self, device: Device[Any], name: str, rule: Rule) -> Callable[..., Any]:
        method = getattr(device, name)

        def call(*positional: Any, **keywords: Any) -> Any:
            if self._under_way.name:
                return method(*positional, **keywords)
            entry: dict[str, Any] = {"device": device.role, "call": name}
            entry["arguments"] = encode(rule.arguments(device, *positional, **keywords))
            before = {key: getattr(device, key, None) for key in interface.ATTRIBUTES}

            def note_outcome(**outcome: Any) -> None:
                after = {key: getattr(device, key, None) for key in interface.ATTRIBUTES}
                found = {key: value for key, value in after.items() if value != before[key]}
                self.note(**entry, **found, **outcome)

            replies: list[bytes] = []
            self._under_way.name, self._under_way.replies = name, {device.role: replies}
            try:
                result = method(*positional, **keywords)
            except InstrumentError as error:
                note_outcome(fault=Fault.of(error).model_dump())
                raise
            finally:
                self._under_way.name, self._under_way.replies = "", {}
            note_outcome(result=encode(result, b"".join(replies)) if rule.returns else None)
            return result

        return call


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
        failure = {}
        try:
            data = action() or data
        except Glitch as error:
            failure["silence" if isinstance(error, Silence) else "glitch"] = error.cause
            raise
        finally:
            self._recorder.note_traffic(self._role, do, data, **failure)
        return data
