"""Choose a bench, edit it, connect, and see its instruments."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from echobench.acquire.bench import Bench
from echobench.errors import InputError
from echobench.gui import widgets
from echobench.gui.forms import Form, mistakes
from echobench.gui.link import BenchLink
from echobench.gui.memory import Memory
from echobench.gui.motion_pad import MotionPad
from echobench.gui.notices import Notices, nothing
from echobench.gui.widgets import STRETCH, Choice, button, column, holding, label, row
from echobench.ipc.messages import Message
from echobench.model import Table, read_toml
from echobench.rigs.rig import find_rig, rig_names
from echobench.workflows.benches import built_in_benches, load_bench, parse_bench, with_whole_paths
from echobench.workflows.editing import save_table

SPEEDS = {"Instant": 0.0, "100 × real time": 100.0, "10 × real time": 10.0, "Real time": 1.0}
NEW = "new:"


class BenchPanel(QWidget):
    rig_chosen = Signal(str)
    """A bench was picked that is meant for this rig."""
    changed = Signal()

    def __init__(self, link: BenchLink, notices: Notices, memory: Memory) -> None:
        super().__init__()
        self._link, self._notices, self._memory = link, notices, memory
        self.source, self._shown = "", list[tuple[str, str]]()
        self._as_read: Table = {}
        self._built_in, self._rigs = built_in_benches(), rig_names()
        self.choice, self.speed, self.form = Choice(), Choice(), Form()
        for name in self._built_in:
            self.choice.addItem(f"Simulated: {name.removeprefix('sim:')}", name)
        for rig in self._rigs:
            self.choice.addItem(f"New real {rig} bench", NEW + rig)
        for text, speed in SPEEDS.items():
            self.speed.addItem(text, speed)
        self.speed.setToolTip("How fast the simulated bench's time runs")
        self.set_speed(memory.get("speed", 0.0))
        self.connect_button = button("Connect", self._toggle)
        tip = "Measure again and again, for aligning. Nothing is stored."
        self.live = button("Live reading", nothing, tip=tip, checkable=True)
        self.pad, self._instruments = MotionPad(link, notices), column(spacing=2)
        self._locked = label("Disconnect to change these.", "muted")
        self.save_button = button("Save as…", self.ask_to_save, "link")
        connection = self.choice, row(self.speed, self.connect_button), self._instruments
        heading = row(label("Addresses and limits", "fold"), STRETCH, self.save_button)
        settings = holding(heading, "bar"), self._locked, self.form
        area = widgets.scrolling(*connection, self.live, self.pad, *settings)
        widgets.dress(self, column(area, margin=1))
        self.choice.activated.connect(lambda _: self._pick())
        self.speed.activated.connect(lambda _: self._change_speed())
        self.form.edited.connect(self._check)
        link.changed.connect(self._refresh)

    @property
    def simulated(self) -> bool:
        return "simulation" in self.form.table()

    @property
    def rig(self) -> str:
        """The rig that a built-in bench is meant for."""
        scene = self._built_in.get(self.source)
        owners = (n for n in self._rigs if scene and scene.is_relative_to(find_rig(n).files))
        return next(owners, self.source.removeprefix(NEW) if self.source.startswith(NEW) else "")

    def bench(self) -> Bench:
        typed = parse_bench(self.form.table(), "the Bench tab")
        return with_whole_paths(typed, Path(self.source).parent)

    def load(self, source: str, table: Table | None = None) -> None:
        """`source` is a file, `sim:NAME`, or the name for a `table`. It connects if simulated."""
        if self._link.busy:
            raise InputError("the bench is at work: stop it before choosing another")
        table = self._read(source) if table is None else table
        self.form.load(Bench, table, source)
        self.source, self._as_read = source, table
        self.choice.choose(source, Path(source).name)
        self._link.close()
        if self.simulated and not mistakes(Bench, table):
            self.connect_bench()
        self._refresh()

    def remember(self) -> None:
        self._memory.put("bench", [self.source, self._as_read, self.form.table()])

    def recall(self) -> None:
        """The last bench with its edits, unless its file has changed since: then the file."""
        with suppress(ValueError):
            source, as_read, edited = self._memory.get("bench", list[Any]())
            now = as_read
            with suppress(InputError):
                now = self._read(source)
            self.load(source, edited if now == as_read else now)
            self._as_read = now

    def _read(self, source: str) -> Table:
        if source in self._built_in:
            return load_bench(source).to_table()
        rig = source.removeprefix(NEW)
        return read_toml(find_rig(rig).files / "bench.toml" if rig != source else source)

    def set_speed(self, speed: float) -> None:
        """For the next connection to a simulated bench. 0 is instant."""
        self.speed.setCurrentIndex(max(self.speed.findData(speed), 0))

    def connect_bench(self, bench: Bench | None = None) -> None:
        self._notices.dismiss("bench")
        with self._notices.guard("bench", "Correct it under Addresses and limits."):
            speed = self.speed.currentData() if self.simulated else None
            self._link.open(bench or self.bench(), speed or None)

    def order(self, job: Message) -> None:
        """Connect if need be, and give the bench a job."""
        self._notices.dismiss("bench", "resume")
        if not self._link.bench:
            self.connect_bench()
        if self._link.bench:
            self._link.order(job)

    def ask_to_save(self) -> None:
        start = Path(self.source if Path(self.source).is_file() else self._memory.folder / "bench")
        widgets.pick_target(self, "Save the bench", start.with_suffix(".toml"), self.save)

    def save(self, path: Path) -> None:
        new = self.source.startswith(NEW)
        like = find_rig(self.rig).files / "bench.toml" if new else Path(self.source)
        with self._notices.guard("file"):
            save_table(self.form.table(), path, like)
            self.source, self._as_read = str(path), self.form.table()
            self.choice.choose(self.source, path.name)
            self._memory.note_file(path)
            self._check()

    def _pick(self) -> None:
        try:
            self.load(self.choice.currentData())
        except InputError as error:
            self.choice.choose(self.source, "")
            self._notices.fail("bench", error)
            return
        if self.rig:
            self.rig_chosen.emit(self.rig)

    def _toggle(self) -> None:
        if self._link.bench:
            self._link.close()
        else:
            self.connect_bench()

    def _change_speed(self) -> None:
        self._memory.put("speed", self.speed.currentData())
        if self._link.bench:
            self.connect_bench()

    def _check(self) -> None:
        self.form.check(Bench)
        self.speed.setVisible(self.simulated)
        self.changed.emit()

    def _refresh(self) -> None:
        link, status = self._link, self._link.status
        connected = link.bench is not None
        self.connect_button.setText("Disconnect" if connected else "Connect")
        self.connect_button.setEnabled(link.activity != "scanning")
        for each in self.choice, self.speed:
            each.setEnabled(not link.busy)
        self.form.set_read_only(connected)
        self._locked.setVisible(connected)
        self.live.setVisible(connected)
        self.live.setEnabled(link.activity == "idle" or status.live)
        self.live.setChecked(status.live)
        lines = []
        for role, identity in status.identities.items():
            fault = status.faults.get(role)
            state = "error" if fault else "good" if identity else "muted"
            words = "fault" if fault else "connected" if identity else "connecting…"
            lines += [(f"● {role}: {words}", state), (fault or identity, "small")]
        if lines != self._shown:
            widgets.empty(self._instruments)
            self._shown = lines
            for text, style in lines:
                self._instruments.addWidget(label(text, style, wrap=True))
