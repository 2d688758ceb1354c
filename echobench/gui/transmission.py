"""A transmission scan's maps of level, phase and delay, and the choice of their reference."""

from pathlib import Path

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QWidget

from echobench.analysis.result import Result
from echobench.gui import widgets
from echobench.gui.plots import Curves, Picture, Plot
from echobench.gui.widgets import button, column, label, row

QUANTITIES = {
    "level_db": ("dB", 1.0, "inferno"),
    "phase_deg": ("deg", 1.0, "CET-D1"),
    "delay_s": ("ps", 1e12, "viridis"),
}
"""Each one's unit on show, the factor to that, and its colours."""
CELLS = {"level_db": (0, 0, 2, 1), "phase_deg": (0, 1), "delay_s": (1, 1)}
AXIS_UNITS = {"m": ("mm", 1e3), "rad": ("deg", 180 / np.pi)}
PICK_TIP = "Then click a place with no sample, or with a sound one, to compare the rest with it"


class TransmissionMaps(QWidget):
    reference_chosen = Signal(dict)
    """The settings `through` and `clear`, of which one is None."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path()
        self._axes: list[str] = []
        self.maps = {
            name: Picture("", "", "", unit, colours)
            for name, (unit, _, colours) in QUANTITIES.items()
        }
        self.lines = {name: Curves("", "", "") for name in QUANTITIES}
        self.against = label(style="muted", minimumWidth=1)
        self.pick = button("Pick a clear place", lambda: None, tip=PICK_TIP, checkable=True)
        self.through = button("Through run…", self._browse, tip="Compare with a run with no sample")
        plots: list[Plot] = [*self.maps.values(), *self.lines.values()]
        controls = row(self.against, self.pick, self.through, spacing=4, grows=0)
        grid = QGridLayout()
        for name, cell in CELLS.items():
            grid.addWidget(self.maps[name], *cell)
            grid.addWidget(self.lines[name], *cell)
        self.setLayout(column(controls, grid, grows=1))
        for plot in plots:
            plot.clicked.connect(self._clicked)

    def show_maps(self, result: Result) -> None:
        self._axes, titles = result.summary["axes"], result.summary["titles"]
        self.against.setText(f"Against {result.summary['against']}")
        self.pick.setEnabled(self._axes != ["point"])
        shown = list(map(_shown_as, self._axes))
        labels = [f"{name} ({unit})" if unit else name for name, unit, _ in shown]
        places = [result.arrays[key] * each[2] for key, each in zip(self._axes, shown, strict=True)]
        for name, (unit, factor, _) in QUANTITIES.items():
            picture, line = self.maps[name], self.lines[name]
            picture.setVisible(name in titles and len(places) == 2)
            line.setVisible(name in titles and len(places) == 1)
            if name not in titles:
                continue
            values = factor * result.arrays[name]
            if len(places) == 1:
                line.title.setText(titles[name])
                line.set_labels(labels[0], f"{name.partition('_')[0]} ({unit})")
                line.draw(places[0], values, dots=len(values) == 1 or self._axes == ["point"])
            else:
                picture.title.setText(titles[name])
                picture.set_labels(*labels)
                picture.item.setAspectLocked(shown[0][1] == shown[1][1])
                picture.draw(values, places[0], places[1])

    def _clicked(self, *place: float) -> None:
        if self.pick.isChecked():
            self.pick.setChecked(False)
            axes = zip(map(_shown_as, self._axes), place, strict=False)
            clear = ",".join(f"{name}={at:.4g}{unit}" for (name, unit, _), at in axes)
            self.reference_chosen.emit({"clear": clear, "through": None})

    def _browse(self) -> None:
        def use(path: Path) -> None:
            self.reference_chosen.emit({"through": str(path), "clear": None})

        widgets.pick_files(self, "Choose a run with no sample", self.folder, "Runs (*.h5)", use)


def _shown_as(axis: str) -> tuple[str, str, float]:
    """For "y_m" that is y, in mm, of which a metre has 1000."""
    name, _, unit = axis.partition("_")
    return name, *AXIS_UNITS.get(unit, ("", 1.0))
