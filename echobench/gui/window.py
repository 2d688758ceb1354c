"""The main window. It knows no rig: each brings its plan model and its view.

More panels and commands are added with `add_dock` and `add_action`.
"""

from functools import partial

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtGui import QAction, QActionGroup, QCloseEvent, QGuiApplication, QKeySequence
from PySide6.QtWidgets import QDockWidget, QMainWindow, QTabWidget, QToolBar, QWidget

from echobench.gui.memory import Memory
from echobench.gui.notices import nothing
from echobench.gui.theme import DARK, LIGHT, THEME, Colours
from echobench.gui.widgets import Action, column, holding, pick_files, pick_target
from echobench.gui.workspace import Workspace

LEFT, RIGHT = Qt.DockWidgetArea.LeftDockWidgetArea, Qt.DockWidgetArea.RightDockWidgetArea
LAYOUT_VERSION = 1
FIRST_SIZE, TITLE_BAR = QSize(1500, 880), 32
OPENS = "Runs, plans and benches (*.h5 *.hdf5 *.toml);;All files (*)"


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.memory = Memory()
        THEME.use(_colours(self.memory.get("theme", "System")), self)
        self.work = work = Workspace(self, self.memory)
        self._due_colours: Colours | None = None
        self.docks: dict[str, QDockWidget] = {}
        self.menus = {name: self.menuBar().addMenu(f"&{name}") for name in ("File", "Scan", "View")}
        self._closing = self._may_close = False
        self.setWindowTitle("echobench")
        self.setTabPosition(Qt.DockWidgetArea.AllDockWidgetAreas, QTabWidget.TabPosition.North)
        self.setContentsMargins(6, 0, 6, 6)
        # STOP is on this bar, so it can be neither moved nor hidden.
        bar = QToolBar("Scan", movable=False)
        bar.setObjectName("scan")
        bar.toggleViewAction().setVisible(False)
        bar.addWidget(work.scan)
        self.addToolBar(bar)
        self.pages = QTabWidget()
        self.pages.addTab(work.display, "Measure")
        self.pages.addTab(work.teach, "Teach")
        self.setCentralWidget(holding(column(work.notices, self.pages, spacing=4)))
        self._add_menus()
        self.add_dock("Bench", work.benches, beside="Bench")
        plan = self.add_dock("Plan", work.plans, beside="Bench")
        self.add_dock("Analysis", work.tuning, beside="Bench")
        path = self.add_dock("Path", work.map, RIGHT)
        objects = self.add_dock("Objects", work.objects, RIGHT)
        log = self.add_dock("Log", work.log, RIGHT)
        path.setTitleBarWidget(QWidget())
        plan.raise_()
        room = self.screen().availableSize() - QSize(0, TITLE_BAR)
        self.resize(FIRST_SIZE.boundedTo(room))
        self.resizeDocks([plan, path], [330, 330], Qt.Orientation.Horizontal)
        self.resizeDocks([path, objects, log], [240, 290, 140], Qt.Orientation.Vertical)
        self._first_layout = self.saveState(LAYOUT_VERSION)
        self.restoreGeometry(self._remembered("geometry"))
        self.restoreState(self._remembered("layout"), LAYOUT_VERSION)
        bar.show()
        work.feed.opened.connect(lambda _: self.pages.setCurrentWidget(work.display))
        work.teach.model_chosen.connect(lambda _: self.pages.setCurrentWidget(work.display))
        work.wants_panel.connect(lambda title: self.docks[title].raise_())
        work.link.changed.connect(self._restyle_at_rest)
        work.link.failed.connect(self._stay_open)
        work.link.closed.connect(self._close_if_waiting)

    def add_dock(
        self, title: str, panel: QWidget, area: Qt.DockWidgetArea = LEFT, beside: str = ""
    ) -> QDockWidget:
        """A panel that the View menu shows and hides. With `beside`, it is a tab by that one."""
        dock = self.docks[title] = QDockWidget(title)
        dock.setObjectName(title)
        dock.setWidget(panel)
        dock.setFeatures(dock.features() & ~QDockWidget.DockWidgetFeature.DockWidgetFloatable)
        self.addDockWidget(area, dock)
        if beside:
            dock.setTitleBarWidget(QWidget())
            if beside != title:
                self.tabifyDockWidget(self.docks[beside], dock)
        self.menus["View"].addAction(dock.toggleViewAction())
        return dock

    def add_action(self, menu: str, text: str, act: Action, keys: str = "") -> QAction:
        if menu not in self.menus:
            self.menus[menu] = self.menuBar().addMenu(f"&{menu}")
        action = self.menus[menu].addAction(text)
        action.setShortcut(QKeySequence(keys))
        action.triggered.connect(lambda: act())
        return action

    def use_theme(self, name: str) -> None:
        self.memory.put("theme", name)
        self._due_colours = _colours(name)
        self.work.notices.say("theme", "The colours will change once the bench is at rest.")
        self._restyle_at_rest()

    def _restyle_at_rest(self) -> None:
        """It takes up to a tenth of a second, for which STOP would have to wait."""
        link = self.work.link
        if self._due_colours and (link.free or (link.scan and link.scan.state == "paused")):
            self.work.notices.dismiss("theme")
            THEME.use(self._due_colours, self)
            self._due_colours = None

    def closeEvent(self, event: QCloseEvent) -> None:
        link = self.work.link
        if not (self._may_close or self._closing) and (link.busy or link.status.live):
            event.ignore()
            if link.activity != "scanning":
                self._stop_and_close()
                return
            choices = {
                "Stop and close": self._stop_and_close,
                "Let it run and close": self._close_now,
                "Cancel": nothing,
            }
            advice = "A stopped scan can be resumed. One left running can be watched again."
            self.work.notices.say("close", "A scan is under way.", advice, choices)
            return
        self.work.shut_down()
        states = {"geometry": self.saveGeometry(), "layout": self.saveState(LAYOUT_VERSION)}
        for key, state in states.items():
            self.memory.put(key, bytes(state.toBase64().data()).decode())
        self.memory.sync()
        event.accept()

    def _stop_and_close(self) -> None:
        """The window stays until the bench is known to be safe."""
        self._closing = True
        self.work.link.halt()
        self.work.link.close()

    def _stay_open(self) -> None:
        self._closing = False

    def _close_if_waiting(self) -> None:
        if self._closing:
            self._close_now()

    def _close_now(self) -> None:
        self._may_close = True
        self.close()

    def _remembered(self, key: str) -> QByteArray:
        return QByteArray.fromBase64(self.memory.get(key, "").encode())

    def _add_menus(self) -> None:
        work, file, view = self.work, self.menus["File"], self.menus["View"]
        self.add_action("File", "&Open…", self._ask_to_open, "Ctrl+O")
        self.recent = file.addMenu("Open &recent")
        file.aboutToShow.connect(self._list_recent)
        file.addSeparator()
        self.add_action("File", "&Save plan", work.plans.save, "Ctrl+S")
        self.add_action("File", "Save plan &as…", work.plans.ask_to_save, "Ctrl+Shift+S")
        self.add_action("File", "Save &bench as…", work.benches.ask_to_save)
        self.add_action("File", "Save &picture…", self._ask_to_save_picture, "Ctrl+P")
        file.addSeparator()
        self.add_action("File", "&Quit", self.close, "Ctrl+Q")
        self.add_action("Scan", "&Start", work.scan.start_button.click, "F5")
        self.add_action("Scan", "Strea&m until ended", work.scan.stream_button.click)
        self.add_action("Scan", "&Pause or continue", work.scan.pause_button.click, "F6")
        self.add_action("Scan", "&Resume", work.scan.resume_button.click)
        self.add_action("Scan", "&End after this point", work.scan.stop_button.click)
        self.add_action("Scan", "S&TOP", work.scan.halt, "Esc")
        self.menus["Scan"].addSeparator()
        self.add_action("Scan", "&Use the plan of this run", work.reuse_plan)
        themes = QActionGroup(self)
        for name in "System", "Light", "Dark":
            action = self.add_action("View", f"{name} colours", partial(self.use_theme, name))
            themes.addAction(action).setCheckable(True)
            action.setChecked(name == self.memory.get("theme", "System"))
        view.addSeparator()
        self.add_action("View", "Reset the layout", self._reset_layout)

    def _reset_layout(self) -> None:
        self.restoreState(self._first_layout, LAYOUT_VERSION)

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in self.memory.recent:
            action = self.recent.addAction(str(path).replace("&", "&&"))
            action.triggered.connect(lambda _=False, path=path: self.work.open(path))
        self.recent.setEnabled(not self.recent.isEmpty())

    def _ask_to_open(self) -> None:
        pick_files(self, "Open", self.memory.folder, OPENS, self.work.open)

    def _ask_to_save_picture(self) -> None:
        run = self.work.feed.run
        start = (run.path if run else self.memory.folder / "picture").with_suffix(".png")
        display = self.work.display
        free = display.picture_output(start).or_numbered().path
        pick_target(self, "Save the picture", free, display.save_picture)


def _colours(theme: str) -> Colours:
    system_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    return DARK if theme == "Dark" or (theme != "Light" and system_dark) else LIGHT
