"""Lets another process watch and steer a scan."""

from collections.abc import Iterator
from contextlib import contextmanager

from echobench.acquire.control import Control
from echobench.acquire.runfile.reader import Run


@contextmanager
def open_to_watchers(run: Run, control: Control) -> Iterator[None]:
    yield
