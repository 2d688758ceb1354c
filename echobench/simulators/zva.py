"""A four-port Rohde & Schwarz ZVA67, or a ZNA67, with the converter option."""

from collections.abc import Callable

import numpy as np

from echobench.simulators.rohde_schwarz import POWER, RohdeSchwarz
from echobench.simulators.scpi import Query, Setting, command
from echobench.simulators.scpi_values import Word, between, boolean, number, one_of, string, whole
from echobench.simulators.vna import LEVEL, MOST_POWER, OWN_BAND, PORTS
from echobench.simulators.wire import RefusedError

CONVERTERS = {
    "ZC170": (110e9, 170e9),
    "ZC220": (140e9, 220e9),
    "ZC330": (220e9, 330e9),
    "ZC500": (330e9, 500e9),
    "ZVA-Z325": (220e9, 325e9),
    "ZVA-Z500": (325e9, 500e9),
}
CONVERTER_LEVEL = 7.0
USUAL_LO_PORT = 4
GENERATOR = 0
"""Stands for external generator 1 where settings are held by port."""
SOURCES = (GENERATOR, *PORTS)
_OFFSET_KIND = one_of("ONLY", "CPADd")
_CORRECTION = "SOURce#:POWer<n>:CORRection"
_GENERATOR_CORRECTION = "SOURce#:POWer#:CORRection:GENerator#"
_CONVERTER = "[SENSe#]:FREQuency:CONVersion:DEVice"


class _GeneratorSetting(Setting):
    def handlers(self) -> dict[str, Callable[..., object]]:
        def put(zva: "Zva", text: str) -> None:
            getattr(zva, self.name)[GENERATOR] = self.read(text)

        def get(zva: "Zva") -> object:
            return getattr(zva, self.name)[GENERATOR]

        return {self.pattern: put, self.pattern + "?": get}


def _source_of(wave: str) -> int:
    waves = {"ESRC1": GENERATOR} | {f"A{port}": port for port in PORTS}
    if string(wave).upper() not in waves:
        raise RefusedError(-224)
    return waves[string(wave).upper()]


