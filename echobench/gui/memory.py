"""What the window remembers from one day to the next."""

import json
from pathlib import Path
from typing import Any, TypeVar

from PySide6.QtCore import QSettings

from echobench.ipc.worker import state_folder

T = TypeVar("T")
MOST_RECENT = 10


class Memory:
    def __init__(self) -> None:
        self._file = QSettings(str(state_folder() / "window.ini"), QSettings.Format.IniFormat)

    def get(self, key: str, default: T) -> T:
        """A value that is damaged, or not of the default's type, counts as forgotten."""
        try:
            value = json.loads(str(self._file.value(key)))
        except ValueError:
            return default
        return value if isinstance(value, type(default)) else default

    def put(self, key: str, value: Any) -> None:
        if (text := json.dumps(value, default=str)) != self._file.value(key):
            self._file.setValue(key, text)

    def sync(self) -> None:
        self._file.sync()

    @property
    def recent(self) -> list[Path]:
        return [Path(str(name)) for name in self.get("recent", list[str]())]

    @property
    def folder(self) -> Path:
        """Where file dialogs start."""
        return next((path.parent for path in self.recent), Path.cwd())

    def note_file(self, path: Path) -> None:
        self.put("recent", list(dict.fromkeys([path.resolve(), *self.recent]))[:MOST_RECENT])
