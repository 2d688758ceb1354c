"""Saving a run whose file was taken away or spoilt while it was measured."""

import os
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO

from echobench.acquire.runfile.layout import drafting
from echobench.acquire.runfile.reader import Run
from echobench.errors import EchobenchError


class RunLost(EchobenchError):
    """Another program has replaced, moved, deleted or changed a run in mid-scan."""

    def __init__(self, message: str, rescued: Path | None) -> None:
        super().__init__(message)
        self.rescued = rescued
        """The new run file that holds the points, if they could be saved."""


def rescue(content: IO[bytes], path: Path, cause: str) -> RunLost:
    """Save `content` near `path`, and return the error that says what became of the points.

    The old name is left alone even if it is free, because a sync tool may be about to use it.
    """
    for folder in path.parent, path.parent.parent, Path("~").expanduser():
        with suppress(OSError, EchobenchError):
            rescued = _free_name(folder, path)
            with drafting(rescued) as draft:
                with draft.open("wb") as file:
                    content.seek(0)
                    shutil.copyfileobj(content, file)
                    file.flush()
                    os.fsync(file.fileno())
                run = Run(draft)
                points = f"{len(run.intact()):,} of {len(run):,} points"
            return RunLost(f"{cause}. {points} are saved in {rescued}", rescued)
    return RunLost(f"{cause}, and its points could not be saved", None)


def _free_name(folder: Path, path: Path) -> Path:
    endings = ("rescued" if number == 1 else f"rescued-{number}" for number in count(1))
    names = (folder / f"{path.stem}.{ending}{path.suffix}" for ending in endings)
    return next(name for name in names if not os.path.lexists(name))
