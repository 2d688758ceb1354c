"""A campaign: many plans, listed or laid out on a grid, for one folder of runs."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from pydantic import Field

from echobench.acquire.plan import Plan
from echobench.errors import InputError
from echobench.model import Model, leaves, overlay

MAX_SCANS = 10_000


class Entry(Model):
    """One `[[scans]]` table."""

    plan: str | dict[str, Any] | None = None
    """A plan file or table, in place of the campaign's."""
    set: dict[str, Any] = Field(default_factory=dict)
    """Changes to the plan, such as sweep.points = 1001."""
    grid: dict[str, Any] = Field(default_factory=dict)
    """Lists of values, such as sweep.points = [1001, 3001]. Every combination is measured."""
    repeats: int = Field(1, ge=1, le=MAX_SCANS, strict=True)
    """How many runs are made of each combination."""
    label: str | None = None
    """What is in front of the sensor."""
    specimen: str | None = None
    """Which one of its kind it is."""
    notes: str | None = None
    """In place of the plan's notes."""
    prompt: str = ""
    """What the operator must do first. The campaign waits for an answer."""
    simulation: dict[str, Any] = Field(default_factory=dict)
    """Changes to a simulated bench's [simulation] table, which stand in for the operator."""

    def variants(self) -> Iterator[dict[str, Any]]:
        """The grid's combinations by dotted key; the last key changes fastest."""
        lists = dict(leaves(self.grid))
        for key, values in lists.items():
            if not (isinstance(values, list | tuple) and values):
                raise InputError(f"grid.{key} must be a list of values")
        if math.prod(map(len, lists.values())) * self.repeats > MAX_SCANS:
            raise InputError(f"a grid gives over {MAX_SCANS:,} scans")
        for values in product(*lists.values()):
            yield dict(zip(lists, values, strict=True))

    def changes(self, variant: Mapping[str, Any]) -> dict[str, Any]:
        names = self.model_dump(include={"label", "specimen", "notes"})
        names = {key: value for key, value in names.items() if value}
        table: dict[str, Any] = {}
        for key, value in (*leaves(self.set), *variant.items(), *names.items()):
            for part in reversed(key.split(".")):
                value = {part: value}
            table = overlay(table, value)
        return table


class Campaign(Model):
    """A list of scans that are measured into one folder, as a campaign file gives them."""

    plan: str | dict[str, Any] | None = None
    """The plan file, relative to the campaign's, or plan table that each scan starts from."""
    scans: tuple[Entry, ...] = Field(min_length=1, max_length=MAX_SCANS)


@dataclass(frozen=True)
class Scan:
    """One run of a campaign."""

    plan: Plan
    prompt: str = ""
    varied: Mapping[str, Any] = field(default_factory=dict)
    """Its place on the grid, for the index."""
    simulation: Mapping[str, Any] = field(default_factory=dict)

    def file_name(self, number: int) -> str:
        label = re.sub(r"[^a-z0-9]+", "-", (self.plan.label or "").lower())[:40].strip("-")
        return f"{number:04}{'-' * bool(label)}{label}.h5"
