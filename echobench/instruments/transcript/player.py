"""Plays a transcript back.

Moves and measurements, the *actions*, must come exactly as recorded. Between two of them a
program may ask more or fewer questions than it did, and still meets every recorded fault.
"""

import sys
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

from pydantic import ValidationError

from echobench.errors import EchobenchError, InputError
from echobench.instruments.device import Device
from echobench.instruments.links import Link
from echobench.instruments.transcript import entries, lines
from echobench.instruments.transcript.entries import Answer, Entry, Time
from echobench.instruments.transcript.interface import Arguments, Kind, Rule, rules_of
from echobench.instruments.transcript.lines import Header, Line, Traffic


class ReplayMismatch(EchobenchError):
    """The program did something other than what was recorded."""


class TranscriptEnded(ReplayMismatch):
    """The program went on after the recording had ended."""


class Player:
    """Is the clock of a replayed bench, supplies its links, and answers for its drivers."""

    def __init__(self, path: Path) -> None:
        try:
            self._file = path.open("rb")
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        try:
            self._header = Header.model_validate_json(self._file.readline(lines.MAX_LINE_BYTES))
        except ValidationError:
            self.close()
            raise InputError(f"{path} is not a transcript") from None
        self.bench_toml, self.format_version = self._header.bench, self._header.echobench_transcript
        if self.format_version > lines.FORMAT_VERSION:
            self.close()
            raise InputError(f"{path} has format {self.format_version}: upgrade echobench")
        self._path, self._lines_read = path, 1
        self._entries: Iterator[Entry | Time] = iter(())
        self._action: Entry | None = None
        self._waiting: dict[str, deque[Entry]] = defaultdict(deque)
        """For each role, what comes before the next action and has not been played."""
        self._times: deque[tuple[int, Time]] = deque()
        """Readings of the clock, each with the line that must be played before it is due."""
        self._latest: dict[tuple[str, Kind], dict[str, Answer]] = defaultdict(dict)
        """The answers that may be given again."""
        self._played, self._time = 1, 0.0
        self._damage: InputError | None = None
        self._mismatch: ReplayMismatch | None = None

    def answer_for(self, devices: Mapping[str, Device[Any]]) -> None:
        """Answer in place of these drivers, where the transcript allows. All others get bytes."""
        if self.format_version == 1:
            from echobench.instruments.transcript import format1

            readers = format1.readers_for(devices, self.bench_toml)
            called = {role: devices[role] for role in readers}
            self._entries = format1.migrate(self._lines(), readers)
        else:
            called = {role: devices[role] for role in devices if role in self._header.calls}
            self._entries = entries.entries_of(self._lines(), called)
        for device in called.values():
            for name, rule in rules_of(device).items():
                setattr(device, name, self._stand_in(device, name, rule))

    def start(self) -> None:
        """Call it once each stage knows its drives, by which a refusal in format 1 is told."""
        self._read_to_next_action()

    def link(self, role: str) -> Link:
        return _ReplayedLink(role, self)

    def now(self) -> float:
        while self._times and self._times[0][1].line < self._played:
            self._time = self._times.popleft()[1].seconds
        if self._times and self._times[0][0] <= self._played:
            self._time = self._times.popleft()[1].seconds
        return self._time

    def sleep(self, seconds: float, wake: threading.Event | None = None) -> None:
        """Takes no time. The clock moves on, so a wait for what was never recorded ends."""
        self._time += max(seconds, 0.0)

    def close(self) -> None:
        self._file.close()

    def play_traffic(self, role: str, do: str, sent: bytes = b"") -> tuple[Traffic, ...]:
        """The recorded step, and any replies that are kept with it."""

        def fits(entry: Entry) -> bool:
            first = entry.traffic[0] if entry.traffic else None
            return first is not None and first.do == do and (do != "write" or first.data == sent)

        entry = self._take(role, fits)
        if entry is None:
            self._refuse(role, entries.describe_traffic(role, do, sent))
        return entry.traffic

    def _stand_in(self, device: Device[Any], name: str, rule: Rule) -> Callable[..., Any]:
        def call(*positional: Any, **keywords: Any) -> Any:
            if name == "halt":
                return None  # It gets no reply, and any thread may send it at any moment.
            asked = rule.arguments(device, *positional, **keywords)
            answer = self._answer(device.role, name, rule, asked)
            vars(device).update(answer.attributes)
            if answer.fault:
                raise answer.fault
            return answer.result

        return call

    def _answer(self, role: str, name: str, rule: Rule, asked: Arguments) -> Answer:
        def answer_in(entry: Entry) -> Answer | None:
            return next((each for each in entry.answers if each.fits(name, asked)), None)

        entry = self._take(role, answer_in)
        question, latest = entries.describe_call(role, name, asked), self._latest[role, rule.kind]
        answer = answer_in(entry) if entry else latest.get(question)
        # Making safe after an error is not held to the recording, lest it hide that error.
        cleaning_up = name == "make_safe" and sys.exception() and not self._has_fault(role)
        if answer is None and (rule.kind is Kind.ROUTINE or cleaning_up):
            return Answer(name, result=rule.default)
        if answer is None:
            self._refuse(role, question)
        if answer.fault:
            latest.pop(question, None)
        elif rule.kind is not Kind.ACTION:
            latest[question] = answer
        return answer

    def _take(self, role: str, fits: Callable[[Entry], object]) -> Entry | None:
        """Play up to the first entry that fits. What comes after a fault has to wait for it."""
        if self._mismatch:
            raise self._mismatch
        waiting = self._waiting[role]
        entry = next((each for each in waiting if fits(each) or each.fault), None)
        if entry and fits(entry):
            while waiting.popleft() is not entry:
                pass
        elif self._action and self._action.role == role and fits(self._action):
            entry = self._action
            for each in self._waiting:
                self._raise_next_fault(each)
            self._waiting.clear()
            self._latest[role, Kind.EXPECTED].clear()
            self._read_to_next_action()
        else:
            return None
        self._played = max(self._played, entry.line)
        return entry

    def _has_fault(self, role: str) -> bool:
        return any(entry.fault for entry in self._waiting[role])

    def _raise_next_fault(self, role: str) -> None:
        """If there is one. It struck in a call that the program has not made this time."""
        if self._has_fault(role):
            entry = self._waiting[role].popleft()
            while not entry.fault:
                entry = self._waiting[role].popleft()
            self._played = max(self._played, entry.line)
            raise entry.fault

    def _refuse(self, role: str, asked: str) -> NoReturn:
        self._raise_next_fault(role)
        if self._damage:
            raise self._damage
        kind = ReplayMismatch if self._action else TranscriptEnded
        line = self._action.line if self._action else self._lines_read + 1
        self._mismatch = kind(
            f"the replay differs at line {line} of {self._path}: the program does {asked}, "
            f"but the transcript has {self._action or 'ended'}"
        )
        raise self._mismatch

    def _read_to_next_action(self) -> None:
        due_after, self._action = self._action.line if self._action else 1, None
        try:
            for entry in self._entries:
                if isinstance(entry, Time):
                    self._times.append((due_after, entry))
                elif entry.is_action:
                    self._action = entry
                    return
                else:
                    self._waiting[entry.role].append(entry)
                    due_after = entry.line if entry.answers else due_after
        except (ValueError, LookupError, TypeError, RecursionError):
            # All that comes before it still plays, as when a recording was killed.
            self._damage = InputError(f"line {self._lines_read} of {self._path} is damaged")

    def _lines(self) -> Iterator[tuple[int, Line]]:
        while text := self._file.readline(lines.MAX_LINE_BYTES):
            self._lines_read += 1
            if not text.startswith(lines.REMARK):
                yield self._lines_read, lines.LINE.validate_json(text)


def remarks_of(path: Path) -> list[dict[str, Any]]:
    try:
        with path.open("rb") as file:
            texts = [text for text in file if text.startswith(lines.REMARK)]
        return [lines.Remark.model_validate_json(text).remark for text in texts]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValidationError:
        raise InputError(f"{path} is damaged") from None


class _ReplayedLink:
    def __init__(self, role: str, player: Player) -> None:
        self._role, self._player = role, player
        self._steps: deque[Traffic] = deque()

    def open(self) -> None:
        self._steps = deque(self._player.play_traffic(self._role, "open"))
        self._next_step()

    def write(self, data: bytes) -> None:
        self._steps = deque(self._player.play_traffic(self._role, "write", data))
        self._next_step()

    def read(self, count: int | None, timeout: float) -> bytes:
        if not self._steps:
            self._steps = deque(self._player.play_traffic(self._role, "read"))
        data = self._next_step()
        if count not in (None, len(data)):
            raise ReplayMismatch(f"{self._role} reads {count} bytes, but {len(data)} were recorded")
        return data

    def close(self) -> None:
        pass

    def _next_step(self) -> bytes:
        step = self._steps.popleft()
        if step.failure:
            raise step.failure
        return step.data
