"""The sonar's pane: the last ping, its targets, and the chosen target's acoustic fingerprint."""

import numpy as np
import pyqtgraph as pg

from echobench.analysis.result import Result
from echobench.gui.plots import MARK, TAG_TEXT, Curves, Picture
from echobench.gui.view import RigView
from echobench.rigs.sonar.plan import RECORDINGS, SonarPlan
from echobench.rigs.sonar.plots import fingerprint_axis, levels
from echobench.rigs.sonar.settings import SonarSettings
from echobench.workflows.tail import Points

PICKING_M = 0.05
LINE = "#e8912d"
"""Of a target. It stands out in both themes."""


class SonarView(RigView):
    columns = ("range_m", "level_db", "pings")
    settings = SonarSettings

    def __init__(self) -> None:
        super().__init__()
        self.waveform = Curves("Microphone", "time (ms)", "voltage (V)")
        self.correlation = Curves("Matched filter", "range (m)", "level (dB)")
        self.spectrogram = Picture("Spectrogram", "time (ms)", "frequency (kHz)")
        self.fingerprint = Picture("Fingerprint", "rotation (deg)", "frequency (kHz)")
        pictures = [self.spectrogram, self.fingerprint]
        self.arrange([self.correlation], [self.waveform], pictures, heights=(4, 3, 5))
        self.correlation.clicked.connect(self._pick)
        self.marks: list[pg.InfiniteLine] = []

    def show_points(self, points: Points) -> None:
        if isinstance(points.plan, SonarPlan):
            volts = points.latest(RECORDINGS)
            self.waveform.draw(np.arange(len(volts)) * 1e3 / points.plan.listen.rate, volts)

    def show_result(self, result: Result) -> None:
        super().show_result(result)
        arrays = result.arrays
        floor = np.median(arrays["correlation_db"]) - 10
        self.correlation.draw(arrays["ranges_m"], np.maximum(arrays["correlation_db"], floor))
        times_ms = 1e3 * arrays["spectrogram_times_s"]
        frequencies_khz = arrays["spectrogram_frequencies_hz"] / 1e3
        spectrogram = arrays["spectrogram_db"]
        self.spectrogram.draw(spectrogram, times_ms, frequencies_khz, levels(spectrogram))

    def select_object(self, index: int | None) -> None:
        while self.marks:
            self.correlation.item.removeItem(self.marks.pop())
        if not self.result:
            return
        arrays, captions = self.result.arrays, self.captions("echo")
        for number in np.flatnonzero(np.isfinite(arrays["object_ranges_m"])).tolist():
            chosen, range_m = number == index, arrays["object_ranges_m"][number]
            mark = pg.InfiniteLine(range_m, pen=pg.mkPen(LINE, width=1 + chosen))
            # A label is a format string to pyqtgraph.
            text = captions[number].replace("{", "{{").replace("}", "}}")
            anchors, fill = [(0, -(len(self.marks) % 3))] * 2, LINE if chosen else MARK
            tag = pg.InfLineLabel(mark, text, False, 1, anchors, color=TAG_TEXT, fill=fill)
            tag.textItem.document().setDocumentMargin(1)
            mark.setZValue(len(captions) - number)  # So that no line crosses a nearer one's tag.
            self.correlation.item.addItem(mark, ignoreBounds=True)
            self.marks.append(mark)
        prints, shown = arrays.get("fingerprints_db", ()), index or 0
        if shown >= len(prints):
            self.fingerprint.title.setText("Fingerprint")
            self.fingerprint.clear()
            return
        label, columns = fingerprint_axis(arrays)
        self.fingerprint.title.setText(f"Fingerprint of {captions[shown]}")
        self.fingerprint.set_labels(label, "frequency (kHz)")
        frequencies = arrays["fingerprint_frequencies_hz"] / 1e3
        self.fingerprint.draw(prints[shown], columns, frequencies, levels(prints[shown]))

    def clear(self) -> None:
        super().clear()
        self.select_object(None)

    def _pick(self, range_m: float, level: float) -> None:
        if self.result:
            apart = np.abs(self.result.arrays["object_ranges_m"] - range_m)
            if (apart < PICKING_M).any():
                self.object_picked.emit(int(np.nanargmin(apart)))
