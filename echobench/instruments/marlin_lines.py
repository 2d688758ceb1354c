"""Marlin's side of the wire: numbered lines with checksums, each answered by an `ok`.

No command tells whether Marlin has been homed, so the line number keeps that: its hundred millions
are a bit mask of the homed axes. A restart sets the number to zero, and so does every other host
program. After either, Marlin itself refuses the next line, before anything can move.
"""

import operator
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import reduce
from typing import Any

from echobench.instruments.device import Device
from echobench.instruments.errors import Glitch, PositionInDoubt, Silence

CHANNELS = "XYZ"
LINES_PER_MASK = 100_000_000
NEVER_NEXT = 2_000_000_000
"""A line with this number is refused, and the refusal tells which number is next."""
MAX_REPLY_LINES, MAX_RESENDS = 2000, 5
POLL_SECONDS, POLLS_BEFORE_REPEAT = 0.05, 20
BUSY = "busy: processing"
START, START_SECONDS = "start", 15.0
"""A board says the word as it wakes, and then obeys nothing while its screen shows logos."""
QUICK_STOP_SECONDS = 2.0
"""Marlin discards moves for a second after M410, and may obey it twice."""
ENDSTOP_HIT, UNKNOWN_COMMAND, FIRMWARE_NAME = "endstops hit", "Unknown command", "FIRMWARE_NAME:"

_RESEND = re.compile(r"Resend: ?(-?\d{1,10})")
_DEAD = re.compile(r"Printer halted|Printer stopped|system stopped")


def numbered(number: int, command: str) -> str:
    line = f"N{number} {command}"
    return f"{line}*{reduce(operator.xor, line.encode())}"


