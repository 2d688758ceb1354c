"""Network analysers in format 1: lines of SCPI that end in SYST:ERR?, and binary blocks."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from echobench.instruments.device import Device
from echobench.instruments.errors import Glitch, InstrumentError, Silence
from echobench.instruments.extender import Port
from echobench.instruments.scpi import unquoted
from echobench.instruments.transcript.entries import Answer
from echobench.instruments.transcript.format1.reader import Exchange, Reader
from echobench.instruments.vna import Setup

SWEEP_KEYS = {
    "SENS1:SWE:POIN": "points",
    "SENS1:FREQ:STAR": "start",
    "SENS1:FREQ:STOP": "stop",
    "SENS1:BWID": "if_bandwidth",
}
_SEPARATOR = re.compile(r""";(?=(?:[^"]*"[^"]*")*[^"]*$)""")
_LEVEL = re.compile(r":SOUR1:POW(\d)\?;:SYST:ERR\?|:SOUR1:POW\?;:SOUR1:POW(\d):OFFS\?;:SYST:ERR\?")
_SET_LEVEL = re.compile(r":SOUR1:POW(\d)(?::OFFS)? ([-+.\de]+)")


class AnalyserReader(Reader):
    def __init__(self, device: Device[Any], bench: Mapping[str, Any]) -> None:
        super().__init__(device, bench)
        extender = self.settings.extender
        self._rf_port = extender.rf_port if extender else 1
        self._inputs = {1: ("RF", np.inf)}
        """The name and the limit of what each port drives."""
        if extender:
            self._inputs = {extender.rf_port: ("RF", extender.rf_limit)}
            self._inputs[extender.lo_port] = "LO", extender.lo_limit
        self._trigger = f":{getattr(device, 'start_sweep', '')};:SYST:ERR?"
        self._identity, self._trace, self._rf_is_on = "", b"", False
        self._sweep: dict[str, float] = {}
        self._points, self._bandwidth, self._sweep_time = 0, 0.0, 0.0
        self._watched: dict[str, str] = {}
        self._facts: list[str] = []
        self._offset: float | None = None
        """The level that a ZVA's port has just been given. The next exchange reads it back."""
        self._noiseless = bench.get("simulation", {}).get("scene", {}).get("noise") is False
        self._beginnings: set[bytes] = set()
        self._rng = np.random.default_rng(0)

    def read(self, exchange: Exchange) -> Iterator[Answer]:
        text = exchange.text
        if not self._watched and text.startswith((":SYST:CHAN:CAT?", ":CONF:CHAN:CAT?")):
            self.under_way = self.under_way or "examine"
        if text == "*CLS;*IDN?":
            self._identity = exchange.lines()[-1]
        elif text.startswith("*CLS;:OUTP OFF"):
            self.under_way = "make_safe"
            if self.device.flag(*self._replies(exchange).values()):
                raise self.device.refusal("RF does not switch off")
            yield self.done()
            # Configuring begins with RF off, and nothing else goes on from there.
            self.under_way, self._sweep, self._rf_is_on = "configure", {}, False
        elif level := _LEVEL.fullmatch(text):
            yield from self._read_level(int(level[1] or level[2]), exchange)
        elif self.under_way == "configure":
            yield from self._configure(exchange)
        elif self.under_way == "examine":
            for query, reply in self._replies(exchange).items():
                self._check_set_up(query, reply)
        elif self.under_way == "connect":
            # A plug-in asks for its levels in words of its own.
            yield self.connected(self._identity)
        else:
            yield from self._measure(exchange)

    def opened(self) -> None:
        super().opened()
        self._offset, self._facts = None, []

    def _read_level(self, port: int, exchange: Exchange) -> Iterator[Answer]:
        self.under_way = self.under_way or "level"
        offset, self._offset = self._offset, None
        level = _level(port, self._replies(exchange))
        if offset is not None and abs(level - offset) > 0.006:
            self.refuse(f"port {port} gives {level:g} dBm, not {offset:g}")
        if self.under_way == "level":
            yield self.done({"port": port}, level)
        elif self.under_way == "examine":
            self._facts.append(f"port {port} at {level:g} dBm")
            if port == list(self._inputs)[-1]:
                yield self.done({}, self._facts)
        elif self.under_way == "connect":
            name, limit = self._inputs[port]
            if level > limit:
                raise self.device.refusal(
                    f"the {name} power on port {port} is {level:g} dBm, over the extender's "
                    f"limit of {limit:g} dBm. RF is now off; lower the level on the analyser"
                )
            if port == list(self._inputs)[-1]:
                yield self.connected(self._identity)

    def _configure(self, exchange: Exchange) -> Iterator[Answer]:
        if not exchange.text.endswith("SYST:ERR?"):
            self._check_axis(np.frombuffer(self._block(exchange), "<f8"))
            return
        replies = self._replies(exchange)
        header, _, value = _messages(exchange)[0].partition(" ")
        level = _SET_LEVEL.match(exchange.text)
        self._check_set_up(header, replies.get(header, ""))
        self._check_read_back(header, value, replies)
        self._offset = float(level[2]) if level and header.endswith("OFFS") else None
        if self._rf_is_on:
            yield self._configured(replies)
        elif header == "OUTP":
            self._rf_is_on = self.device.flag(replies["OUTP?"])
            if not self._rf_is_on:
                raise self.device.refusal("RF does not switch on")
        elif header in SWEEP_KEYS:
            self._sweep[SWEEP_KEYS[header]] = float(value)
            if header == "SENS1:BWID":
                self._bandwidth, self._sweep_time = map(self.device.number, replies.values())
        # Later on, a level is also set to restore an analyser that has restarted.
        elif level and int(level[1]) == self._rf_port and not self._watched:
            self._sweep["power"] = float(level[2])

    def _check_set_up(self, query: str, reply: str) -> None:
        reply = unquoted(reply)
        if query in ("SYST:CHAN:CAT?", "CONF:CHAN:CAT?"):
            # A ZVA gives each channel's name after its number.
            channels = reply.split(",")[:: 2 if query.startswith("CONF") else 1]
            if channels != ["1"]:
                raise self.device.refusal(
                    f"has the channels {', '.join(channels)}: keep only channel 1, because another "
                    "would drive the extender at a level of its own"
                )
        elif query in ("SYST:CONF:MWAV:CONF:ACT?", "SENS:FREQ:CONV:DEV:NAME?"):
            name = self.settings.extender.configuration
            if reply != name:
                cause = f"the active configuration is {reply!r}: choose {name!r} on the analyser"
                raise self.device.refusal(cause)

    def _check_read_back(self, header: str, value: str, replies: Mapping[str, str]) -> None:
        """Of a setting that was sent with its own query, and no other."""
        if list(replies) != [f"{header}?"] or header == "OUTP":
            return
        reply = replies[f"{header}?"]
        if header == "CALC1:PAR:SEL":
            name = unquoted(value)
            if unquoted(reply) != name:
                self.refuse(f"cannot select the trace {name}")
        elif header == "SENS1:FOM":
            if not self.device.flag(reply):
                self.refuse("frequency offset mode does not switch on")
        elif re.fullmatch(r"[-+.\de]+", value):
            wanted = float(value)
            if abs(self.device.number(reply) - wanted) > max(1e-9 * abs(wanted), 0.006):
                self.refuse(f"{header} reads {reply} after it was set to {wanted:g}")

    def _configured(self, watched: dict[str, str]) -> Answer:
        self._watched, self._points = watched, int(self._sweep["points"])
        levels: dict[Port, float] = {port: _level(port, watched) for port in self._inputs}
        setup = Setup(self._bandwidth, levels, self.device.flag(watched["SENS1:CORR:STAT?"]))
        # A level that the analyser already had was not sent.
        implied = {"power": levels[self._rf_port]}
        attributes = {"sweep_time": self._sweep_time}
        return self.done(self._sweep, setup, attributes=attributes, implied=implied)

    def _check_axis(self, axis: Any) -> None:
        ends, points = (self._sweep["start"], self._sweep["stop"]), int(self._sweep["points"])
        if len(axis) != points or not np.allclose(axis, np.linspace(*ends, points), 1e-9, 1):
            raise Glitch(self.role, "its frequency axis differs from the sweep that was set")

    def _measure(self, exchange: Exchange) -> Iterator[Answer]:
        text, trace, self._trace = exchange.text, self._trace, b""
        self.under_way = ""
        if text == self._trigger:
            self.under_way = "trigger"
            self._replies(exchange, Glitch)
            yield self.done()
        elif text == "*OPC?;:SYST:ERR?":
            self.under_way = "finish"
            if not self.device.flag(*self._replies(exchange, Glitch).values()):
                raise Glitch(self.role, "the sweep did not finish")
            yield self.done()
        elif text == "CALC1:DATA? SDATA":
            self.under_way = "fetch"
            self._trace = self._block(exchange)
            self.under_way = ""
        elif trace and _messages(exchange) == list(self._watched):
            self.under_way = "fetch"
            for query, answer in self._replies(exchange, Glitch).items():
                if answer != self._watched[query]:
                    cause = f"{query} changed from {self._watched[query]} to {answer}"
                    raise Glitch(self.role, cause)
            sweep = self._fresh(np.frombuffer(trace, "<c8", self._points))
            yield self.done({}, sweep[np.newaxis])
        elif level := _SET_LEVEL.match(text):
            self.under_way = "set_level"
            self._replies(exchange)
            yield self.done({"port": int(level[1]), "level": float(level[2])})

    def _fresh(self, sweep: Any) -> Any:
        """With its noise off, the simulator gave zeros and exact repeats, which now count as stale.

        Such a sweep is changed in its last digits, much as the simulator now does.
        """
        if not self._noiseless:
            return sweep
        while sweep[:8].tobytes() in self._beginnings or not sweep.all():
            jitter = self._rng.standard_normal(2 * len(sweep)).view(complex)
            sweep = (sweep + 1e-6 * (np.abs(sweep) + 1e-9) * jitter).astype("<c8")
        self._beginnings.add(sweep[:8].tobytes())
        return sweep

    def _replies(
        self, exchange: Exchange, refusal: type[InstrumentError] = InstrumentError
    ) -> dict[str, str]:
        """By query."""
        messages, reply = _messages(exchange), exchange.lines()[-1]
        *answers, status = _SEPARATOR.split(reply)
        error = re.fullmatch(r"([+-]?\d{1,9}) *,.*", status)
        if error and int(error[1]):
            raise refusal(self.role, f"{'; '.join(messages)[:80]} gave error {status}")
        queries = [message for message in messages if "?" in message.split()[0]]
        if not error or len(answers) != len(queries):
            raise self.device.garbled(reply)
        return dict(zip(queries, answers, strict=True))

    def _block(self, exchange: Exchange) -> bytes:
        """Its parts are "#" and a digit, the length, the data, and an LF that may be left out."""
        parts = exchange.replies
        if len(parts) < 3 or not isinstance(exchange.failure, Silence):
            exchange.require_whole()
        if len(parts) < 3 or b"".join(parts[3:]).strip():
            raise self.device.garbled(parts[-1].strip())
        return parts[2]


def _messages(exchange: Exchange) -> list[str]:
    return [message.removeprefix(":") for message in exchange.text.split(";")[:-1]]


def _level(port: int, replies: Mapping[str, str]) -> float:
    """A ZVA's offset either replaces the channel's power or adds to it."""
    if f"SOUR1:POW{port}:OFFS?" not in replies:
        return float(replies[f"SOUR1:POW{port}?"])
    offset, mode = replies[f"SOUR1:POW{port}:OFFS?"].split(",")
    base = replies.get("SOUR1:POW?") or replies["SOUR1:POW1?"]
    return float(offset) + (0 if "ONLY" in mode else float(base))
