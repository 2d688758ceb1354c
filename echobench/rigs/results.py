"""How a recognizer's result is described, named and drawn."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from echobench.acquire.damage import require_points, sound_points
from echobench.acquire.runfile.reader import Run
from echobench.classify.dataset import UNKNOWN
from echobench.classify.modelfile import TrainedModel
from echobench.errors import InputError
from echobench.files import printable
from echobench.rigs.recognition import DEFAULT, Found, Mark, Result, find_recognizer, model_for
from echobench.rigs.run_settings import RunSettings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_NOTES = 3


def name_of(found: Found, unnamed: str) -> str:
    """Its label and how sure that is, or `unnamed` if no model was given."""
    if found["label"] in (None, UNKNOWN):
        return str(found["label"] or unnamed)
    return f"{found['label']} {found['confidence']:.0%}"


def marked(mark: Mark, *keys: str) -> list[Any]:
    """Where a labelled object is. A script may have labelled any table."""
    if not mark.object.keys() >= set(keys):
        raise InputError(f"the label {mark.label} needs its object's {', '.join(keys)}")
    return [mark.object[key] for key in keys]


def described(
    result: Result, run: Run, model: TrainedModel | None, points_used: int, points_total: int
) -> Result:
    """A follower's result, with where it comes from."""
    return replace(
        result, run=printable(str(run.path)), rig=run.rig, simulated=run.simulated,
        points_used=points_used, points_total=points_total,
        model=model.describe() if model else None,
    )  # fmt: skip


@contextmanager
def picture(result: Result, png: Path, inches: tuple[float, float]) -> Iterator["Figure"]:
    """A titled figure, saved once it is drawn. A label with dollar signs stays text."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=inches, dpi=120, layout="constrained")
        notes = result.summary.get("notes", [])[-MOST_NOTES:]
        figure.suptitle(printable("\n".join([result.caption, *notes])), fontsize=10)
        yield figure
        figure.savefig(png)


def draw_run(run: Run, png: Path) -> None:
    """Its objects, with the default model and the run's kept settings."""
    recognizer, model = find_recognizer(run.rig), model_for(run, None, None)
    points, settings = sound_points(run), RunSettings(run, {})
    require_points(run, len(points))
    with settings.in_use():
        follower = recognizer.follow(run, DEFAULT, model, settings)
        follower.add(points)
        result = described(follower.result(), run, model, len(points), len(run))
    recognizer.draw(result, png)
