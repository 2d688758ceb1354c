"""A simulated scan, from the first move to a picture and a report."""

from itertools import count
from pathlib import Path
from typing import Any

from echobench.acquire.control import Control
from echobench.acquire.runfile.reader import Run
from echobench.rigs.rig import find_rig
from echobench.workflows.scans import run

SUFFIXES = ".h5", ".png", ".html"


def demo_path(rig: str, folder: str | Path) -> Path:
    """A name for the demo's run that overwrites nothing."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = (Path(folder, f"{rig}{f'-{n}' if n > 1 else ''}.h5") for n in count(1))
    return next(path for path in paths if not any(path.with_suffix(s).exists() for s in SUFFIXES))


def demo(
    rig: str = "thz", folder: str | Path = "echobench-demo", control: Control | None = None
) -> tuple[Path, Path]:
    """Scan a simulated scene. Returns the run and its picture, with an .html report beside them."""
    chosen = find_rig(rig)
    out = demo_path(rig, folder)
    run(chosen.files / "demo-plan.toml", chosen.demo_bench, out, control=control)
    return out, present(out)


def present(path: Path) -> Path:
    """Write the run's report and picture beside it, and return the picture."""
    from echobench.analysis.pipeline import picture_of
    from echobench.workflows.report import report

    scan, png = Run(path), path.with_suffix(".png")
    settings: dict[str, Any] = dict(find_rig(scan.rig).demo_settings)
    report(scan, png=png, **settings)
    if not png.exists():
        png.write_bytes(picture_of(scan))
    return png
