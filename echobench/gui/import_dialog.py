"""Imports a foreign scan. As one types, it says what it makes of the files or what it lacks."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QDialog, QFileDialog, QLineEdit, QProgressBar, QWidget

from echobench.acquire.runfile.reader import Run
from echobench.errors import InputError
from echobench.gui import widgets
from echobench.gui.background import Errand
from echobench.gui.forms import Form
from echobench.gui.notices import sentence
from echobench.gui.widgets import STRETCH, button, column, label, pick_files, row
from echobench.gui.workspace import Workspace
from echobench.rigs.thz.importing import describe_import, import_run
from echobench.rigs.thz.sources.settings import ImportSettings

TYPING_MS = 250
KINDS = "Scans (*.mat *.npy *.npz *.h5 *.hdf5 *.nc *.csv *.txt *.s?p);;All files (*)"


class ImportDialog(QDialog):
    def __init__(self, parent: QWidget, work: Workspace) -> None:
        # A tool window is not modal and leaves the window's keys working, so Esc is still STOP.
        super().__init__(parent, Qt.WindowType.Tool)
        self.setWindowTitle("Import a SAR scan")
        self._work, self._importing = work, False
        self.source, self.form = (
            QLineEdit(placeholderText="A file, or a folder of Touchstone files"),
            Form(),
        )
        self.form.load(ImportSettings, {})
        for name, field in ImportSettings.model_fields.items():
            editor = self.form.editor(name).widget
            if box := editor if isinstance(editor, QLineEdit) else editor.findChild(QLineEdit):
                box.setPlaceholderText(field.description or "")
        self.found, self.question = (
            label(style="good", wrap=True),
            label(style="warning", wrap=True),
        )
        self.progress = QProgressBar(textVisible=False)
        self.import_button, self.close_button = (
            button("Import", self._import, "primary"),
            button("Close", self.hide),
        )
        modes = QFileDialog.FileMode
        choose = (
            button("File…", partial(self._browse, KINDS, modes.ExistingFile)),
            button("Folder…", partial(self._browse, "", modes.Directory)),
        )
        for each in *choose, self.import_button, self.close_button:
            each.setAutoDefault(False)
        layout = column(
            row(self.source, *choose), label("Only what the files leave open", "heading"),
            widgets.scrolling(self.form), self.found, self.question, self.progress,
            row(STRETCH, self.close_button, self.import_button), margin=12,
        )  # fmt: skip
        layout.setStretch(2, 1)
        widgets.dress(self, layout)
        self.resize(680, 600)
        self._errand = Errand(self, self._failed)
        self._typing = QTimer(self, singleShot=True, interval=TYPING_MS)
        self._typing.timeout.connect(self._look)
        self.source.textChanged.connect(self._edited)
        self.form.edited.connect(self._edited)
        self._show([])

    @property
    def _path(self) -> Path:
        return Path(self.source.text().strip().strip('"')).expanduser()

    def _browse(self, kinds: str, mode: QFileDialog.FileMode) -> None:
        start = self._work.memory.folder
        pick_files(self, "Import", start, kinds, lambda path: self.source.setText(str(path)), mode)

    def _edited(self) -> None:
        self.import_button.setEnabled(False)
        self._typing.start()

    def _look(self) -> None:
        if self.source.text().strip():
            self._errand.run(partial(describe_import, self._path, **self.form.table()), self._show)

    def _show(self, lines: list[str], question: str = "") -> None:
        self._importing = False
        for part, text in (self.found, "\n".join(lines)), (self.question, question):
            part.setText(text)
            part.setVisible(bool(text))
        self.import_button.setEnabled(bool(lines) and not self._typing.isActive())
        self._lock(False)

    def _failed(self, error: Exception) -> None:
        if self._importing or not isinstance(error, InputError):
            self._work.notices.fail("import", error)
        # Each option of the command is a field here.
        text = str(error).replace(str(self._path), self._path.name).replace(" --", " ")
        self._show([], sentence(text or repr(error)))

    def _lock(self, locked: bool) -> None:
        self.form.set_read_only(locked)
        self.source.setReadOnly(locked)
        self.progress.setRange(0, 0)
        self.progress.setVisible(locked)

    def _import(self) -> None:
        self._work.notices.dismiss("import")
        try:
            out = self._work.plans.new_file(self._path.stem, ".h5")
        except (InputError, OSError) as error:
            self._failed(error)
            return
        self._importing = True
        self.import_button.setEnabled(False)
        self._lock(True)
        progress = partial(self._errand.post, self._advance)
        work = partial(import_run, self._path, out, progress=progress, **self.form.table())
        self._errand.run(work, self._imported)

    def _advance(self, done: int, total: int) -> None:
        self.progress.setRange(0, total)
        self.progress.setValue(done)

    def _imported(self, run: Run) -> None:
        self._show(self.found.text().splitlines())
        self.hide()
        self._work.open(run.path)
