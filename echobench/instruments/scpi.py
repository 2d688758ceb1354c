"""SCPI in few, whole messages: each setting travels with the query that confirms it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from echobench.instruments.device import MAX_STRAY_LINES, Device, SettingsT
from echobench.instruments.errors import Glitch, InstrumentError, Silence

_ERROR = re.compile(r"([+-]?\d{1,9}) *, *(.*)")
_ERROR_ALONE = re.compile(r'([+-]?\d{1,9}) *, *"(?:[^"]|"")*"')
_SEPARATOR = re.compile(r""";(?=(?:[^"]*"[^"]*")*[^"]*$)""")
BLOCK_END_SECONDS = 0.05
EXPLANATION_SECONDS = 1.0
MAX_REPLY_BYTES = 4_000_000
UNDEFINED_HEADER = "-113"
QUERY_ERRORS = "-410", "-420"
"""VXI-11, GPIB and USB report a reply left unread, and a read in vain, as for a missing LF."""


class ScpiDevice(Device[SettingsT]):
    _last_asked = ""
    _unknown_queries: frozenset[str] = frozenset()

    def identify(self) -> str:
        self.send("*CLS;*IDN?")
        return self.receive_until(lambda line: line.count(",") >= 3)

    def is_harmless(self, error: str) -> bool:
        """Whether an entry of the error queue says nothing against a command or a measurement."""
        return error.startswith(QUERY_ERRORS)

    def exchange(self, *messages: str, extra_time: float = 0.0) -> list[str]:
        """Send settings and queries as one line, and return the queries' answers."""
        self._last_asked = "; ".join(messages)
        self.send(";".join(m if m[0] == "*" else f":{m}" for m in (*messages, "SYST:ERR?")))
        reply = self.receive_until(bool, extra_time)
        *answers, last = _SEPARATOR.split(reply)
        if not (error := _ERROR.fullmatch(last)):
            raise self.garbled(reply)
        if int(error[1]):
            cause = self._next_error(self.settings.timeout) if self.is_harmless(last) else last
            if cause:
                raise self._failed(cause)
        if len(answers) != sum("?" in message.split()[0] for message in messages):
            raise self.garbled(reply)
        return answers

    @contextmanager
    def explaining_glitches(self) -> Iterator[None]:
        """Tell a refusal from a lost reply, before reconnecting erases the cause.

        Some parsers drop the rest of a line after an error, and with it the query for that error.
        """
        try:
            yield
        except Glitch:
            with suppress(Glitch):
                if cause := self._next_error(min(self.settings.timeout, EXPLANATION_SECONDS)):
                    raise self._failed(cause) from None
            raise

    def ask_if_known(self, query: str) -> str | None:
        """The answer, or None from a model that has no such setting."""
        if query in self._unknown_queries:
            return None
        try:
            with self.explaining_glitches():
                return self.exchange(query)[0]
        except InstrumentError as error:
            if f"gave error {UNDEFINED_HEADER}" not in error.cause:
                raise
        # Asking again could cost a timeout each time.
        self._unknown_queries |= {query}
        return None

    def set_number(self, header: str, value: float) -> None:
        (reply,) = self.exchange(f"{header} {value:.15g}", f"{header}?")
        if abs(self.number(reply) - value) > max(1e-9 * abs(value), 0.006):
            raise self.refusal(f"{header} reads {reply} after it was set to {value:g}")

    def block(self, query: str, size: int | None) -> bytes:
        """A binary block of `size` bytes or of any, read by its length: it may hold LF bytes."""
        self._last_asked = query
        self.send(query)
        timeout = self.settings.timeout + (size or 0) / 100e3
        start = self.link.read(2, timeout)
        if not re.fullmatch(rb"#[1-9]", start):
            raise self.garbled(start)
        length = self.link.read(int(start[1:]), timeout)
        if size is None and length.isdigit() and 0 < int(length) <= MAX_REPLY_BYTES:
            size = int(length)
        if not length.isdigit() or int(length) != size:
            raise Glitch(self.role, f"sent a block of {length!r} bytes in place of {size}")
        data = self.link.read(int(length), self.settings.timeout + int(length) / 100e3)
        # Some instruments leave the closing LF out.
        with suppress(Silence):
            if rest := self.link.read(None, BLOCK_END_SECONDS).strip():
                raise self.garbled(rest)
        return data

    def values(self, query: str) -> list[float]:
        """An array of any length, in whichever data format the instrument has been left."""
        data_format, byte_order = self.exchange("FORM?", "FORM:BORD?")
        if data_format.startswith("ASC"):
            return [self.number(text) for text in self._long_line(query).split(",")]
        width = 8 if data_format.endswith("64") else 4
        data = self.block(query, None)
        if len(data) % width:
            raise self.garbled(data)
        order = "<" if byte_order.startswith("SWAP") else ">"
        return [self.number(str(value)) for value in np.frombuffer(data, f"{order}f{width}")]

    def _long_line(self, query: str) -> str:
        self._last_asked = query
        self.send(query)
        line = b""
        while not line.endswith(b"\n"):
            if len(line) > MAX_REPLY_BYTES:
                raise self.garbled(line)
            line += self.link.read(None, self.settings.timeout)
        return line.decode("latin-1")

    def _next_error(self, timeout: float) -> str:
        """The oldest error that is not harmless, if there is one."""
        for _ in range(MAX_STRAY_LINES):
            self.send("SYST:ERR?")
            line = self.link.read(None, timeout).decode("latin-1").strip()
            error = _ERROR_ALONE.fullmatch(line)
            if not error:
                break
            if not self.is_harmless(line):
                return line if int(error[1]) else ""
        raise self.garbled(line)

    def _failed(self, error: str) -> InstrumentError:
        return self.refusal(f"{self._last_asked[:80]} gave error {error}")


def unquoted(reply: str) -> str:
    return reply.strip().strip("\"'")
