"""Imports a foreign scan. As one types, it says what it makes of the files or what it lacks."""

import re
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QDialog, QLineEdit, QProgressBar, QWidget

from echobench.gui import widgets
from echobench.gui.background import Job
from echobench.gui.forms import Form
from echobench.gui.notices import sentence
from echobench.gui.widgets import STRETCH, Pick, button, column, label, pick_files, row, tell
from echobench.gui.workspace import Workspace
from echobench.io.scans.settings import ImportSettings
from echobench.ipc.messages import Failure

TYPING_MS = 250
KINDS = (
    "Scans (*.mat *.npy *.npz *.h5 *.hdf5 *.nc *.csv *.txt *.dat *.s*p *.ts *.cti);;All files (*)"
)


class ImportDialog(QDialog):
    def __init__(self, parent: QWidget, work: Workspace) -> None:
        # A tool window is not modal and leaves the window's keys working, so Esc is still STOP.
        super().__init__(parent, Qt.WindowType.Tool)
        self.setWindowTitle("Import a SAR scan")
        self._work = work
        self.source = QLineEdit(placeholderText="A file, or a folder with a file to each position")
        self.form = Form()
        self.form.load(ImportSettings, {})
        self.found = label(style="good", wrap=True)
        self.question = label(style="warning", wrap=True)
        self.progress = QProgressBar(textVisible=False)
        self.import_button = button("Import", self._import, "primary")
        self._choose = (
            button("File…", partial(self._browse, KINDS, Pick.ExistingFile)),
            button("Folder…", partial(self._browse, "", Pick.Directory)),
        )
        source = row(self.source, *self._choose)
        form = widgets.section("Only what the files leave open", widgets.scrolling(self.form))
        foot = row(STRETCH, button("Close", self.hide), self.import_button)
        outcome = self.found, self.question, self.progress
        widgets.dress(self, column(source, form, *outcome, foot, margin=12, grows=1))
        self.resize(680, 600)
        self._looking = Job(self, self._ask)
        self._importing = Job(self, self._failed, self._advance)
        self._typing = QTimer(self, singleShot=True, interval=TYPING_MS)
        self._typing.timeout.connect(self._look)
        self.source.textChanged.connect(self._edited)
        self.form.edited.connect(self._edited)
        self._show([])

    @property
    def _path(self) -> Path:
        return Path(self.source.text().strip().strip('"')).expanduser()

    def _browse(self, kinds: str, mode: Pick) -> None:
        start = self._work.memory.folder
        pick_files(self, "Import", start, kinds, lambda path: self.source.setText(str(path)), mode)

    def _edited(self) -> None:
        self._looking.cancel()
        self.import_button.setEnabled(False)
        self._typing.start()

    def _look(self) -> None:
        if not self.source.text().strip():
            self._show([])
            return
        self._looking.run(self._show, "echobench:describe_import", self._path, **self.form.table())
        self._refresh()

    def _show(self, lines: list[str], question: str = "") -> None:
        tell(self.found, "\n".join(lines))
        tell(self.question, question)
        self._refresh()

    def _refresh(self) -> None:
        locked, busy = self._importing.busy, self._importing.busy or self._looking.busy
        self.form.set_read_only(locked)
        for each in self.source, *self._choose:
            each.setEnabled(not locked)
        self.import_button.setEnabled(bool(self.found.text()) and not busy)
        self.progress.setRange(0, 0)
        self.progress.setVisible(busy)

    def _ask(self, failure: Failure) -> None:
        # Each option of the command is a field here.
        text = failure.text.replace(str(self._path), self._path.name)
        text = re.sub(r" --no-(\w+)", r" \1 = false", text).replace(" --", " ")
        self._show([], sentence(text))

    def _failed(self, failure: Failure) -> None:
        self._work.notices.fail("import", failure)
        self._ask(failure)

    def _import(self) -> None:
        self._work.notices.dismiss("import")
        with self._work.notices.guard("import"):
            files = self._path, self._work.plans.new_file(self._path.stem, ".h5")
            self._importing.run(self._imported, "echobench:import_run", *files, **self.form.table())
        self._refresh()

    def _advance(self, done: int, total: int) -> None:
        self.progress.setRange(0, total)
        self.progress.setValue(done)

    def _imported(self, run: Path) -> None:
        self._refresh()
        self.hide()
        self._work.open(run)
