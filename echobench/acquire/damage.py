"""Points whose checksums fail are left out of every analysis, and never without a word."""

from echobench.acquire.runfile.reader import Indices, Run
from echobench.errors import InputError
from echobench.files import printable
from echobench.notes import tell


def damage_notes(run: Run, damaged: int) -> list[str]:
    """A sentence, if any point is damaged."""
    if not damaged:
        return []
    name, verb = printable(run.path.name), "is" if damaged == 1 else "are"
    note = f"{damaged:,} of the {len(run):,} points of {name} {verb} damaged and left out."
    if "plan" in run.attributes:
        note += " `echobench resume` measures damaged points again."
    return [note]


def sound_points(run: Run, done: Indices | None = None) -> Indices:
    """Of the finished points, or of these, the undamaged ones. The user is told of the others."""
    done = run.done() if done is None else done
    points = run.intact(done)
    tell(*damage_notes(run, len(done) - len(points)))
    return points


def require_points(run: Run, count: int) -> None:
    """Refuse to analyse none."""
    if not count:
        damaged = len(run.done()) and not len(run.intact())
        cause = "only damaged points" if damaged else "no finished point yet"
        raise InputError(f"{run.path} has {cause}")
