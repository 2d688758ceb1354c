"""What imaging must know of the bench. An export takes it along, and the import keeps it."""

from typing import Literal

from echobench.acquire.runfile.reader import Run
from echobench.model import Duration, Length, Model


class Setup(Model):
    """The keys are a bench's, but for the last."""

    stages_carry: Literal["antenna", "scene"] = "antenna"
    delay: Duration = 0.0
    delays: dict[str, Duration] | None = None
    antenna_reach: Length | None = None
    antenna_port: int | None = None
    """The analyser's port whose antenna is at the run's positions. Only a bench says."""

    def delay_of(self, parameter: str) -> float:
        return (self.delays or {}).get(parameter.lower(), self.delay)


def setup_of(run: Run) -> Setup:
    """From the bare table, so that a run images where its drivers are not installed."""
    bench = run.stored("bench")
    instruments = bench.get("instruments", {}).values()
    tables = [*reversed(instruments), bench, run.stored("setup")]
    stated = {key: table[key] for table in tables for key in Setup.model_fields if key in table}
    if "plan" in run.attributes:
        ports = (each["extender"].get("rf_port", 1) for each in instruments if "extender" in each)
        stated["antenna_port"] = next(ports, 1)
    return Setup.parse(stated, f"the bench in {run.path}")
