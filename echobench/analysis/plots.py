"""The frame of a result's picture."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from echobench import lettering
from echobench.analysis.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_NOTES = 3


@contextmanager
def picture(result: Result, png: Path, inches: tuple[float, float]) -> Iterator["Figure"]:
    """A titled figure, saved once it is drawn."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=inches, dpi=120, layout="constrained")
    notes = result.summary.get("notes", [])[-MOST_NOTES:]
    figure.suptitle("\n".join([result.caption, *notes]), fontsize=10)
    yield figure
    lettering.save(figure, png)
