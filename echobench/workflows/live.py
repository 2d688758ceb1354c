"""Analysis that follows a growing run."""

from collections.abc import Iterator
from contextlib import contextmanager

from echobench.acquire.control import Control
from echobench.acquire.plan import Plan
from echobench.acquire.runfile.reader import Run


@contextmanager
def stop_rule(plan: Plan, run: Run, control: Control) -> Iterator[None]:
    yield
