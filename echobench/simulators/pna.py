"""A Keysight PNA with two sources, frequency offsets and stored extender set-ups."""

from itertools import product
from typing import Any

import numpy as np

from echobench.simulators.pna_sources import STANDARD, PnaSources
from echobench.simulators.scpi import Query, Setting, command
from echobench.simulators.scpi_values import Word, between, boolean, number, one_of, string, whole
from echobench.simulators.vna import OWN_BAND
from echobench.simulators.wire import RefusedError

RANGES = ("Primary", "Source", "Receivers", "Source2")
_ANY_BAND = (1.0, 10e12)
_MODE = one_of("HOLD", "CONTinuous", "GROups", "SINGle")
_AVERAGING = one_of("POINt", "SWEep")
_DATA = one_of("SDATA", "FDATA")
_DISPLAY = one_of("MLOGarithmic", "MLINear", "PHASe", "REAL", "IMAGinary", "POLar", "SMITh")
_RANGE = "[SENSe#]:FOM:RANGe<n>"


def _range_name(text: str) -> str:
    if string(text).capitalize() not in RANGES:
        raise RefusedError(-224)
    return string(text).capitalize()


class Pna(PnaSources):
    identity = "Keysight Technologies,N5227B,SIMULATED,A.13.95.09"
    bandwidths = sorted(
        {step * 10.0**power for step in (1, 2, 3, 5, 7) for power in range(5)}
        | {15.0, 150.0, 1.5e3, 15e3, 100e3, 150e3, 200e3, 280e3, 360e3, 600e3}
        | {step * 1e6 for step in (1, 1.5, 2, 3, 5, 7, 10, 15)}
    )
    blank = 0j
    stops_at_an_error = True
    settings = (
        Setting("[SENSe#]:SWEep:POINts", "points", whole(1, 100_001)),
        Setting("[SENSe#]:SWEep:GROups:COUNt", "group_count", whole(1, 2_000_000)),
        Setting("[SENSe#]:AVERage:COUNt", "averages", whole(1, 65536)),
        Setting("TRIGger[:SEQuence]:SOURce", "source", one_of("IMMediate", "MANual", "EXTernal")),
        Setting("TRIGger[:SEQuence]:SCOPe", "scope", one_of("ALL", "CURRent")),
        Setting("CALCulate#:FORMat", "display", _DISPLAY),
        Setting("MMEMory:STORe:TRACe:FORMat:SNP", "snp_format", one_of("AUTO", "RI")),
        Setting("ROUTe#:PATH:LOOP:R#", "reference_path", one_of("INTernal", "EXTernal")),
        Setting("DISPlay:WINDow#[:STATe]", "window", boolean),
        Setting("[SENSe#]:FOM[:STATe]", "offsetting", boolean),
        Setting("[SENSe#]:FOM:DISPlay:SELect", "shown_range", _range_name),
        Setting(f"{_RANGE}:COUPled", "coupled", boolean),
        Setting(f"{_RANGE}:FREQuency:MULTiplier", "multipliers", between(-1000, 1000)),
        Setting(f"{_RANGE}:FREQuency:DIVisor", "divisors", between(1, 1000)),
        Setting(f"{_RANGE}:FREQuency:OFFSet", "offsets", between(-1e12, 1e12)),
        Query("[SENSe#]:SWEep:TIME?", lambda pna: pna.time_for_one_port()),
        Query("*OPT?", lambda pna: "080,400"),
        Query("SYSTem:ACTive:CHANnel?", lambda pna: 1),
        Query("SYSTem:ACTive:MEASurement?", lambda pna: pna.selected),
        Query("SYSTem:CHANnels:CATalog?", lambda pna: "1"),
        Query("INITiate#:CONTinuous?", lambda pna: pna.source == "IMM"),
        Query("[SENSe#]:AVERage:MODE?", lambda pna: Word("POIN" if pna.point_averaging else "SWE")),
        Query("[SENSe#]:FOM:CATalog?", lambda pna: ", ".join(RANGES)),
        Query("[SENSe#]:FOM:RNUM?", lambda pna, name: RANGES.index(_range_name(name)) + 1),
        Query(f"{_RANGE}:FREQuency:STARt?", lambda pna, index: pna.range_end(index, pna.start)),
        Query(f"{_RANGE}:FREQuency:STOP?", lambda pna, index: pna.range_end(index, pna.stop)),
        Query("DISPlay:WINDow#:TRACe:NEXT[:NUMBer]?", lambda pna: max(pna.shown, default=0) + 1),
    )

    def reset(self) -> None:
        self.byte_order = Word("NORM")
        super().reset()

    def preset(self) -> None:
        self.offsetting, self.shown_range = False, "Receivers"
        super().preset()
        self.if_bandwidth = 100e3
        self._mode, self.source, self.scope = Word("CONT"), Word("IMM"), Word("ALL")
        self._armed, self.group_count = 0, 1
        self.window, self.reference_path, self.snp_format = True, Word("INT"), Word("AUTO")
        others = range(2, len(RANGES) + 1)
        self.coupled, self.offsets = dict.fromkeys(others, True), dict.fromkeys(others, 0.0)
        self.multipliers, self.divisors = dict.fromkeys(others, 1.0), dict.fromkeys(others, 1.0)
        self.selected = "CH1_S11_1"
        self.traces[self.selected] = "S11"
        self._numbers, self.shown = {1: self.selected}, {1: self.selected}

    def spell(self, value: float | str) -> str:
        if isinstance(value, str):
            return f'"{value}"'
        if isinstance(value, int):
            return f"{value:+d}"
        digits, _, exponent = f"{value:+.11E}".partition("E")
        return f"{digits}E{int(exponent):+04d}" if exponent else "+9.91000000000E+037"

    def band(self) -> tuple[float, float]:
        if self.active != STANDARD:
            return self.extender["band"][0], self.extender["band"][1]
        return _ANY_BAND if self.offsetting else OWN_BAND

    def _in_range(self, index: int, primary: Any) -> Any:
        if index == 1 or not (self.offsetting and self.coupled[index]):
            return primary
        return primary * self.multipliers[index] / self.divisors[index] + self.offsets[index]

    def source_frequency(self, source: int, primary: Any) -> Any:
        if self.active != STANDARD:
            return primary / self.multiplier(source)
        # Ports 1 and 2 share the first source, ports 3 and 4 the second.
        return self._in_range(2 if source < 3 else 4, primary)

    def drives_extender(self) -> bool:
        if self.active != STANDARD:
            return True
        modules = zip(self.rf_ports, self.lo_ports, strict=True)
        for (rf_port, lo_port), wanted in product(modules, (self.start, self.stop)):
            if lo_port is None:
                return False
            rf, lo = (self.source_frequency(port, wanted) for port in (rf_port, lo_port))
            rf *= self.extender.get("rf_multiplier", 1)
            beat = abs(lo * self.extender.get("lo_multiplier", 1) - rf)
            if max(abs(rf - wanted), abs(beat - self._in_range(3, wanted))) > self.if_bandwidth / 2:
                return False
        return self.offsetting

    def time_for_one_port(self) -> float:
        return self.stimulus().sweep_time / max(len(self.source_ports), 1)

    def free_running(self) -> bool:
        return self._mode == "CONT" and self.source == "IMM"

    def commanded(self) -> None:
        low, high = self.band()  # It narrows when frequency offset mode goes off.
        self.start, self.stop = (min(max(end, low), high) for end in (self.start, self.stop))
        if self._armed and self.source == "IMM":
            count, self._armed = self._armed, 0
            self.trigger(count)
        super().commanded()

    def abort(self) -> None:
        self._armed = 0
        super().abort()

    @command("SYSTem:FPReset")
    def _preset_bare(self) -> None:
        self.preset()
        self._delete_all()

    @command("[SENSe#]:SWEep:MODE")
    def _set_mode(self, text: str) -> None:
        self._mode = _MODE(text)
        self._armed = {"SING": 1, "GRO": self.group_count}.get(self._mode, 0)
        if self._mode == "HOLD":
            self.abort()

    @command("[SENSe#]:SWEep:MODE?")
    def _get_mode(self) -> Word:
        self.lab.polled(self.busy_until())
        if self._mode != "CONT" and not self._armed and self.busy_until() <= self.lab.now():
            self._mode = Word("HOLD")
        return self._mode

    @command("INITiate#:CONTinuous")
    def _set_continuous(self, text: str) -> None:
        self.source = Word("IMM" if boolean(text) else "MAN")

    @command("INITiate#[:IMMediate]")
    def _initiate(self) -> None:
        accepts = self._mode == "CONT" or self._armed
        if self.source != "MAN" or not accepts or self.busy_until() > self.lab.now():
            raise RefusedError(-213)
        self._armed = max(0, self._armed - 1)
        self.trigger(1)

    @command("[SENSe#]:AVERage:MODE")
    def _set_averaging_mode(self, text: str) -> None:
        self.point_averaging = _AVERAGING(text) == "POIN"

    @command("CALCulate#:PARameter[:DEFine]:EXTended", "CALCulate#:PARameter[:DEFine]")
    def _define(self, name: str, parameter: str) -> None:
        if string(name) in self.traces:
            raise RefusedError(-221)
        self.define(string(name), parameter)
        self._numbers[max(self._numbers, default=0) + 1] = string(name)

    @command("CALCulate#:PARameter:MODify[:EXTended]")
    def _modify(self, parameter: str) -> None:
        self.define(self._numbered(self._selected_number()), parameter)

    def delete(self, name: str) -> None:
        super().delete(name)
        self._numbers = {key: kept for key, kept in self._numbers.items() if kept in self.traces}
        self.shown = {key: kept for key, kept in self.shown.items() if kept in self.traces}

    @command("CALCulate#:PARameter:DELete:ALL")
    def _delete_all(self) -> None:
        self.traces, self._numbers, self.shown, self.selected = {}, {}, {}, ""

    @command("CALCulate#:PARameter:CATalog?", "CALCulate#:PARameter:CATalog:EXTended?")
    def catalog(self) -> str:
        return super().catalog() or "NO CATALOG"

    def _numbered(self, index: int) -> str:
        if index not in self._numbers:
            raise RefusedError(-114)
        return self._numbers[index]

    @command("CALCulate#:PARameter:MNUMber[:SELect]")
    def _select_number(self, text: str, _fast: str = "") -> None:
        self.selected = self._numbered(round(number(text)))

    @command("CALCulate#:PARameter:MNUMber[:SELect]?")
    def _selected_number(self) -> int:
        return next((key for key, name in self._numbers.items() if name == self.selected), 0)

    @command("SYSTem:MEASurement:CATalog?")
    def _measurement_numbers(self, _channel: str = "") -> str:
        return ",".join(map(str, self._numbers))

    @command("DISPlay:WINDow#:TRACe<n>:FEED")
    def _feed(self, index: int, name: str) -> None:
        if index in self.shown:
            raise RefusedError(-221)
        self.shown[index] = self.trace_name(name)

    @command("DISPlay:WINDow#:CATalog?")
    def _shown_traces(self) -> str:
        return ",".join(map(str, sorted(self.shown))) or "EMPTY"

    @command("CALCulate#:X[:VALues]?", "CALCulate#:MEASure#:X[:VALues]?", "[SENSe#]:X[:VALues]?")
    def _x_axis(self) -> bytes:
        primary = self.sweeper.frequencies(self.stimulus())
        return self.block(self._in_range(RANGES.index(self.shown_range) + 1, primary))

    @command("CALCulate#:DATA?")
    def _data(self, kind: str) -> bytes:
        formatted = _DATA(kind) == "FDATA"
        trace = self.trace(self.selected)
        return self.block(self.formatted(trace) if formatted else trace)

    @command("CALCulate#:DATA:SNP:PORTs?")
    def _all_parameters(self, listed: str) -> bytes:
        """The frequencies, then the real and the imaginary part of each, in Touchstone's order."""
        ports = [whole(1, len(self.ports))(port) for port in string(listed).split(",")]
        pairs = [(a, b) if len(ports) > 2 else (b, a) for a, b in product(ports, repeat=2)]
        rows = [self.sweeper.frequencies(self.stimulus())]
        for receiver, source in pairs:
            trace = self.sweeper.read(f"S{receiver}{source}")
            rows += [trace.real, trace.imag]
        return self.block(np.concatenate(rows))

    @command("CALCulate#:MEASure<n>:DATA:SDATa?")
    def _measurement_data(self, index: int) -> bytes:
        return self.block(self.trace(self._numbered(index)))

    @command("[SENSe#]:FOM:RANGe#:FREQuency:STARt")
    def _set_primary_start(self, text: str) -> None:
        self.set_start(text)

    @command("[SENSe#]:FOM:RANGe#:FREQuency:STOP")
    def _set_primary_stop(self, text: str) -> None:
        self.set_stop(text)

    def range_end(self, index: int, primary: float) -> float:
        if not 1 <= index <= len(RANGES):
            raise RefusedError(-114)
        return float(self._in_range(index, primary))
