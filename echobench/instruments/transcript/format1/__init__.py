"""Reads transcripts of format 1, which hold only bytes, as the calls that made those bytes.

Each reader knows what the first release's driver sent. That can no longer change, so nothing here
follows a change of a driver.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from echobench.instruments.device import Device
from echobench.instruments.transcript.entries import Entry, Numbered, Time
from echobench.instruments.transcript.format1.analysers import AnalyserReader
from echobench.instruments.transcript.format1.camera import O3dReader
from echobench.instruments.transcript.format1.daq import DaqReader
from echobench.instruments.transcript.format1.reader import Reader
from echobench.instruments.transcript.format1.sensors import PyMeasureReader
from echobench.instruments.transcript.format1.stages import EspReader, GcsReader, GrblReader
from echobench.instruments.transcript.lines import Reading, Traffic
from echobench.model import parse_toml

READERS: dict[str, type[Reader]] = {
    "ExtenderVna": AnalyserReader,
    "NewportEsp": EspReader,
    "PiGcs2": GcsReader,
    "Grbl": GrblReader,
    "NiDaq": DaqReader,
    "IfmO3d": O3dReader,
    "PyMeasureSensor": PyMeasureReader,
}
"""By the name of the driver's class, or of one that it derives from."""


def readers_for(devices: Mapping[str, Device[Any]], bench_toml: str) -> dict[str, Reader]:
    """A plug-in with a protocol of its own has none, and is replayed byte for byte."""
    bench = parse_toml(bench_toml, "the transcript's bench")
    return {
        role: READERS[kind.__name__](device, bench)
        for role, device in devices.items()
        for kind in type(device).__mro__
        if kind.__name__ in READERS and kind.__module__.startswith("echobench.")
    }


def migrate(lines: Numbered, readers: Mapping[str, Reader]) -> Iterator[Entry | Time]:
    exchange: list[Traffic] = []
    last = 0
    for number, line in lines:
        if not isinstance(line, Traffic | Reading):
            raise ValueError("format 1 holds no calls")
        reader = readers.get(line.link) if isinstance(line, Traffic) else None
        if isinstance(line, Traffic) and reader and reader.is_halt(line):
            continue  # It may have come from another thread, between a question and its answer.
        if exchange and not _is_reply(line, exchange[0]):
            yield from readers[exchange[0].link].entries(last, exchange)
            exchange = []
        if isinstance(line, Reading):
            yield Time(number, line.clock)
        elif reader:
            exchange.append(line)
            last = number
        else:
            yield Entry(number, line.link, is_action=True, traffic=(line,))
    if exchange:
        yield from readers[exchange[0].link].entries(last, exchange)


def _is_reply(line: Traffic | Reading, question: Traffic) -> bool:
    return isinstance(line, Traffic) and line.do == "read" and line.link == question.link