class Zva(RohdeSchwarz):
    identity = "Rohde&Schwarz,ZVA67-4Port,SIMULATED,3.80"
    breakable = (
        *("levels-apart", "offset-reply", "converter-name", "converter-level"),
        *("power-calibration", "segment-level"),
    )
    bandwidths = (*(step * 10.0**power for power in range(6) for step in (1, 2, 5)), 1e6)
    settings = (
        Setting("[SENSe#]:SWEep:POINts", "points", whole(1, 60_001)),
        Setting(f"{POWER}:SLOPe", "slopes", between(-40, 40)),
        Setting("SOURce#:POWer#:STARt", "start_level", LEVEL),
        Setting("SOURce#:POWer#:STOP", "stop_level", LEVEL),
        Setting(f"{_CORRECTION}:STATe", "power_corrected", boolean),
        Setting(f"{_CORRECTION}:LEVel:OFFSet", "gains", between(-300, 300)),
        Setting("SOURce#:POWer<n>:ALC[:STATe]", "levelled", boolean),
        _GeneratorSetting(f"{_GENERATOR_CORRECTION}[:STATe]", "power_corrected", boolean),
        _GeneratorSetting(f"{_GENERATOR_CORRECTION}:LEVel:OFFSet", "gains", number),
        Setting(f"{_CONVERTER}:MODE", "wiring", one_of("RILE", "RILI4")),
        Query("*OPT?", lambda zva: Word("ZVA-K4,ZVA-K8")),
        Query("CONFigure:CHANnel#:CATalog?", lambda zva: "1,Ch1"),
        Query("SOURce#:POWer#:GENerator#:OFFSet?", lambda zva: zva.offsets[GENERATOR]),
    )
    _converter: str | None = None

    def wire_up(self) -> None:
        wanted = [module.lo_port or USUAL_LO_PORT for module in self.modules]
        self.lo_ports = [each if isinstance(each, int) else GENERATOR for each in wanted]
        self._fitted_wiring = Word("RILE" if GENERATOR in self.lo_ports else "RILI4")
        self._is_zna = self.lab.simulation.analyser_variant == "zna"
        if self._is_zna:
            self.identity = "Rohde-Schwarz,ZNA67-4Port,SIMULATED,2.90"

    def power_on(self) -> None:
        if self._converter is None:  # it outlasts a reboot
            self._converter = self.extender.get("configuration", "")
            self.wiring = self._fitted_wiring
            self._bands = {"": OWN_BAND, **CONVERTERS}
            if self._converter:
                self._bands[self._converter] = tuple(self.extender["band"])
            simulation = self.lab.simulation
            self._drive = simulation.rf_level, simulation.lo_level
        super().power_on()

    def preset(self) -> None:
        super().preset()
        self.port_on[GENERATOR] = True
        self.offsets = dict.fromkeys(SOURCES, (0.0, Word("CPAD")))
        self.start_level, self.stop_level = -25.0, 0.0
        self.slopes, self.gains = dict.fromkeys(SOURCES, 0.0), dict.fromkeys(SOURCES, 0.0)
        self.power_corrected = dict.fromkeys(SOURCES, False)
        self.levelled = dict.fromkeys(SOURCES, False)
        if self._converter:
            self.leave_levels(*self._drive)

    def band(self) -> tuple[float, float]:
        return self._bands[self._converter or ""]

    def leave_levels(self, rf: float, lo: float) -> None:
        if self.extender:
            self.offsets |= dict.fromkeys(self.rf_ports, (rf, Word("ONLY")))
            kind = Word("CPAD" if "converter-level" in self.broken else "ONLY")
            self.offsets |= {port: (lo, kind) for port in self.lo_ports if port is not None}
        else:
            self.base_level = rf

    def is_on(self, port: int) -> bool:
        gives_lo = bool(self._converter) and port in self.lo_ports
        return super().is_on(port) or (gives_lo and self.port_on[port])

    def peak_drive(self, port: int) -> float:
        if self.levelled[port]:  # A saturated converter never gives what the loop asks for.
            return MOST_POWER
        base = self.base_level
        if self.sweep_type == "POW":
            base = max(self.start_level, self.stop_level)
        elif self.sweep_type == "SEGM":
            base = max((segment.get(1, base) for segment in self.segments), default=base)
        offset, kind = self.offsets[port]
        corrections = self.power_corrections.get(port) if self.power_corrected[port] else None
        frequencies, drive = self.over_the_sweep(corrections)
        gigahertz = frequencies / 1e9 / (self.multiplier(port) if self._converter else 1)
        drive = drive + self.gains[port] + self.slopes[port] * gigahertz
        return float(drive.max()) + (offset if kind == "ONLY" else base + offset)

    def drives_extender(self) -> bool:
        fitted = self.extender.get("configuration", self._converter)
        wired = self.wiring == self._fitted_wiring
        return bool(self._converter) and self._converter == fitted and wired

    @command(f"{POWER}:OFFSet")
    def _set_offset(self, port: int, text: str, kind: str) -> None:
        self._offset(port)
        for each in PORTS if "levels-apart" in self.broken else [port]:
            self.offsets[each] = number(text, -150, 100), _OFFSET_KIND(kind)

    @command(f"{POWER}:OFFSet?")
    def _offset(self, port: int) -> tuple[float, Word] | float:
        if port not in PORTS:
            raise RefusedError(-114)
        return self.offsets[port][0] if "offset-reply" in self.broken else self.offsets[port]

    @command("SOURce#:POWer#:GENerator#:OFFSet")
    def _set_generator_offset(self, text: str, kind: str) -> None:
        self.offsets[GENERATOR] = number(text, -150, 100), _OFFSET_KIND(kind)

    @command("SOURce#:POWer#:CORRection:DATA")
    def _set_corrections(self, wave: str, *texts: str) -> None:
        self.store_corrections(_source_of(wave), texts)

    @command("SOURce#:POWer#:CORRection:DATA?")
    def _corrections(self, wave: str) -> bytes:
        if "power-calibration" in self.broken:  # as pairs of a real and an imaginary part
            return self.block(np.zeros(2 * self.points))
        return self.corrections_block(_source_of(wave))

    @command("[SENSe#]:SEGMent<n>:POWer[:LEVel]")
    def _set_segment_level(self, number: int, text: str) -> None:
        self.segment(number)[1] = LEVEL(text)

    @command("[SENSe#]:SEGMent<n>:POWer[:LEVel]?")
    def _segment_level(self, number: int) -> float:
        if "segment-level" in self.broken:
            raise RefusedError(-113)
        return self.segment(number).get(1, self.base_level)

    @command(f"{_CONVERTER}:NAME")
    def _choose_converter(self, name: str) -> None:
        if string(name) not in self._bands:
            raise RefusedError(-224)
        if string(name) != self._converter:
            self._converter, self._drive = string(name), (CONVERTER_LEVEL, CONVERTER_LEVEL)
            self.preset()

    @command(f"{_CONVERTER}<n>:NAME?")
    def _chosen_converter(self, port: int) -> str:
        """A ZVA has one type for all its ports, and a ZNA one for each."""
        if port not in (PORTS if self._is_zna else [1]):
            raise RefusedError(-114)
        if "converter-name" in self.broken:
            return "Converter 1"
        return (self._converter or "") if not self._is_zna or port in self.rf_ports else ""
