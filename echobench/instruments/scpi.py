"""SCPI in few, whole messages: each setting travels with the query that confirms it."""

import re
from contextlib import suppress

from echobench.instruments.device import Device, SettingsT
from echobench.instruments.errors import Glitch, InstrumentError, Silence

_ERROR = re.compile(r"([+-]?\d{1,9}) *, *(.*)")
_SEPARATOR = re.compile(r""";(?=(?:[^"]*"[^"]*")*[^"]*$)""")
BLOCK_END_SECONDS = 0.05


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
        if int(error[1]):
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


def unquoted(reply: str) -> str:
    return reply.strip().strip("\"'")
