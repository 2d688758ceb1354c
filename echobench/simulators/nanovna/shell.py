"""A NanoVNA-H or -H4 with the text shell of the NanoVNA-D firmware."""

import re
import struct
from typing import Literal

import numpy as np

from echobench.model import Model
from echobench.simulators.nanovna.analyser import PocketAnalyser, Readings, Spectrum

PROMPT = b"ch> "
LONGEST_LINE, MOST_ARGUMENTS = 63, 4
FREQUENCY, S11, S21, NO_CALIBRATION, BINARY = 1, 2, 4, 8, 128
BUFFERS_PER_SECOND = 4000
SYNTHESISER_S = 0.2e-3
STORED_DELAY_S = 3e-9
VERSION = "1.2.40"


class ShellOptions(Model):
    model: Literal["H4", "H"] = "H4"
    """An H4 sweeps 401 points at once, and an H 101."""
    binary: bool = True
    """False is an older firmware, which sends only text."""
    stored_calibration: bool = False
    """Whether a calibration from another day is switched on in its menu."""


class Shell(PocketAnalyser):
    Options = ShellOptions
    breakable = ("most-points", "raw-sweeps")
    terminator = re.compile(rb"\r")

    def reboot(self) -> None:
        self._buffers = 3
        self._start, self._stop, self._points = 50_000, 900_000_000, 101

    def look(self) -> float:
        return float(self.options.stored_calibration)

    def update(self, now: float) -> None:
        """Its free-running sweeps reach only its screen."""

    @property
    def _most_points(self) -> int:
        return 401 if self.options.model == "H4" else 101

    def answer(self, message: bytes) -> bytes:
        line = bytes(byte for byte in message if byte >= 0x20)[:LONGEST_LINE]
        output = self._obey(*line.decode("latin-1").split()) if line.strip() else b""
        return line + b"\r\n" + output + PROMPT

    def _obey(self, word: str, *arguments: str) -> bytes:
        if len(arguments) > MOST_ARGUMENTS:
            return _lines(f"too many arguments, max {MOST_ARGUMENTS}")
        numbers = [_number(each) for each in arguments]
        match word:
            case "version":
                return _lines(VERSION)
            case "info":
                board = "NanoVNA-H 4" if self.options.model == "H4" else "NanoVNA-H"
                build = f"[p:{self._most_points}, IF:12k, ADC:192k]"
                return _lines(f"Board: {board}", f"Version: {VERSION} {build}", "Simulated")
            case "help":
                scans = "scan scan_bin" if self.options.binary else "scan"
                return _lines(f"Commands: {scans} frequencies bandwidth pause resume info version")
            case "bandwidth":
                self._buffers = numbers[0] & 0x1FF if numbers else self._buffers
                hertz = BUFFERS_PER_SECOND // (self._buffers + 1)
                return _lines(f"bandwidth {self._buffers} ({hertz}Hz)")
            case "frequencies":
                return _lines(*map(str, self._frequencies()))
            case "scan":
                return self._scan(*numbers)
            case "scan_bin" if self.options.binary and len(numbers) == 4:
                return self._scan(*numbers[:3], numbers[3] | BINARY)
            case "pause" | "resume":
                return b""
        return _lines(f"{word}?")

    def _frequencies(self) -> list[int]:
        steps, span = max(self._points - 1, 1), self._stop - self._start
        return [self._start + (span * index + steps // 2) // steps for index in range(self._points)]

    def _scan(self, *numbers: int) -> bytes:
        if len(numbers) < 2:
            return _lines("usage: scan {start(Hz)} {stop(Hz)} [points] [outmask]")
        start, stop, points, mask = (*numbers, *(self._points, 0)[len(numbers) - 2 :])
        if not 0 < start <= stop:
            return _lines("frequency range is invalid")
        if not 0 < points <= (101 if "most-points" in self.broken else self._most_points):
            return _lines(f"sweep points exceeds range {self._most_points}")
        stop -= 1000 * ("takes-the-sweep" in self.broken)
        self._start, self._stop, self._points = start, stop, points
        values = self._sweep(mask)
        columns = values.T.astype(np.complex64).copy().view(np.float32).tolist()
        rows = zip(self._frequencies(), columns, strict=True)
        if mask & BINARY and self.options.binary:
            reply = struct.pack("<HH", mask & 0xFFFF, points)
            for frequency, parts in rows:
                reply += struct.pack("<I", frequency) if mask & FREQUENCY else b""
                reply += struct.pack(f"<{len(parts)}f", *parts)
            return reply
        texts = [
            (f"{frequency} " if mask & FREQUENCY else "") + "".join(f"{x:.9f} " for x in parts)
            for frequency, parts in rows
        ]
        return _lines(*texts) if mask else b""

    def _sweep(self, mask: int) -> Spectrum:
        """Of the channels in the mask, shaped (channel, frequency)."""
        channels = [row for row, bit in enumerate((S11, S21)) if mask & bit]
        # Each channel throws away one buffer of samples, and sums the rest.
        period = SYNTHESISER_S + len(channels) * (self._buffers + 2) / BUFFERS_PER_SECOND
        period *= 4 if "pace" in self.broken else 0.1 if "waits-for-the-sweep" in self.broken else 1
        indices, began = np.arange(self._points), self.lab.now()
        grid = np.linspace(self._start, self._stop, self._points)
        bandwidth = BUFFERS_PER_SECOND / (self._buffers + 1)
        self.lab.wait(lambda: began + len(indices) * period)
        values = self.measure(Readings(grid, indices, began + (indices + 0.5) * period, bandwidth))
        is_raw = mask & NO_CALIBRATION and "raw-sweeps" not in self.broken
        if not is_raw and self.options.stored_calibration:
            values *= np.exp(2j * np.pi * grid * STORED_DELAY_S)
        if channels and self.suffers("garbage-sweep"):
            values[:, self.random.randrange(len(indices))] = self.random.choice([np.nan, 1e12])
        return values[channels]


def _lines(*lines: str) -> bytes:
    return "".join(f"{line}\r\n" for line in lines).encode("latin-1")


def _number(text: str) -> int:
    """As far as it is one. Like the firmware, it takes 0x, 0o and 0b, and wraps at 32 bits."""
    found = re.match(r"0x[0-9a-f]+|0o[0-7]+|0b[01]+|\d+", text, re.IGNORECASE | re.ASCII)
    if not found:
        return 0
    return int(found[0], 10 if found[0].isdecimal() else 0) % 2**32
