"""Marlin's serial side: line numbers, checksums, the queue of commands, `ok` and `busy`."""

import re
from abc import abstractmethod
from collections import deque
from collections.abc import Iterator

from echobench.simulators.lab import Lab
from echobench.simulators.marlin_builds import Build
from echobench.simulators.settings import LINK_FAULTS, Table
from echobench.simulators.stage import Controller

BUSY_INTERVAL_S, REPORT_INTERVAL_S = 2.0, 1.0
LEFT_HOMED = 700_000_000
"""The line number at which echobench leaves a printer whose three axes it has homed."""

_LINE_NUMBER = re.compile(r"N(-?\d+) *")
_COMMAND = re.compile(r"([GMT]) *(\d+)(.*)")
_WORD = re.compile(r"([A-Z]) *([+-]?(?:\d+\.?\d*|\.\d+))?")

Words = dict[str, float | None]
Job = Iterator[float]
"""A command being obeyed. It yields each bench time until which it has to wait."""


class UnknownCommandError(Exception):
    """The firmware was built without it."""


class MarlinQueue(Controller):
    terminator = re.compile(rb"[\r\n]")
    faults = (*LINK_FAULTS, "stall", "limit-switch", "corrupted-line")
    breakable = ("checks-lines",)
    Options = Build
    options: Build

    def __init__(self, role: str, lab: Lab, table: Table) -> None:
        super().__init__(role, lab, table)
        self.output: list[str] = []
        self._restart_queue()
        self.last_line = LEFT_HOMED if lab.simulation.referenced else 0

    @abstractmethod
    def obey(self, code: str, words: Words) -> Job: ...

    @abstractmethod
    def quick_stop(self, now: float) -> None: ...

    @abstractmethod
    def auto_reports(self) -> list[str]: ...

    def _restart_queue(self) -> None:
        self.last_line, self.killed = 0, False
        self._commands: deque[str] = deque()
        self._job: Job | None = None
        self._wake = self._next_busy = self._next_report = 0.0

    def reboot(self) -> None:
        super().reboot()
        self._restart_queue()
        self.output += ["start", f"Marlin {self.model}", "echo: Free Memory: 4096"]

    def kill(self, cause: str) -> None:
        self.output += [cause, "Error:Printer halted. kill() called!"]
        self.killed, self._job = True, None
        self._commands.clear()

    @property
    def may_speak(self) -> bool:
        is_due = self.output or self._job or self.options.auto_reports
        return not self.lab.instant and bool(is_due or self.end > self.lab.now())

    def answer(self, message: bytes) -> bytes:
        line = message.decode("latin-1").partition(";")[0].strip()
        if line.startswith("N") and self.suffers("corrupted-line"):
            at = self.random.randrange(1, len(line))
            line = line[:at] + chr(ord(line[at]) ^ 1) + line[at + 1 :]
        if self.options.auto_reports and self._next_report <= self.lab.now() and not self.killed:
            self.output += self.auto_reports()
            self._next_report = self.lab.now() + REPORT_INTERVAL_S
        if line and not self.killed:
            self._receive(line)
        self._work()
        output, self.output = self.output, []
        return "".join(f"{line}\n" for line in output).encode("latin-1")

    def _receive(self, line: str) -> None:
        if line.startswith("N") and not self._accepts(line):
            return
        if line.startswith("M410"):  # without waiting for its turn
            self.quick_stop(self.lab.now())
            self._wake = self.lab.now()
        self._commands.append(line)

    def _accepts(self, line: str) -> bool:
        numbers = _LINE_NUMBER.findall(line) or ["0"]
        renumbers = "M110" in line
        number = int(numbers[-1] if renumbers else numbers[0])
        text, star, given = line.rpartition("*")
        checksum = 0
        for character in text:
            checksum ^= ord(character)
        if number != self.last_line + 1 and not renumbers:
            if self.last_line - 1 <= number <= self.last_line and not self.model.startswith("2.0"):
                return False  # taken for a resend that crossed its request
            error = "Line Number is not Last Line Number+1"
        elif not star:
            error = "No Checksum with line number"
        elif given != str(checksum) and "checks-lines" not in self.broken:
            error = "checksum mismatch"
        else:
            self.last_line = number
            return True
        last = self.last_line
        self.output += [f"Error:{error}, Last Line: {last}", f"Resend: {last + 1}", "ok"]
        return False

    def _work(self) -> None:
        while self._job or self._commands:
            if self._job is None:
                self._job = self._process(self._commands.popleft())
                self._next_busy = self.lab.now() + BUSY_INTERVAL_S
            elif self._wake > self.lab.now():
                if self._next_busy <= self.lab.now():
                    self.output.append("echo:busy: processing")
                    self._next_busy += BUSY_INTERVAL_S
                if not self.lab.instant:
                    return
                self.lab.wait(lambda: min(self._wake, self._next_busy))
                continue
            if (wake := next(self._job, None)) is None:
                self._job = None
            self._wake = wake or 0.0

    def _process(self, line: str) -> Job:
        number = _LINE_NUMBER.match(line)
        text = line[number.end() if number else 0 :].partition("*")[0]
        command = _COMMAND.match(text)
        try:
            if not command:
                raise UnknownCommandError
            code = f"{command[1]}{int(command[2])}"
            words = {
                name: float(each) if each else None for name, each in _WORD.findall(command[3])
            }
            if code == "M110" and not number:
                self.last_line = int(words.get("N") or 0)
            elif code == "M105":  # its report takes the place of the `ok`
                self.output.append("ok T:21.00 /0.00 B:21.00 /0.00 @:0 B@:0")
                return
            elif code != "M110":
                yield from self.obey(code, words)
        except UnknownCommandError:
            self.output.append(f'echo:Unknown command: "{text}"')
        details = f"{f' N{number[1]}' if number else ''} P15 B3" if self.options.advanced_ok else ""
        self.output.append(f"ok{details}")
