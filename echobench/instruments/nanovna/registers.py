"""The NanoVNA V2 and the LiteVNA, through their binary registers.

They never stop sweeping. Each reading goes into a queue as a record, and a full queue drops new
records without a word. So whatever waits there was measured somewhere else.
"""

import struct
from typing import ClassVar

import numpy as np

from echobench.instruments.device import DeviceSettings
from echobench.instruments.errors import Glitch
from echobench.instruments.nanovna.analyser import (
    PARAMETERS,
    PocketAnalyser,
    PocketSettings,
    whole_share,
)
from echobench.instruments.vna import Sweep, Sweeps
from echobench.units import FREQUENCY

START, STEP, POINTS, RECORDS_PER_FREQUENCY = 0x00, 0x10, 0x20, 0x22
MODE, QUEUE, AVERAGE, CHANNELS = 0x26, 0x30, 0x40, 0x44
SERIAL_NUMBER, VARIANT, PROTOCOL, HARDWARE, MAJOR, MINOR = 0xD0, 0xF0, 0xF1, 0xF2, 0xF3, 0xF4
INDICATE, READ_BYTE, READ_WORD, READ_QUEUE = 0x0D, 0x10, 0x12, 0x18
WRITE = {1: 0x20, 2: 0x21, 8: 0x23}
"""By the number of bytes."""
RAW_RECORDS, LEAVE_USB_MODE = 0, 2
END_ANY_COMMAND = bytes(9)
BOOTLOADER, PLUS4 = 0xFF, 4
HIGHEST_BEFORE_PLUS4_HZ = 3e9
MOST_RECORDS = 255
"""In one request."""
EMPTY_THE_QUEUE = bytes([WRITE[1], QUEUE, 2])
"""Any value does. Early firmware has only 64 registers, and keeps its variant, 2, in this one."""
RECORD = np.dtype(
    [("waves", "<i4", (3, 2)), ("index", "<u2"), ("reserved", "V5"), ("checksum", "u1")]
)
"""The waves are the outgoing one, and those that come into ports 1 and 2."""


def _write(address: int, value: int, size: int = 1) -> bytes:
    return bytes([WRITE[size], address]) + value.to_bytes(size, "little")


def _read_words(*addresses: int) -> bytes:
    return b"".join(bytes([READ_WORD, address]) for address in addresses)


def _checksums(data: bytes) -> list[int]:
    octets = np.frombuffer(data, np.uint8).reshape(-1, RECORD.itemsize)
    sums = np.full(len(octets), 0x46, np.uint8)
    for column in octets[:, :-1].T:
        sums = sums ^ (2 * sums + 1) ^ column
    return list(sums.tolist())


class V2Settings(PocketSettings):
    band_hz = 50e3, 4.4e9
    records_per_second: ClassVar[int] = 100
    """Of the plain V2, which is the slowest. A Plus4 takes four times as many."""

    def sweep_time(self, sweep: Sweep) -> float:
        repeats = _repeats(sweep, self.records_per_second)
        return (sweep.points * repeats + 1) / self.records_per_second

    def widest_bandwidth(self, most_hz: float) -> float:
        return whole_share(self.records_per_second, most_hz)


class LiteSettings(V2Settings):
    band_hz = 50e3, 6.3e9
    records_per_second = 500


def _repeats(sweep: Sweep, records_per_second: int) -> int:
    """It has no bandwidth in hertz. A narrower one is the mean of more records at each point."""
    return max(int(records_per_second / sweep.if_bandwidth + 1e-9), 1)


