"""What a rig gives to the rest of the product. It registers under `echobench.rigs`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Generic, TypeVar

from echobench.acquire.bench import Bench
from echobench.acquire.engine import Hook
from echobench.acquire.plan import Plan
from echobench.acquire.runfile.reader import Run
from echobench.acquire.segments import ScanMode, StopAndGo
from echobench.acquire.station import Station
from echobench.acquire.step import Step
from echobench.errors import InputError

PlanT = TypeVar("PlanT", bound=Plan)


@dataclass(frozen=True)
class Review:
    """What a plan can resolve. Each key ends in its unit, such as `_m` or `_deg`."""

    figures: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    measures: list[str] = field(default_factory=list)
    """What is measured at each point, where there is a choice."""


class Rig(ABC, Generic[PlanT]):
    plan: type[PlanT]
    files: Path
    """The rig's folder of TOML files. `new` copies plan.toml and bench.toml; `demo` runs
    demo-plan.toml; `sim:NAME` is scenes/NAME.toml laid over simulated-bench.toml. A bench of
    another kind has a folder benches/NAME, with plan.toml, bench.toml and simulation.toml."""
    demo_bench: str = "bench.toml"
    demo_settings: Mapping[str, str] = {}
    """The recognizer's settings for the demo's picture and report."""
    recognizer: str = ""
    """Its analysis and classifier, as "module:name". A string, so that scanning loads neither."""
    view: str = ""
    """Its pane in the window, as "module:name"."""
    imager: str = ""
    """If its runs make 3-D images: the function from a run to its Volume, as "module:name"."""
    unfocused: str = ""
    """If some of those have nothing to focus: the function from a run to the data to show then."""
    fact_arrays: tuple[str, ...] = ()
    """The arrays that `facts` reads. To be quick, `list` looks no others up."""
    draw: Callable[[Run, Path], None] | None = None
    """A method that saves a picture of a run. Without one, its recognizer draws it."""

    @abstractmethod
    def step(self, plan: PlanT, station: Station) -> Step: ...

    @abstractmethod
    def review(self, plan: PlanT, bench: Bench | None) -> Review:
        """Raises InputError if the plan would take an instrument past the bench's limits."""

    def check_limits(self, plan: PlanT, bench: Bench) -> None:
        """Raises as `review` does. A rig whose figures take time leaves them out here."""
        self.review(plan, bench)

    def facts(self, run: Run) -> dict[str, Any]:
        """What `info` and `list` say of a run, for JSON. A key ends in its unit."""
        return {}

    def scan_mode(self, plan: PlanT, station: Station, step: Step) -> ScanMode:
        return StopAndGo(plan, station, step)

    def hooks(self, plan: PlanT, bench: Bench, settings: Mapping[str, Any]) -> list[Hook]:
        """Checks for one run, such as a SceneCheck. `settings` are what the step has read back."""
        return []

    def preview_step(self, plan: PlanT, station: Station) -> Step:
        """Gives the window's live readings, for aligning outside any scan."""
        return self.step(plan, station)


def rig_names() -> list[str]:
    return sorted(entry_points(group="echobench.rigs").names)


@cache
def find_rig(name: str) -> Rig[Any]:
    if name.lower() not in rig_names():
        raise InputError(f"no rig is called {name!r}: use {', '.join(rig_names())}")
    rig: Rig[Any] = entry_points(group="echobench.rigs")[name.lower()].load()
    return rig
