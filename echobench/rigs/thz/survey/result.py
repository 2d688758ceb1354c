"""What a survey found and chose."""

from dataclasses import dataclass
from pathlib import Path

from echobench.units import FREQUENCY


@dataclass(frozen=True)
class Survey:
    """What `survey` found and chose. Times are bench times, as `check` gives them."""

    plan: Path
    """The new plan."""
    run: Path
    """The survey's own run, which the new plan names."""
    points: int
    """The new plan's number of frequencies."""
    if_bandwidth_hz: float
    range_m: tuple[float, float] | None
    """The new plan's range. Behind a surface, it is left as it was."""
    duration_before_s: float
    duration_s: float
    """Of the new plan, without the survey."""
    survey_s: float
    found: list[str]
    given_up: list[str]
    suggestions: list[str]
    """What would save more, or make a better image. None of it is in the new plan."""

    @property
    def gain(self) -> float:
        """How many times as quick the scan is, with the survey's time counted."""
        return self.duration_before_s / (self.duration_s + self.survey_s)

    def summary(self) -> list[str]:
        """Lines for people."""
        times = self.duration_before_s, self.duration_s, self.survey_s
        before, after, own = (
            f"{t / 3600:.1f} h" if t > 7200 else f"{t / 60:.1f} min" for t in times
        )
        gain = f"{self.gain:.2f} times as quick" if self.gain > 1 else "no quicker in all"
        return [
            *self.found,
            f"Sweep: {self.points:,} frequencies at {FREQUENCY.format(self.if_bandwidth_hz)}.",
            f"Time: {after} in place of {before}, and {own} for the survey. That is {gain}.",
            *(f"Given up: {each}." for each in self.given_up),
            *(f"Suggestion: {each}." for each in self.suggestions),
        ]
