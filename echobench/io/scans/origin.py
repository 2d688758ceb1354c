"""What Touchstone files cannot say of the run that they were exported from. It lies beside them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

import numpy as np

from echobench.acquire.parameters import parameters_attribute, parameters_of
from echobench.acquire.runfile.reader import Run
from echobench.acquire.scene import StatedScene, stated_scene
from echobench.acquire.setup import Setup, setup_of
from echobench.errors import InputError
from echobench.instruments.vna import Parameters
from echobench.io.scans.source import Source
from echobench.io.traces import parameter_name, standard_name
from echobench.model import Model, read_toml
from echobench.units import DURATION

ORIGIN = "echobench.toml"


class Origin(Model):
    format_version: Literal[1] = 1
    simulated: bool
    parameters: Parameters
    setup: Setup
    scene: StatedScene

    @classmethod
    def of(cls, run: Run) -> Self:
        parameters = tuple(parameters_of(run).values())
        facts = {"setup": setup_of(run), "scene": stated_scene(run)}
        return cls.build(simulated=run.simulated, parameters=parameters, **facts)

    @classmethod
    def beside(cls, folder: Path) -> Self | None:
        path = folder / ORIGIN
        return cls.parse(read_toml(path), str(path)) if path.is_file() else None

    @property
    def names(self) -> list[str]:
        return [each.parameter for each in self.parameters]

    def choose(self, wanted: Sequence[str]) -> list[str]:
        """By default, all that were measured."""
        own = {each.name.upper(): each.parameter for each in self.parameters if each.name}
        names = [own.get(name.upper(), standard_name(name)) for name in wanted] or self.names
        if lacking := [name for name in names if name not in self.names]:
            held = ", ".join(self.names)
            raise InputError(f"{lacking[0]} was not measured: give --parameter one of {held}")
        return names

    def restore(self, found: Source, names: list[str]) -> Source:
        """`found` holds the parameters with these names."""
        parameters = [self.parameters[self.names.index(name)] for name in names]
        attributes: dict[str, str | int] = {
            "simulated": int(self.simulated),
            "parameters": parameters_attribute(parameters),
            "setup": self.setup.to_toml(),
            "scene": self.scene.to_toml(),
        }
        notes = [f"read as {ORIGIN} states: {', '.join(names)}", *found.notes[1:]]
        if delay := self._delays(names):
            notes.append(f"imaging will take off the delay of {delay}")
        return replace(found, notes=notes, parameters=names, attributes=attributes)

    def describe(self, ports: int) -> list[str]:
        """For the comments of each Touchstone file."""
        lines = [f"It holds {', '.join(self.names)}"]
        every = (parameter_name(to + 1, from_ + 1) for to, from_ in np.ndindex(ports, ports))
        if ports > 1 and (lacking := [name for name in every if name not in self.names]):
            lines.append(f"Not measured, and written as 0: {', '.join(lacking)}")
        if delay := self._delays(self.names):
            lines.append(f"A delay of {delay} is still in: multiply by exp(+j 2 pi f delay)")
        return lines

    def _delays(self, names: Sequence[str]) -> str:
        """Such as "1 ns", or "1 ns in S11, 1.4 ns in S21". Empty if there is none."""
        delays = {name: self.setup.delay_of(name) for name in names}
        if len(set(delays.values())) > 1:
            return ", ".join(f"{DURATION.format(each)} in {name}" for name, each in delays.items())
        return DURATION.format(delays[names[0]]) if delays[names[0]] else ""