class NanoVnaV2(PocketAnalyser):
    Settings: ClassVar[type[DeviceSettings]] = V2Settings
    most_points = 1024
    normal_mode = _write(MODE, RAW_RECORDS)
    _running: range | None = None
    """The frequencies that it is sweeping."""

    def handshake(self, number: int) -> tuple[bytes, bytes]:
        # One request answers "2" and another the protocol's version, so they can spell a number.
        bits = f"{0xFF00 + number:b}"
        requests = {"1": bytes([INDICATE]), "0": bytes([READ_BYTE, PROTOCOL])}
        replies = {"1": b"2", "0": b"\x01"}
        request, reply = (b"".join(each[bit] for bit in f"0{bits}") for each in (requests, replies))
        return END_ANY_COMMAND + request, reply

    def identify(self) -> str:
        self.get_in_step()
        asked = b"".join(bytes([READ_BYTE, each]) for each in (VARIANT, HARDWARE, MAJOR, MINOR))
        self.link.write(asked + _read_words(*range(SERIAL_NUMBER, SERIAL_NUMBER + 12, 4)))
        variant, self._hardware, major, minor = self.read(4)
        simulated = ", simulated" if self.read(12).startswith(b"simulated") else ""
        self._firmware = major, minor
        if major == BOOTLOADER:
            raise self.refusal("waits for new firmware: switch it off and on again")
        is_lite = self._hardware == 2 and major >= 2
        name, driver = ("LiteVNA", "litevna") if is_lite else ("NanoVNA V2", "nanovna-v2")
        if is_lite != isinstance(self.settings, LiteSettings):
            raise self.refusal(f'is a {name}: put driver = "{driver}"')
        return f"{name}, hardware {variant}.{self._hardware}, firmware {major}.{minor}{simulated}"

    def make_safe(self) -> None:
        # It goes back to its screen's sweep, while its registers still read as they were written.
        self._running = None
        self.link.write(END_ANY_COMMAND + _write(MODE, LEAVE_USB_MODE))

    def set_up(self, sweep: Sweep) -> float:
        assert isinstance(self.settings, V2Settings)
        self._check_model(sweep)
        self._rate = self.settings.records_per_second * (4 if self._hardware >= PLUS4 else 1)
        self._repeats = _repeats(sweep, self._rate)
        self._running = None
        self.link.write(self.normal_mode)
        return self._rate / self._repeats

    def _check_model(self, sweep: Sweep) -> None:
        if self._hardware < PLUS4 and sweep.stop > HIGHEST_BEFORE_PLUS4_HZ:
            highest = FREQUENCY.format(HIGHEST_BEFORE_PLUS4_HZ)
            raise self.refusal(f"is no Plus4, and reaches only {highest}: lower the sweep's stop")
        if self._firmware < (1, 2) and PARAMETERS.index("S21") in self._rows:
            raise self.refusal("its firmware spoils S21 at a sweep's first frequency: update it")

    def begin_segment(self, frequencies: range) -> None:
        request = b""
        # Only when it must be, since a restarted sweep is slower while the device checks itself.
        if frequencies != self._running:
            request += _write(START, frequencies.start, 8) + _write(STEP, frequencies.step, 8)
            request += _write(POINTS, len(frequencies), 2)
            request += _write(RECORDS_PER_FREQUENCY, self._repeats, 2)
            self._running = frequencies
        self.link.write(request + EMPTY_THE_QUEUE + self._request(self._records_for(frequencies)))

    def read_segment(self, frequencies: range) -> Sweeps:
        data = self._read_records(self._records_for(frequencies))
        records = np.frombuffer(data, RECORD)
        if records["checksum"].tolist() != _checksums(data):
            raise Glitch(self.role, "a record has a wrong checksum")
        self._confirm(frequencies)
        # The first was under way when the queue was emptied, so it may have begun during the move.
        records = records[1:]
        # The sweep was anywhere by then, so the records go once round from there.
        indices, points = records["index"].astype(int), len(frequencies)
        order = np.argsort(indices, kind="stable")
        each_as_often = np.array_equal(indices[order], np.arange(points).repeat(self._repeats))
        if not (each_as_often and (np.diff(indices) % points <= 1).all()):
            raise Glitch(self.role, "records were lost, as when the PC is too busy to read them")
        outgoing, *incoming = (records["waves"][order] @ [1, 1j]).T
        if not outgoing.all():
            raise Glitch(self.role, "a record has no outgoing wave")
        ratios = np.array(incoming)[self._rows] / outgoing
        return np.asarray(ratios.reshape(-1, points, self._repeats).mean(axis=2), np.complex64)

    def _records_for(self, frequencies: range) -> int:
        return 1 + len(frequencies) * self._repeats

    def _request(self, count: int) -> bytes:
        return bytes([READ_QUEUE, QUEUE, min(count, MOST_RECORDS)])

    def _read_records(self, count: int) -> bytes:
        """The first of them have been asked for."""
        pieces: list[bytes] = []
        for left in range(count, 0, -MOST_RECORDS):
            if pieces:
                self.link.write(self._request(left))
            asked = min(left, MOST_RECORDS)
            pieces.append(self.read(asked * RECORD.itemsize, extra_time=4 * asked / self._rate))
        return b"".join(pieces)

    def _confirm(self, frequencies: range) -> None:
        """A record does not say its frequency, and a restarted device sweeps others."""
        self.link.write(_read_words(START, START + 4, STEP, STEP + 4, POINTS))
        wanted = frequencies.start, frequencies.step, len(frequencies), self._repeats
        if struct.unpack("<QQHH", self.read(20)) != wanted:
            raise Glitch(self.role, "its sweep is not the one that was set")


class LiteVna(NanoVnaV2):
    """It could sweep more points at once, but reading 1024 of them already hides the restart."""

    Settings = LiteSettings
    normal_mode = NanoVnaV2.normal_mode + _write(AVERAGE, 1) + _write(CHANNELS, 0)

    def _check_model(self, sweep: Sweep) -> None:
        """Every LiteVNA has the whole band."""