class Conversation:
    """One line at a time, except that `quick_stop` may come from any thread at any time."""

    def __init__(self, device: Device[Any]) -> None:
        self._device = device
        self.dead = False
        """Whether the firmware has given up, which also cuts the motors."""
        self._in_step = False
        self.number, self._command = 0, ""
        # Two counts of what is owed an `ok`, so that each has one thread that writes it.
        self._lines = self._quick_stops = self._oks = 0
        self._heard: list[str] = []

    @property
    def homed(self) -> set[str]:
        mask = max(self.number, 0) // LINES_PER_MASK
        return {channel for bit, channel in enumerate(CHANNELS) if mask >> bit & 1}

    def note_homed(self, channels: Iterable[str]) -> None:
        """Tell this session and later ones which axes are homed. The others are not."""
        mask = sum(1 << CHANNELS.index(channel) for channel in channels)
        self._catch_up()
        self.number = mask * LINES_PER_MASK - 1
        self.ask(f"M110 N{mask * LINES_PER_MASK}")

    def synchronise(self) -> list[str]:
        """Get in step, whatever went before, and return the reply to M115."""
        with suppress(Silence):  # opening the port restarts many boards, which hear nothing then
            return self._synchronise()
        is_starting = any(line.endswith(START) for line in self._heard)
        return self._synchronise(START_SECONDS if is_starting else 0.0)

    def ask(self, command: str, extra_time: float = 0.0) -> list[str]:
        """What Marlin says up to its `ok`. A command that it was built without is refused."""
        lines = self.ask_if_known(command, extra_time)
        if any(UNKNOWN_COMMAND in line for line in lines):
            raise self._device.refusal(f"the firmware was built without {command.split()[0]}")
        return lines

    def ask_if_known(self, command: str, extra_time: float = 0.0) -> list[str]:
        self.begin(command)
        return self.finish(extra_time)

    def ask_at_length(self, command: str, pause: Callable[[], None]) -> list[str]:
        """For a command that may take minutes. `pause` raises to give up."""
        self.begin(command)
        polls = 0
        while not self.ends_within(POLL_SECONDS):
            pause()
            polls += 1
            # A line whose number was corrupted into the one before is dropped without a word. A
            # true repeat is dropped too, so it is safe to send the line again.
            if polls == POLLS_BEFORE_REPEAT and not any(BUSY in line for line in self._heard):
                self._device.send(numbered(self.number, command))
        return self.finish()

    def begin(self, command: str) -> None:
        self._catch_up()
        self.number, self._command = self.number + 1, command
        self._heard = [line for line in self._heard if ENDSTOP_HIT in line]
        self._send()

    def ends_within(self, seconds: float) -> bool:
        try:
            self._listen(self._all_answered, seconds, patient=False)
        except Silence:
            return False
        return True

    def finish(self, extra_time: float = 0.0) -> list[str]:
        self._await_answers(extra_time)
        lines, self._heard = self._heard, []
        if _axes_at_switches(lines) & self.homed:
            self.note_homed(())
            raise PositionInDoubt(self._device.role, "an axis ran into its end switch")
        for line in lines:
            # A line that has lost its N escapes the checksum, and passes for another command.
            if UNKNOWN_COMMAND in line and f'"{self._command.split()[0]}' not in line:
                self._in_step = False
                raise self._device.garbled(line)
            # Errors that name the last line are those that a resend has mended.
            if line.startswith("Error:") and "Last Line" not in line:
                raise self._device.refusal(f"refused {self._command} ({line})")
        return lines

    def quick_stop(self) -> None:
        """Without a number, because Marlin looks for this early only at the start of a line."""
        self._quick_stops += 1
        self._device.send("M410")

    def _synchronise(self, extra_time: float = 0.0) -> list[str]:
        self._in_step, self._heard = False, []
        timeout = self._device.settings.timeout + extra_time + self._stopping_time()
        self._device.send("", numbered(NEVER_NEXT, "M115"))
        self._listen(lambda: any(map(_RESEND.fullmatch, self._heard[-1:])), timeout)
        self._device.send("M115")
        self._listen(lambda: any(FIRMWARE_NAME in line for line in self._heard[-1:]), timeout)
        self._listen(lambda: _is_ok(self._heard[-1]), timeout)
        lines, self._heard = self._heard, []
        requests = [match for match in map(_RESEND.fullmatch, lines) if match]
        self.number = int(requests[-1][1]) - 1
        self._oks = self._lines + self._quick_stops
        self._in_step, self.dead = True, False
        if _axes_at_switches(lines) & self.homed:
            self.note_homed(())
        return lines

    def _catch_up(self) -> None:
        if self._in_step:
            self._await_answers(0.0)
            return
        homed = self.homed
        self.synchronise()
        if homed - self.homed:
            raise PositionInDoubt(self._device.role, "the printer has lost its homing")

    def _send(self) -> None:
        self._lines += 1
        self._in_step = False
        self._device.send(numbered(self.number, self._command))
        self._in_step = True

    def _all_answered(self) -> bool:
        return self._oks >= self._lines + self._quick_stops

    def _stopping_time(self) -> float:
        owed = self._lines + self._quick_stops - self._oks
        return QUICK_STOP_SECONDS if self._quick_stops and owed else 0.0

    def _await_answers(self, extra_time: float) -> None:
        seconds = self._device.settings.timeout + extra_time + self._stopping_time()
        try:
            self._listen(self._all_answered, seconds)
        except Glitch:
            self._in_step = False
            raise

    def _listen(self, enough: Callable[[], bool], seconds: float, patient: bool = True) -> None:
        """Only a `busy` line buys more time. Reports that come unasked do not."""
        deadline = time.monotonic() + seconds
        while not enough():
            left = max(deadline - time.monotonic(), 0.001)
            line = self._device.link.read(None, left).decode("latin-1").strip()
            self._heard.append(line)
            if len(self._heard) > MAX_REPLY_LINES:
                self._in_step = False
                raise self._device.garbled(line)
            if patient and BUSY in line:
                deadline = time.monotonic() + seconds
            self._heed(line)

    def _heed(self, line: str) -> None:
        role = self._device.role
        if "busy: paused" in line:
            raise self._device.refusal("the printer is paused: press its button, or restart it")
        if _DEAD.search(line):
            self.dead, self._in_step = True, False
            raise PositionInDoubt(role, f"the printer must be switched off and on ({line})")
        if not self._in_step:
            return
        if line == START:
            self._in_step, self.number = False, 0
            raise PositionInDoubt(role, "the printer was restarted")
        if _is_ok(line):
            self._oks += 1
        elif request := _RESEND.fullmatch(line):
            self._resend(int(request[1]))

    def _resend(self, wanted: int) -> None:
        """The `ok` that follows the request answers the line that was refused."""
        requests = sum(map(bool, map(_RESEND.fullmatch, self._heard)))
        renumbers = self._command.startswith("M110")
        if (wanted == self.number or renumbers) and requests <= MAX_RESENDS:
            self._send()
            return
        if wanted == self.number + 1:  # before version 2.1, a repeat is refused aloud
            self._lines += 1
            return
        self._in_step = False
        if self.homed and wanted // LINES_PER_MASK != self.number // LINES_PER_MASK:
            self.number = 0
            cause = "the printer was restarted, or another program has used it"
            raise PositionInDoubt(self._device.role, cause)
        raise Glitch(self._device.role, f"line {self.number} did not get through")


def _axes_at_switches(lines: Iterable[str]) -> set[str]:
    """From reports such as `echo:endstops hit:  X:0.00`. P is the probe, which stops Z."""
    reports = "".join(line.partition(ENDSTOP_HIT)[2] for line in lines)
    return set(reports.replace("P", "Z")) & set(CHANNELS)


def _is_ok(line: str) -> bool:
    """Some builds add the line's number and the room in their queues."""
    return line == "ok" or line.startswith("ok ")
