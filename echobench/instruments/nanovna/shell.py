"""The NanoVNA-H and -H4, through the text shell of their firmware."""

import re
import struct
from typing import ClassVar

import numpy as np

from echobench.instruments.device import MAX_STRAY_LINES, DeviceSettings
from echobench.instruments.errors import Glitch
from echobench.instruments.nanovna.analyser import PocketAnalyser, PocketSettings, whole_share
from echobench.instruments.vna import Sweep, Sweeps

PROMPT = b"ch> "
WITH_FREQUENCIES, WITH_CHANNEL, IN_BINARY = 1, (2, 4), 128
UNCORRECTED = 8 | 16 | 32
"""Leaves out the calibration, the delay and the offset that its own menus may have set."""
BUFFERS_PER_SECOND, MOST_BUFFERS = 4000, 512
SYNTHESISER_S = 0.2e-3


def _buffers(if_bandwidth: float, per_second: int) -> int:
    """How many buffers of samples it sums. The bandwidth is rounded up to one that it has."""
    return min(max(int(per_second / if_bandwidth + 1e-9), 1), MOST_BUFFERS)


class ShellSettings(PocketSettings):
    band_hz = 10e3, 1.5e9

    def sweep_time(self, sweep: Sweep) -> float:
        # It measures the channels in turn, and throws away a buffer for each.
        channel = (_buffers(sweep.if_bandwidth, BUFFERS_PER_SECOND) + 1) / BUFFERS_PER_SECOND
        return sweep.points * (SYNTHESISER_S + len(self.parameters(sweep)) * channel)

    def widest_bandwidth(self, most_hz: float) -> float:
        return max(whole_share(BUFFERS_PER_SECOND, most_hz), 8.0)  # It sums no more buffers.


class NanoVna(PocketAnalyser):
    """Each `scan` makes one fresh sweep, and leaves the device paused."""

    Settings: ClassVar[type[DeviceSettings]] = ShellSettings
    terminator = "\r"

    def handshake(self, number: int) -> tuple[bytes, bytes]:
        # The shell repeats a word that it does not know. The first CR ends a half-sent line.
        return b"\rhello%d\r" % number, b"hello%d?\r\n" % number + PROMPT

    def identify(self) -> str:
        self.get_in_step()
        about = self.ask("info")
        if "scan_bin" not in self.ask("help").split():
            raise self.refusal(
                "its firmware cannot send a raw sweep in binary: update it to version 1.2 or later"
            )
        points = re.search(r"\[p:([1-9]\d{0,4})", about)
        self.most_points = int(points[1]) if points else 101
        names = re.findall(r"^(?:Board|Version): *([^\[\r\n]*)", about, re.MULTILINE)
        names += re.findall(r"^Simulated", about, re.MULTILINE)
        return ", ".join(name.strip() for name in names) or "NanoVNA"

    def examine(self) -> list[str]:
        return [f"{self.most_points} points at a time", *super().examine()]

    def make_safe(self) -> None:
        # Its reply would come only after a sweep that is under way, so it is left unread.
        self.send("", "pause")

    def set_up(self, sweep: Sweep) -> float:
        widest = self._hertz(self.ask("bandwidth 0"))
        buffers = _buffers(sweep.if_bandwidth, widest)
        self._bandwidth = self.ask(f"bandwidth {buffers - 1}")
        if self._hertz(self._bandwidth) != widest // buffers:
            raise self.garbled(self._bandwidth)
        self._seconds_per_point = self.settings.sweep_time(sweep) / sweep.points
        self._mask = WITH_FREQUENCIES | UNCORRECTED | IN_BINARY
        self._mask |= sum(WITH_CHANNEL[row] for row in self._rows)
        return widest / buffers

    def begin_segment(self, frequencies: range) -> None:
        self.send(self._scan(frequencies))

    def read_segment(self, frequencies: range) -> Sweeps:
        # Changes of band take time that the estimate leaves out.
        patience = 3 * len(frequencies) * self._seconds_per_point
        self._expect(self._scan(frequencies).encode() + b"\r\n", patience)
        # A refusal is text, so it fails here.
        self._expect(struct.pack("<HH", self._mask, len(frequencies)), patience)
        channels = sorted(self._rows)
        point = np.dtype([("hertz", "<u4"), ("values", "<c8", (len(channels),))])
        points = np.frombuffer(self.read(len(frequencies) * point.itemsize), point)
        self._expect(PROMPT)
        if points["hertz"].tolist() != list(frequencies):
            raise Glitch(self.role, "its frequencies differ from the sweep that was set")
        if (now := self.ask("bandwidth")) != self._bandwidth:
            raise Glitch(self.role, f"{self._bandwidth} changed to {now}")
        return np.asarray(points["values"].T[[channels.index(row) for row in self._rows]])

    def _scan(self, frequencies: range) -> str:
        return f"scan {frequencies[0]} {frequencies[-1]} {len(frequencies)} {self._mask}"

    def ask(self, command: str) -> str:
        """The prompt has no line end, so an empty line is sent too, whose echo gives it one."""
        self.send(command, "")
        self._expect(command.encode() + b"\r\n")
        output = b""
        for _ in range(MAX_STRAY_LINES):
            if (line := self.read(None)) == PROMPT + b"\r\n":
                self._expect(PROMPT)
                return output.decode("latin-1").strip()
            output += line
        raise self.garbled(output)

    def _expect(self, wanted: bytes, extra_time: float = 0.0) -> None:
        if (reply := self.read(len(wanted), extra_time)) != wanted:
            raise self.garbled(reply)

    def _hertz(self, reply: str) -> int:
        if not (found := re.fullmatch(r"bandwidth \d+ \(([1-9]\d{0,6})Hz\)", reply)):
            raise self.garbled(reply)
        return int(found[1])
