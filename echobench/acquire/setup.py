"""What imaging must know of the bench. An export takes it along, and the import keeps it."""

from typing import Literal

from echobench.acquire.runfile.reader import Run
from echobench.model import Duration, Length, Model


class Setup(Model):
    """The keys are a bench's."""

    stages_carry: Literal["antenna", "scene"] = "antenna"
    delay: Duration = 0.0
    antenna_reach: Length | None = None


def setup_of(run: Run) -> Setup:
    """From the bare table, so that a run images where its drivers are not installed."""
    bench = run.stored("bench")
    tables = [*reversed(bench.get("instruments", {}).values()), bench, run.stored("setup")]
    stated = {key: table[key] for table in tables for key in Setup.model_fields if key in table}
    return Setup.parse(stated, f"the bench in {run.path}")
