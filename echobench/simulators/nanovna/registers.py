"""A NanoVNA V2 or a LiteVNA: binary registers, and a sweep that never stops."""

import re
import struct
from itertools import groupby
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from echobench.model import Model
from echobench.simulators.nanovna.analyser import PocketAnalyser, Readings

START, STEP, POINTS, VALUES = 0x00, 0x10, 0x20, 0x22
MODE, QUEUE, AVERAGE, SERIAL, VARIANT = 0x26, 0x30, 0x40, 0xD0, 0xF0
INDICATE, READ_QUEUE, LEAVE_USB_MODE = 0x0D, 0x18, 2
READS = {0x10: 1, 0x11: 2, 0x12: 4}
WRITES = range(0x20, 0x24)
QUEUE_LENGTH = 127
FULL_SCALE = 2**30
HIGHEST_HZ = 10e9
# An unknown opcode swallows two more bytes, as those that write one byte do.
_COMMAND = rb"[\x00\r]|[\x10-\x12].|\x21.{3}|\x22.{5}|\x23.{9}|[^\x00\r\x10-\x12\x21-\x23].."
COMMAND = re.compile(_COMMAND, re.DOTALL)


class Sweep(NamedTuple):
    """It goes round from `began` until a register is written."""

    began: float
    period_s: float
    start_hz: int
    step_hz: int
    points: int
    values: int
    """Records in a row at each frequency."""


Record = tuple[Sweep, int]
"""Which sweep, and how many records came before it. Its values are worked out when it is read."""


class V2Options(Model):
    model: Literal["V2", "Plus4"] = "Plus4"
    """A V2 takes 100 records a second, and a V2 Plus4 400."""


class NanoVnaV2(PocketAnalyser):
    Options: ClassVar[type[Model]] = V2Options
    faults = (*PocketAnalyser.faults, "overrun")
    terminator = re.compile(rb"\A(?:%b)+" % _COMMAND, re.DOTALL)
    breakable = ("repeats", "model")
    most_points = 1024
    _next = 0
    """The number of the first record that is neither queued, sent nor dropped."""

    @property
    def records_per_second(self) -> float:
        return 400 if self.options.model == "Plus4" else 100

    @property
    def versions(self) -> tuple[int, ...]:
        """Variant, protocol, hardware, and the firmware's major and minor number."""
        return 2, 1, 4 if self.options.model == "Plus4" else 2, 1, 2

    def look(self) -> float:
        """What its case says that it is, as that model's rate. A clone may claim a faster one."""
        return 100 if "model" in self.broken else self.records_per_second

    def reboot(self) -> None:
        self._registers = bytearray(256 + 8)
        self._registers[VARIANT : VARIANT + 5] = self.versions
        self._registers[SERIAL : SERIAL + 12] = b"simulated\0\0\0"
        self._registers[AVERAGE] = 1
        struct.pack_into("<HH", self._registers, POINTS, 101, 1)
        self._queue: list[Record] = []
        self._sweep_as_the_screen_says()

    def update(self, now: float) -> None:
        """A full queue drops the new records, without a word."""
        sweep = self._sweep
        finished = int((now - sweep.began) / sweep.period_s + 1e-6)
        room = QUEUE_LENGTH - len(self._queue)
        self._queue += [(sweep, number) for number in range(self._next, finished)[:room]]
        self._next = max(self._next, finished)

    def answer(self, message: bytes) -> bytes:
        return b"".join(self._obey(*command) for command in COMMAND.findall(message))

    def _obey(self, opcode: int, address: int = 0, *value: int) -> bytes:
        if opcode == INDICATE:
            return b"2"
        if opcode in READS:
            return bytes(self._registers[address : address + READS[opcode]])
        if opcode == READ_QUEUE and address == QUEUE:
            return self._read_queue(value[0] or self._sweep.points)
        if opcode in WRITES:
            self._registers[address : address + len(value)] = value
            if address in (START, STEP, POINTS, VALUES, AVERAGE):
                self._restart(*struct.unpack_from("<Q8xQ8xHH", self._registers, START))
            elif address == QUEUE and "waits-for-the-sweep" not in self.broken:
                self._queue.clear()
            elif address == MODE and value[0] == LEAVE_USB_MODE:
                self._sweep_as_the_screen_says()
        return b""

    def _sweep_as_the_screen_says(self) -> None:
        """The registers do not follow."""
        self._restart(100_000_000, 8_000_000, 101, 1)

    def _restart(self, start: int, step: int, points: int, values: int) -> None:
        """The queue keeps what it holds of the sweep before."""
        period = max(self._registers[AVERAGE], 1) / self.look()
        period *= 10 if "pace" in self.broken else 1
        points = min(max(points, 1), 51 if "takes-the-sweep" in self.broken else self.most_points)
        # Half-written settings can ask for any frequency. The synthesiser stays in its range.
        start = min(max(start, 1), int(HIGHEST_HZ))
        step = min(step, int(HIGHEST_HZ) // points)
        values += values > 1 and "repeats" in self.broken
        self._sweep = Sweep(self.lab.now(), period, start, step, points, max(values, 1))
        self._next = 0

    def _read_queue(self, count: int) -> bytes:
        """It answers no other command until it has sent that many."""
        records, self._queue = self._queue[:count], self._queue[count:]
        sweep, lacking = self._sweep, count - len(records)
        numbers = list(range(self._next, self._next + lacking))
        if lacking > 1 and self.suffers("overrun"):
            # The PC was busy for so long that the queue filled.
            kept, lost = self.random.randrange(1, lacking), self.random.randint(1, QUEUE_LENGTH)
            numbers[kept:] = [number + lost for number in numbers[kept:]]
        if numbers:
            self._next = numbers[-1] + 1
            self.lab.wait(lambda: sweep.began + (numbers[-1] + 1) * sweep.period_s)
        records += [(sweep, number) for number in numbers]
        data = bytearray()
        for each, group in groupby(records, key=lambda record: record[0]):
            data += self._encode(each, [number for _, number in group])
        if self.suffers("garbage-sweep"):
            data[self.random.randrange(len(data))] ^= 0x10
        return bytes(data)

    def _encode(self, sweep: Sweep, numbers: list[int]) -> bytes:
        indices = np.array(numbers) // sweep.values % sweep.points
        times = sweep.began + (np.array(numbers) + 0.5) * sweep.period_s
        grid = sweep.start_hz + sweep.step_hz * np.arange(sweep.points, dtype=float)
        ratios = self.measure(Readings(grid, indices, times, 1 / sweep.period_s))
        # The outgoing wave's phase is arbitrary, so only ratios to it mean anything.
        outgoing = FULL_SCALE / 4 * np.exp(1j * times * 1e3)
        waves = np.column_stack([outgoing, *(ratios * outgoing)]).astype(complex, order="C")
        words = np.zeros((len(numbers), 8), "<i4")
        words[:, :6], words[:, 6] = waves.view(float).clip(-FULL_SCALE, FULL_SCALE).round(), indices
        octets = words.view(np.uint8)
        checksum = np.full(len(numbers), 0x46, np.uint8)
        for column in octets.T[:31]:
            checksum ^= (checksum << 1 | 1) ^ column
        octets[:, 31] = checksum
        return octets.tobytes()


class LiteVna(NanoVnaV2):
    Options = Model
    most_points = 65_535
    records_per_second = 500
    versions = 2, 1, 2, 2, 2
