"""The THz rig's view: the image, the latest sweep, and its range profile."""

from types import MappingProxyType

import numpy as np

from echobench.analysis.result import Detection, Result
from echobench.gui.plots import Box, Curves, decibels
from echobench.gui.view import ACROSS, DOWN, RigView, split
from echobench.gui.volume import VolumeViewer
from echobench.gui.widgets import button, column
from echobench.process.sar.sampling import unambiguous_range
from echobench.rigs.thz.settings import ThzSettings
from echobench.workflows.tail import Points

TIP = "The image in which objects are sought: faint faces show, fine detail does not"


class ThzView(RigView):
    columns = "x_m", "y_m", "z_m", "size_m"
    settings = ThzSettings
    # The range-normalised image finds objects from few points. Only the plain one shows detail.
    first_settings = MappingProxyType({"image": "plain"})

    def __init__(self) -> None:
        super().__init__()
        self._selected: int | None = None
        self.range_normalised = button("Levelled", self._choose_image, tip=TIP, checkable=True)
        self.viewer = VolumeViewer(self.range_normalised)
        self.sweep = Curves("Sweep", "frequency (GHz)", "level (dB)")
        self.echoes = Curves("Range profile", "range (mm)", "level (dB)")
        traces = split(ACROSS, [self.sweep, self.echoes])
        self.setLayout(column(split(DOWN, [self.viewer, traces], (5, 2))))
        self.viewer.crowded.connect(traces.setHidden)
        self.viewer.crowded.connect(lambda _: self.select_object(self._selected))
        self.viewer.projection.clicked.connect(self._pick)

    def show_points(self, points: Points) -> None:
        sweep, frequencies = points.latest("sweeps"), points.constants["frequencies_hz"]
        self.sweep.draw(frequencies / 1e9, decibels(sweep))
        if len(sweep) < 3 or not (step := frequencies[1] - frequencies[0]):
            self.echoes.clear()
            return
        instruments = points.bench.instruments.values() if points.bench else ()
        delay = sum(getattr(each, "delay", 0.0) for each in instruments)
        taper = np.hanning(len(sweep))
        focused = sweep * taper / taper.mean() * np.exp(2j * np.pi * frequencies * delay)
        levels = decibels(2 * np.fft.ifft(focused, 2 * len(sweep)))
        ranges_mm = 1e3 * np.linspace(0, unambiguous_range(step), len(levels), endpoint=False)
        self.echoes.draw(ranges_mm, np.maximum(levels, np.median(levels) - 15))

    def show_result(self, result: Result) -> None:
        super().show_result(result)
        arrays = result.arrays
        if "amplitude" not in arrays:
            self.viewer.clear()
            return
        self.range_normalised.setChecked(result.summary["levelled"])
        axes_mm = [1e3 * arrays[f"{name}_m"] for name in "xyz"]
        self.viewer.show_volume(
            arrays["amplitude"], axes_mm, result.summary.get("from_above", False)
        )

    def select_object(self, index: int | None) -> None:
        self._selected, boxes = index, self._boxes()
        if self.viewer.show_slices.isChecked():
            # The projection is then so small that names would cover one another.
            boxes = [box if n == index else box._replace(label="") for n, box in enumerate(boxes)]
        self.viewer.projection.draw_boxes(boxes, index)

    def clear(self) -> None:
        super().clear()
        self.viewer.clear()

    def _choose_image(self) -> None:
        image = "levelled" if self.range_normalised.isChecked() else "plain"
        self.settings_edited.emit({"image": image})

    def _boxes(self) -> list[Box]:
        return list(map(_box, self.result.objects, self.captions())) if self.result else []

    def _pick(self, y: float, z: float) -> None:
        """The smallest box there, so that an object inside another can be picked."""
        hits = [
            (box.width * box.height, index)
            for index, box in enumerate(self._boxes())
            if 0 <= y - box.left <= box.width and 0 <= z - box.bottom <= box.height
        ]
        if hits:
            self.object_picked.emit(min(hits)[1])


def _box(found: Detection, caption: str) -> Box:
    _, width, height = (1e3 * each for each in found.size_m)
    left, bottom = 1e3 * found.y_m - width / 2, 1e3 * found.z_m - height / 2
    return Box(left, bottom, width, height, caption, np.radians(found.get("rotation_deg", 0.0)))
