"""pytest fixtures for your own tests. Installing echobench makes them available."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from echobench.acquire.station import Station


@pytest.fixture
def simulated_bench() -> Iterator[Callable[..., "Station"]]:
    """`simulated_bench("sim:thz-point")` gives a connected station, to pass as a bench.

    It also takes a bench file, which is simulated even if it names real addresses, and `record=`.
    A logged sensor that has no simulator is left out.
    Other keywords go into the `[simulation]` table, such as `faults=[...]`.
    """
    from echobench.instruments.logged import SensorSettings
    from echobench.model import overlay
    from echobench.simulators.catalog import has_simulator
    from echobench.workflows.benches import connect, load_bench, parse_bench

    with ExitStack() as stack:

        def open_bench(
            source: str | Path, record: str | Path | None = None, **simulation: Any
        ) -> "Station":
            bench = load_bench(source)
            table = overlay(bench.to_table(), {"simulation": simulation})
            for role, settings in bench.instruments.items():
                if isinstance(settings, SensorSettings) and not has_simulator(settings.driver):
                    del table["instruments"][role]
            return stack.enter_context(connect(parse_bench(table, str(source)), record=record))

        yield open_bench


@pytest.fixture
def replayed_bench() -> Iterator[Callable[..., "Station"]]:
    """`replayed_bench("scan.jsonl")` gives a station that plays a transcript back.

    With `byte_for_byte=True` the drivers run too, and must send exactly what was recorded.
    """
    from echobench.workflows.benches import REPLAY, REPLAY_BYTES, connect

    with ExitStack() as stack:

        def open_transcript(transcript: str | Path, byte_for_byte: bool = False) -> "Station":
            prefix = REPLAY_BYTES if byte_for_byte else REPLAY
            return stack.enter_context(connect(f"{prefix}{transcript}"))

        yield open_transcript
