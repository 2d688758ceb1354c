"""The commands that Rohde & Schwarz's network analysers have in common."""

from itertools import product
from typing import ClassVar

import numpy as np

from echobench.simulators.scpi import Query, Setting, Settings, command
from echobench.simulators.scpi_values import Word, boolean, one_of, string, whole
from echobench.simulators.vna import LEVEL, NOT_A_NUMBER, Analyser
from echobench.simulators.wire import RefusedError

POWER = "SOURce#:POWer<n>[:LEVel][:IMMediate]"
_DATA = one_of("SDATa", "FDATa")
_DISPLAY = one_of("MLOGarithmic", "MLINear", "PHASe", "REAL", "IMAGinary", "POLar", "COMPlex")


class RohdeSchwarz(Analyser):
    breakable: ClassVar[tuple[str, ...]] = ("one-base-power", "init-ignored")
    blank = complex(NOT_A_NUMBER, NOT_A_NUMBER)
    settings: ClassVar[Settings] = (
        Setting("[SENSe#]:SWEep:COUNt", "sweep_count", whole(1, 999)),
        Setting("[SENSe#]:AVERage:COUNt", "averages", whole(1, 1000)),
        Setting("INITiate#:CONTinuous", "continuous", boolean),
        Setting("INITiate#[:IMMediate]:SCOPe", "scope", one_of("ALL", "SINGle")),
        Setting("TRIGger#[:SEQuence]:SOURce", "source", one_of("IMMediate")),
        Setting("INSTrument:NSELect", "channel", whole(1, 1)),
        Setting("CALCulate#:FORMat", "display", _DISPLAY),
        Setting("SYSTem:DISPlay:UPDate", "updates_display", boolean),
        Setting("DISPlay:WINDow#:STATe", "window", boolean),
        Setting("SOURce#:POWer<n>:STATe", "port_on", boolean),
        Query("INSTrument:PORT:COUNt?", lambda vna: len(vna.ports)),
        Query("CALCulate#:PARameter:MEASure?", lambda vna, name: vna.traces[vna.trace_name(name)]),
    )

    def reset(self) -> None:
        self.byte_order = Word("SWAP")
        super().reset()

    def preset(self) -> None:
        super().preset()
        self.continuous, self.sweep_count, self.averages = True, 1, 10
        self.scope, self.source, self.channel = Word("ALL"), Word("IMM"), 1
        self.updates_display, self.window = False, True
        self.port_on, self.base_level = dict.fromkeys(self.ports, True), 0.0
        self.group: list[str] = []
        self.selected = "Trc1"
        self.traces[self.selected] = "S11"

    def spell(self, value: float | str) -> str:
        return f"'{value}'" if isinstance(value, str) else super().spell(value)

    def is_on(self, port: int) -> bool:
        return self.port_on[port] and port in self.source_ports

    def free_running(self) -> bool:
        return self.continuous

    @command("SYSTem:ERRor:ALL?")
    def _all_errors(self) -> tuple[object, ...]:
        return tuple(self.next_error() for _ in range(self.error_count() or 1))

    @command("INITiate#[:IMMediate]")
    def _initiate(self) -> None:
        if self.continuous:
            raise RefusedError(-221 if "init-ignored" in self.broken else -213)
        self.trigger(self.sweep_count)

    @command(f"{POWER}[:AMPLitude]")
    def _set_base_level(self, _port: int, text: str) -> None:
        self.base_level = LEVEL(text)

    @command(f"{POWER}[:AMPLitude]?")
    def _base_level(self, port: int) -> float:
        return -10.0 if port > 1 and "one-base-power" in self.broken else self.base_level

    @command("CALCulate#:PARameter:SDEFine")
    def _define(self, name: str, parameter: str) -> None:
        self.define(string(name), parameter)
        self.selected = string(name)

    @command("CALCulate#:PARameter:MEASure")
    def _modify(self, name: str, parameter: str) -> None:
        self.define(self.trace_name(name), parameter)

    @command("CALCulate#:PARameter:DEFine:SGRoup")
    def _define_group(self, *listed: str) -> None:
        """A trace for each S-parameter of these ports."""
        ports = [whole(1, len(self.ports))(port) for port in listed]
        traces = {f"Ch1_SG_S{a}{b}": f"S{a}{b}" for a, b in product(ports, repeat=2)}
        self.traces |= traces
        self.group = list(traces)

    @command("DISPlay[:WINDow#]:TRACe<n>:EFEed", "DISPlay[:WINDow#]:TRACe<n>:FEED")
    def _feed(self, _index: int, name: str) -> None:
        self.trace_name(name)

    @command("CALCulate#:DATA:STIMulus?")
    def _x_axis(self) -> bytes:
        return self.block(self.sweeper.frequencies(self.stimulus()))

    @command("CALCulate#:DATA?")
    def _data(self, kind: str) -> bytes:
        formatted = _DATA(kind) == "FDAT"
        trace = self.trace(self.selected)
        return self.block(self.formatted(trace) if formatted else trace)

    @command("CALCulate#:DATA:SGRoup?")
    def _group_data(self, kind: str) -> bytes:
        if _DATA(kind) != "SDAT" or not self.group:
            raise RefusedError(-221)
        return self.block(np.concatenate([self.trace(name) for name in self.group]))
