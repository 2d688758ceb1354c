"""What an exercise found, as data and as the text to send in."""

import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from echobench.workflows.doctor import Finding

Verdict = Literal["holds", "broken", "not checked"]
PUT_BACK = "The bench is safe, and its settings are put back."


class Outcome(NamedTuple):
    role: str
    name: str
    """The assumption's, as the manual lists it."""
    verdict: Verdict
    detail: str
    """What was seen, or why it was not tried."""
    statement: str
    needed: bool
    """False if scans work either way."""

    def __str__(self) -> str:
        marks = {"holds": "ok", "broken": "FAIL" if self.needed else "odd", "not checked": "skip"}
        line = f"{marks[self.verdict]:4} {self.role} {self.name}: {self.detail}"
        return line + (f"\n     assumed: {self.statement}" if self.verdict == "broken" else "")


@dataclass(frozen=True)
class ExerciseReport:
    """What `exercise` found. `str` gives the text that it saved."""

    origin: Literal["real", "simulated", "replayed"]
    system: list[Finding]
    transcript: Path | None = None
    outcomes: list[Outcome] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What was not put back or made safe, and why the exercise ended early if it did."""

    @property
    def path(self) -> Path | None:
        """Of the report's own file, beside the transcript."""
        return self.transcript and self.transcript.with_name(f"{self.transcript.stem}-report.txt")

    @property
    def ok(self) -> bool:
        """Whether nothing that scans need was found broken, and all was put back."""
        failed = any(each.verdict == "broken" and each.needed for each in self.outcomes)
        return not (failed or self.problems)

    @property
    def findings(self) -> list[tuple[str, str, str, str]]:
        """The role, name, verdict and detail of each outcome: what a replay must find again."""
        return [(each.role, each.name, each.verdict, each.detail) for each in self.outcomes]

    @property
    def summary(self) -> str:
        n = Counter(each.verdict for each in self.outcomes)
        counts = f"{n['holds']} hold, {n['broken']} broken, {n['not checked']} not checked"
        ending = [f"PROBLEM: {each}" for each in self.problems]
        ending = ending or [PUT_BACK]
        # A bench file's addresses may lead to `echobench simulate`.
        identities = (each.detail.lower() for each in self.outcomes if each.name == "connects")
        origin = "simulated" if "simulated" in " ".join(identities) else self.origin
        return "\n".join([f"Assumptions, on a {origin} bench: {counts}.", *ending])

    def __str__(self) -> str:
        heading = f"echobench doctor --exercise, {time.strftime('%Y-%m-%d')}"
        system = [f"{each.subject}: {each.detail}" for each in self.system]
        parts = [heading, *system], list(map(str, self.outcomes)), [self.summary]
        return "\n\n".join(map("\n".join, parts)) + "\n"
