"""A two-port Rohde & Schwarz ZNB20, or a ZNLE18. Unlike the other analysers, it has channels."""

import copy
import re
from collections.abc import Iterator
from typing import Any

from echobench.simulators.rohde_schwarz import RohdeSchwarz
from echobench.simulators.scpi import Query, Setting, command
from echobench.simulators.scpi_values import Word, boolean, one_of, whole
from echobench.simulators.sweeper import Sweeper
from echobench.simulators.wire import RefusedError

MOST_CHANNELS = 16
OF_A_CHANNEL = (
    *("start", "stop", "points", "sweep_type", "if_bandwidth", "shortest_sweep", "_sweep_time"),
    *("averaging", "averages", "corrected", "continuous", "sweep_count", "measuring"),
    *("base_level", "port_on", "traces", "selected", "display", "group"),
)
"""The settings that each channel has for itself."""
_CHANNEL_SUFFIX = re.compile(r":((?:SENS|CALC|SOUR|INIT|TRIG|CONF\w*:CHAN)[A-Z]*)(\d{0,9})")
_OF_THE_INSTRUMENT = re.compile(r":(\*|SYST|FORM|OUTP|DISP|INST)")


class Znb(RohdeSchwarz):
    """The attributes are those of the channel that was last addressed. The others are put by."""

    identity = "Rohde-Schwarz,ZNB20-2Port,SIMULATED,3.45"
    bandwidths = (*(step * 10.0**n for n in range(6) for step in (1, 1.5, 2, 3, 5, 7)), 1e6)
    ports = (1, 2)
    settings = (
        Setting("[SENSe#]:SWEep:POINts", "points", whole(1, 100_001)),
        Setting("CONFigure:CHANnel#:MEASure[:STATe]", "measuring", boolean),
        Setting("DISPlay:LAYout", "layout", one_of("GRID", "HORizontal", "VERTical", "LINeup")),
        Query("*OPT?", lambda znb: Word("0")),
        Query("[SENSe#]:FREQuency:CENTer?", lambda znb: (znb.start + znb.stop) / 2),
        Query("[SENSe#]:FREQuency:SPAN?", lambda znb: znb.stop - znb.start),
    )
    _band = 100e3, 20e9
    _number = 1

    def wire_up(self) -> None:
        self._sweepers: dict[int, Sweeper] = {}
        if self.lab.simulation.analyser_variant == "znle":
            self.identity, self._band = "Rohde-Schwarz,ZNLE18-2Port,SIMULATED,1.42", (1e6, 18e9)

    def preset(self) -> None:
        if self._number != 1:
            self._address(1)
        super().preset()
        self.measuring, self.layout, self.base_level = True, Word("GRID"), -10.0
        self.traces[self.selected] = "S21"
        self._channels: dict[int, dict[str, Any]] = {1: {}}
        self._new_channel = copy.deepcopy(self._own_settings()) | {"traces": {}, "selected": ""}

    def band(self) -> tuple[float, float]:
        return self._band

    def peak_drive(self, port: int) -> float:
        return self.base_level

    def leave_levels(self, rf: float, lo: float) -> None:
        self.base_level = rf

    def drives_extender(self) -> bool:
        return False

    def route(self, header: str) -> str:
        """A channel comes into being when it is first addressed."""
        if found := _CHANNEL_SUFFIX.match(header):
            self._address(int(found[2] or 1))
            return f":{found[1]}{header[found.end() :]}"
        if not _OF_THE_INSTRUMENT.match(header):
            self._address(1)  # SENSe may be left out.
        return header

    def trigger(self, count: int) -> None:
        if self.measuring:
            super().trigger(count)

    def _own_settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in OF_A_CHANNEL}

    def _address(self, number: int) -> None:
        if not 1 <= number <= MOST_CHANNELS:
            raise RefusedError(-114)
        if number == self._number:
            return
        self._channels[self._number] = self._own_settings()
        self._sweepers[self._number], self._number = self.sweeper, number
        vars(self).update(self._channels.setdefault(number, copy.deepcopy(self._new_channel)))
        if number not in self._sweepers:
            self._sweepers[number] = Sweeper(self.lab, self.stimulus(), self.blank)
        self.sweeper = self._sweepers[number]

    def _each_channel(self) -> Iterator[int]:
        for number in sorted(self._channels):
            self._address(number)
            yield number

    @command("INITiate:CONTinuous:ALL")
    def _set_all_continuous(self, text: str) -> None:
        for _ in self._each_channel():
            self.continuous = boolean(text)
            self.commanded()

    @command("CALCulate:PARameter:DELete:ALL")
    def _delete_all(self) -> None:
        for _ in self._each_channel():
            self.traces, self.selected = {}, ""

    @command("CONFigure:CHANnel#:CATalog?")
    def _channel_catalog(self) -> str:
        return ",".join(f"{number},Ch{number}" for number in sorted(self._channels))

    @command("CONFigure:TRACe:CATalog?")
    def _trace_catalog(self) -> str:
        names = [name for _ in self._each_channel() for name in self.traces]
        return ",".join(f"{number},{name}" for number, name in enumerate(names, 1))

    @command("DISPlay:LAYout:GRID", "DISPlay[:WINDow#]:TRACe#:Y[:SCALe]:AUTO")
    def _arrange_the_display(self, _first: str, _second: str = "") -> None:
        """There is no screen."""
