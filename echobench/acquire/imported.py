"""A run that is written in one go, from data that was measured before."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from echobench.acquire.locks import lock_run
from echobench.acquire.runfile.layout import Blueprint, drafting
from echobench.acquire.runfile.reader import Run
from echobench.acquire.runfile.writer import RunWriter
from echobench.files import require_new


@contextmanager
def writing_run(
    out: Path, layout: Blueprint, attributes: Mapping[str, str | int]
) -> Iterator[RunWriter]:
    """The run gets its name only once it is whole, since nothing could resume it."""
    require_new(out)
    layout.check_room(out)
    with lock_run(out), drafting(out) as draft:
        layout.create(draft, attributes)
        with closing(RunWriter(Run(draft))) as writer:
            yield writer
