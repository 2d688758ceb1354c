"""SCPI in few, whole messages: each setting travels with the query that confirms it."""

import re
from contextlib import suppress

from echobench.instruments.device import MAX_STRAY_LINES, Device, SettingsT
from echobench.instruments.errors import Glitch, InstrumentError, Silence

_ERROR = re.compile(r"([+-]?\d{1,9}) *, *(.*)")
_SEPARATOR = re.compile(r""";(?=(?:[^"]*"[^"]*")*[^"]*$)""")
BLOCK_END_SECONDS = 0.05
QUERY_ERRORS = -410, -420
"""VXI-11, GPIB and USB report a reply left unread, and a read in vain, as for a missing LF."""


class ScpiDevice(Device[SettingsT]):
    def identify(self) -> str:
        self.send("*CLS;*IDN?")
        return self.receive_until(lambda line: line.count(",") >= 3)

    def exchange(self, *messages: str, extra_time: float = 0.0) -> list[str]:
        """Send settings and queries as one line, and return the queries' answers."""
        self.send(";".join(m if m[0] == "*" else f":{m}" for m in (*messages, "SYST:ERR?")))
        reply = self.receive_until(bool, extra_time)
        *answers, last = _SEPARATOR.split(reply)
        if not (error := _ERROR.fullmatch(last)):
            raise self.garbled(reply)
        if int(error[1]) in QUERY_ERRORS:
            last = self._next_error(self.settings.timeout)
        if int(error[1]) and last:
            raise InstrumentError(self.role, f"{'; '.join(messages)[:80]} gave error {last}")
        if len(answers) != sum("?" in message.split()[0] for message in messages):
            raise self.garbled(reply)
        return answers

    def set_number(self, header: str, value: float) -> None:
        (reply,) = self.exchange(f"{header} {value:.15g}", f"{header}?")
        if abs(self.number(reply) - value) > max(1e-9 * abs(value), 0.006):
            raise InstrumentError(
                self.role, f"{header} reads {reply} after it was set to {value:g}"
            )

    def block(self, query: str, size: int) -> bytes:
        """A binary block of `size` bytes, read by its length because it may hold LF bytes."""
        self.send(query)
        timeout = self.settings.timeout + size / 100e3
        start = self.link.read(2, timeout)
        if not re.fullmatch(rb"#[1-9]", start):
            raise self.garbled(start)
        length = self.link.read(int(start[1:]), timeout)
        if not length.isdigit() or int(length) != size:
            raise Glitch(self.role, f"sent a block of {length!r} bytes in place of {size}")
        data = self.link.read(size, timeout)
        # Some instruments leave the closing LF out.
        with suppress(Silence):
            if rest := self.link.read(None, BLOCK_END_SECONDS).strip():
                raise self.garbled(rest)
        return data

    def _next_error(self, timeout: float) -> str:
        """The oldest error that a command caused, if there is one."""
        for _ in range(MAX_STRAY_LINES):
            self.send("SYST:ERR?")
            line = self.link.read(None, timeout).decode("latin-1").strip()
            error = _ERROR.fullmatch(line)
            if not error:
                break
            if int(error[1]) not in QUERY_ERRORS:
                return line if int(error[1]) else ""
        raise self.garbled(line)


def unquoted(reply: str) -> str:
    return reply.strip().strip("\"'")
