"""The THz rig's view: the image or the maps, the latest sweep, and its range profile."""

from collections.abc import Mapping
from contextlib import suppress
from types import MappingProxyType
from typing import Any

import numpy as np

from echobench.acquire.parameters import array_names, find_parameter, parameters_of
from echobench.acquire.runfile.reader import Run
from echobench.analysis.result import Detection, Result
from echobench.errors import InputError
from echobench.gui.plots import Box, Curves, Plot, decibels
from echobench.gui.transmission import TransmissionMaps
from echobench.gui.view import ACROSS, DOWN, RigView, split
from echobench.gui.volume import VolumeViewer
from echobench.gui.widgets import STRETCH, Choice, button, column, holding, label, row
from echobench.instruments.vna import Parameter
from echobench.process.sar.sampling import unambiguous_range
from echobench.rigs.thz.plan import ThzPlan, analyser_of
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
        self.transmission = TransmissionMaps()
        self.parameters = Choice()
        self.parameters.setAccessibleName("Parameter")
        self.parameters.setSizeAdjustPolicy(Choice.SizeAdjustPolicy.AdjustToContents)
        self._held: dict[str, Parameter] = {}
        """The parameters in the list, under the arrays that hold them."""
        self._in_run: dict[str, Parameter] = {}
        self._points: Points | None = None
        self._chooser = holding(row(label("Parameter", "muted"), self.parameters, STRETCH))
        pictures = holding(column(self.viewer, self.transmission))
        self.setLayout(
            column(self._chooser, split(DOWN, [pictures, traces], (5, 2)), spacing=4, grows=1)
        )
        self._chooser.hide()
        self.transmission.hide()
        self.parameters.activated.connect(self._choose_parameter)
        self.transmission.reference_chosen.connect(self.settings_edited)
        self.viewer.crowded.connect(traces.setHidden)
        self.viewer.crowded.connect(lambda _: self.select_object(self._selected))
        self.viewer.projection.clicked.connect(self._pick)

    def show_run(self, run: Run, chosen: Mapping[str, Any]) -> None:
        self.transmission.folder, self._in_run = run.path.parent, parameters_of(run)
        self._offer(self._in_run)
        with suppress(InputError):  # The analysis says what is wrong with a kept name.
            array, _ = find_parameter(run, chosen.get("parameter"))
            self.parameters.setCurrentIndex(self.parameters.findData(array))
        if self._points:
            self.show_points(self._points)

    def show_points(self, points: Points) -> None:
        self._points = points
        if points.indices is None and isinstance(points.plan, ThzPlan) and points.bench:
            # Live readings follow the plan in the form, and not the run that is open.
            sweep = points.plan.sweep
            names = analyser_of(points.bench).parameters(sweep)
            listed = sweep.parameters or [Parameter(parameter=names[0])]
            self._offer(dict(zip(array_names(names), listed, strict=True)))
        elif self._in_run:
            self._offer(self._in_run)
        self._draw_sweep(points)

    def _offer(self, held: dict[str, Parameter]) -> None:
        """The choice stays, unless the list changes."""
        if held != self._held:
            self._held = held
            self.parameters.clear()
            for array, parameter in held.items():
                self.parameters.addItem(str(parameter), array)
            self._chooser.setVisible(len(held) > 1)

    def _choose_parameter(self) -> None:
        if self._points:
            self._draw_sweep(self._points)
        chosen = self._held[self.parameters.currentData()]
        if self._held == self._in_run:
            # The last image must not stand under the new name.
            self.viewer.clear()
            for plot in self.transmission.findChildren(Plot):
                plot.clear()
            self.settings_edited.emit({"parameter": chosen.parameter})

    def _draw_sweep(self, points: Points) -> None:
        array = self.parameters.currentData() or "sweeps"
        sweep, frequencies = points.latest(array), points.constants["frequencies_hz"]
        self.sweep.draw(frequencies / 1e9, decibels(sweep))
        if len(sweep) < 3 or not (step := frequencies[1] - frequencies[0]):
            self.echoes.clear()
            return
        name, delay = self._held[array].parameter if self._held else "S11", 0.0
        if points.bench:
            delay = analyser_of(points.bench).delay_of(name)
        taper = np.hanning(len(sweep))
        focused = sweep * taper / taper.mean() * np.exp(2j * np.pi * frequencies * delay)
        levels = decibels(2 * np.fft.ifft(focused, 2 * len(sweep)))
        ranges_mm = 1e3 * np.linspace(0, unambiguous_range(step), len(levels), endpoint=False)
        self.echoes.draw(ranges_mm, np.maximum(levels, np.median(levels) - 15))

    def show_result(self, result: Result) -> None:
        super().show_result(result)
        arrays, passes = result.arrays, "against" in result.summary
        self.viewer.setVisible(not passes)
        self.transmission.setVisible(passes)
        if passes:
            self.transmission.show_maps(result)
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
        self._points, self._in_run = None, {}
        self._offer({})
        self.viewer.clear()
        self.viewer.show()
        self.transmission.hide()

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
