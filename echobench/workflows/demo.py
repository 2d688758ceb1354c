"""A simulated scan, from the first move to a picture."""

from itertools import count
from pathlib import Path

from echobench.acquire.control import Control
from echobench.rigs.rig import find_rig
from echobench.workflows.scans import run


def demo_path(rig: str, folder: str | Path) -> Path:
    """A name for the demo's run that overwrites nothing."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = (Path(folder, f"{rig}{f'-{n}' if n > 1 else ''}.h5") for n in count(1))
    return next(path for path in paths if not (path.exists() or path.with_suffix(".png").exists()))


def demo(
    rig: str = "thz", folder: str | Path = "echobench-demo", control: Control | None = None
) -> tuple[Path, Path]:
    """Returns the run and its picture."""
    chosen = find_rig(rig)
    out = demo_path(rig, folder)
    scan = run(chosen.files / "demo-plan.toml", chosen.demo_bench, out, control=control)
    chosen.draw(scan, png := out.with_suffix(".png"))
    return out, png
