"""The base of a rig's pane in the window. `Rig.view` names a subclass, as "module:name".

The window does the rest for every rig: bench, plan form, scan control, the path, the log, the
table of objects, teaching, the SIMULATED mark and saving a picture. A view only draws:

    class SonarView(RigView):
        columns = ("range_m",)

        def __init__(self) -> None:
            super().__init__()
            self.echo = Curves("Echo", "time (ms)", "voltage (V)")
            self.arrange([self.echo, self.correlation], [self.spectrogram])

        def show_points(self, points: Points) -> None:
            echo = points.latest("echoes")
            self.echo.draw(np.arange(len(echo)) / 1250, echo)

Every method runs on the window's thread, up to ten times a second: keep it under 10 ms, read no
file, and leave heavy work to the rig's `Follower`, whose arrays arrive in `show_result`. An
exception is shown as a message, and stops nothing.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSplitter, QWidget

from echobench.acquire.plan import Plan
from echobench.acquire.runfile.reader import Run
from echobench.analysis.result import Result
from echobench.gui.plots import Plot
from echobench.gui.widgets import column
from echobench.model import Model
from echobench.workflows.tail import Points

__all__ = ["Points", "RigView"]
ACROSS, DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical


class RigView(QWidget):
    plan_edited = Signal(dict)
    """Emit changes to the plan form, nested and written as in TOML: {"region": {"top": 3}}."""
    settings_edited = Signal(dict)
    """Emit changes to `settings`, written the same way, to analyse again with them. Keys
    that `settings` lacks, such as `parameter`, go to the analysis as they are."""
    object_picked = Signal(int)
    """Emit a position in `Result.objects`, to select that object in the table."""

    history: ClassVar[int] = 1
    """How many of the latest points `show_points` gets: more for a plot that scrolls."""
    columns: tuple[str, ...] | None = None
    """The keys of an object that its table shows beside label and confidence; by default, all.
    A key that ends in `_m` is shown in mm."""
    settings: ClassVar[type[Model] | None] = None
    """The settings of the rig's `Recognizer.follow`, for the form in the Analysis panel."""
    first_settings: ClassVar[Mapping[str, str]] = {}
    """Those that the window begins with. They must not change what the default method finds."""
    result: Result | None = None

    def show_plan(self, plan: Plan) -> None:
        """The plan in the form, whenever it has changed and is valid."""

    def show_run(self, run: Run, chosen: Mapping[str, Any]) -> None:
        """The run that has been opened, and its kept settings. Called again when they are reset."""

    def show_points(self, points: Points) -> None:
        """The newest points of the run on show, or live readings from the bench panel."""

    def show_result(self, result: Result) -> None:
        """The newest analysis of the run on show. This keeps it as `result`."""
        self.result = result

    def select_object(self, index: int | None) -> None:
        """Highlight this one of the last result's objects. Also called after each result."""

    def clear(self) -> None:
        """Another run is about to be shown."""
        self.result = None
        for plot in self.findChildren(Plot):
            plot.clear()

    def captions(self, unnamed: str = "") -> list[str]:
        """For each object, what a person called it, or else the model; or else its number."""
        return [
            found.taught_label or found.name(unnamed or str(number))
            for number, found in enumerate(self.result.objects if self.result else [], 1)
        ]

    def arrange(self, *rows: Sequence[QWidget], heights: Sequence[int] = ()) -> None:
        """Lay the view out as rows that the user can resize. `heights` are proportions."""
        strips = [split(ACROSS, row) for row in rows]
        self.setLayout(column(split(DOWN, strips, heights)))


def split(way: Qt.Orientation, parts: Sequence[QWidget], shares: Sequence[int] = ()) -> QSplitter:
    splitter, shares = QSplitter(way), shares or [1] * len(parts)
    for number, (part, share) in enumerate(zip(parts, shares, strict=True)):
        splitter.addWidget(part)
        splitter.setStretchFactor(number, share)
    splitter.setSizes([1000 * share for share in shares])
    return splitter
