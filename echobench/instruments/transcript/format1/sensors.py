"""Logged PyMeasure instruments in format 1: the name of a quantity, and its value."""

from collections.abc import Iterator

from echobench.instruments.transcript.entries import Answer
from echobench.instruments.transcript.format1.reader import Exchange, Reader


class PyMeasureReader(Reader):
    def read(self, exchange: Exchange) -> Iterator[Answer]:
        self.under_way = self.under_way or "read"
        value = self.device.number(*exchange.lines())
        if self.under_way == "read":
            yield self.done({"quantity": exchange.text}, value)
        elif exchange.text == self.settings.read[-1]:
            # Connecting reads each quantity once.
            yield self.connected(self.settings.instrument)
