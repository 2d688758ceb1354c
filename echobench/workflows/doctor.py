"""Checks a set-up. It only asks: nothing moves and nothing is switched on."""

import platform
import re
from collections.abc import Iterator
from functools import cache
from importlib.metadata import PackageNotFoundError, requires, version
from pathlib import Path
from typing import NamedTuple

from echobench.acquire.routes import describe
from echobench.acquire.station import Station
from echobench.errors import EchobenchError
from echobench.workflows.benches import BenchSource, assemble


class Finding(NamedTuple):
    subject: str
    ok: bool
    detail: str


def doctor(bench: BenchSource, transcript: str | Path | None = None) -> list[Finding]:
    """Check each instrument, even if another fails. Too much drive still switches RF off."""
    findings = describe_system()
    notes = {finding.subject: finding.detail for finding in findings}
    with assemble(bench, record=transcript, notes=notes) as station:
        return [*findings, *_instruments(station)]


def describe_system() -> list[Finding]:
    system = f"{platform.platform()}, Python {platform.python_version()}"
    return [Finding("system", True, system), *_libraries()]


@cache
def _libraries() -> tuple[Finding, ...]:
    needed = [line for line in requires("echobench") or [] if ";" not in line]
    found, missing = [], []
    for name in ["echobench", *(re.split(r"[^\w.-]", line)[0] for line in needed)]:
        try:
            found.append(f"{name} {version(name)}")
        except PackageNotFoundError:
            missing.append(name)
    present = Finding("libraries", True, ", ".join(found))
    absent = Finding("missing libraries", False, f"pip install {' '.join(missing)}")
    return (present, absent) if missing else (present,)


def _instruments(station: Station) -> Iterator[Finding]:
    failed = set()
    for role, device in station.devices.items():
        try:
            station.connect(role)
            yield Finding(role, True, "; ".join([device.identity, *device.examine()]))
        except EchobenchError as error:
            failed.add(role)
            yield Finding(role, False, str(error).removeprefix(f"{role}: "))
    controllers = {axis.controller for axis in station.bench.axes.present.values()}
    if controllers and not controllers & failed:
        try:
            if names := station.motion.unreferenced():
                yield Finding("axes", False, f"not referenced: {', '.join(names)}")
            else:
                place = describe(station.motion.read()[1], station.bench)
                yield Finding("axes", True, f"referenced, at {place}")
        except EchobenchError as error:
            yield Finding("axes", False, str(error))
