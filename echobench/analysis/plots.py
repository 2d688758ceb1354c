"""The frame of a result's picture."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from echobench.analysis.result import Result
from echobench.files import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_NOTES = 3


@contextmanager
def picture(result: Result, png: Path, inches: tuple[float, float]) -> Iterator["Figure"]:
    """A titled figure, saved once it is drawn. A label with dollar signs stays text."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=inches, dpi=120, layout="constrained")
        notes = result.summary.get("notes", [])[-MOST_NOTES:]
        figure.suptitle(printable("\n".join([result.caption, *notes])), fontsize=10)
        yield figure
        figure.savefig(png)
