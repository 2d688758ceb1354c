"""A PNA's sources and stored extender set-up, and the drive that truly reaches the module."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from echobench.simulators.scpi import Query, Setting, Settings, command
from echobench.simulators.scpi_values import Word, between, boolean, one_of, string
from echobench.simulators.vna import LEVEL, MOST_POWER, PORTS, Analyser
from echobench.simulators.wire import RefusedError

STANDARD = "Standard PNA"
PRESET_LEVEL = -5.0
MOST_LEVELLED_POWER = 13.0
OPEN_LOOP_ERROR = 3.0
SECOND_SOURCE, EXTERNAL_SOURCE = 3, 5
SOURCES = (*PORTS, EXTERNAL_SOURCE)
UNLEVELLED = 1
_MWAVE = "SYSTem:CONFigure:MWAVe"
_POWER = "SOURce#:POWer<n>"


class _SourceSetting(Setting):
    """Held for each source, which the header's suffix gives, or a name after the value."""

    def handlers(self) -> dict[str, Callable[..., object]]:
        def put(pna: PnaSources, port: int, text: str, name: str = "") -> None:
            getattr(pna, self.name)[pna.find_source(port, name)] = self.read(text)

        def get(pna: PnaSources, port: int, name: str = "") -> object:
            return getattr(pna, self.name)[pna.find_source(port, name)]

        return {self.pattern: put, self.pattern + "?": get}


class _TestSetSetting(Setting):
    """Stored with a configuration. A change takes effect when that is next activated."""

    def handlers(self) -> dict[str, Callable[..., object]]:
        def put(pna: PnaSources, configuration: str, text: str) -> None:
            pna.require_stored(configuration)
            pna.stored_test_set[self.name] = self.read(text)

        def get(pna: PnaSources, configuration: str) -> object:
            pna.require_stored(configuration)
            return pna.stored_test_set[self.name]

        return {self.pattern: put, self.pattern + "?": get}


def _stored(header: str, answer: Callable[["PnaSources"], object]) -> Query:
    """A query that names the stored configuration."""

    def ask(pna: "PnaSources", configuration: str) -> object:
        pna.require_stored(configuration)
        return answer(pna)

    return Query(f"{_MWAVE}:FREQuency:{header}?", ask)


class PnaSources(Analyser):
    breakable = ("levels-apart", "drops-rest-of-line", "source-names")
    settings: ClassVar[Settings] = (
        Setting("SOURce#:POWer#:COUPle", "coupled_power", boolean),
        Setting("SOURce#:POWer#[:LEVel]:SLOPe", "slope", between(-2, 2)),
        Setting("SOURce#:POWer#[:LEVel]:SLOPe:STATe", "sloping", boolean),
        _SourceSetting(f"{_POWER}[:LEVel][:IMMediate][:AMPLitude]", "levels", LEVEL),
        _SourceSetting(f"{_POWER}:MODE", "port_modes", one_of("AUTO", "ON", "OFF", "NOCTL")),
        _SourceSetting(f"{_POWER}:PORT:STARt", "start_levels", LEVEL),
        _SourceSetting(f"{_POWER}:PORT:STOP", "stop_levels", LEVEL),
        _SourceSetting(f"{_POWER}:CORRection:OFFSet[:MAGNitude]", "gains", between(-200, 200)),
        _SourceSetting(f"{_POWER}:CORRection[:STATe]", "power_corrected", boolean),
        _SourceSetting(f"{_POWER}:ALC[:MODE]", "loops", one_of("INTernal", "OPENloop")),
        _SourceSetting(f"{_POWER}:ALC[:MODE]:RECeiver[:STATe]", "receiver_levelled", boolean),
        Setting("[SENSe#]:SEGMent#:POWer#[:LEVel]:CONTrol", "segments_set_power", boolean),
        Setting("SYSTem:POWer<n>:LIMit", "limits", between(-90, 100)),
        Setting("SYSTem:POWer<n>:LIMit:STATe", "limited", boolean),
        Setting("SYSTem:ERRor:REPort:SUNLeveled", "reports_unlevelled", boolean),
        _TestSetSetting(f"{_MWAVE}:TSET:NAME", "name", string),
        _TestSetSetting(f"{_MWAVE}:TSET:ALC", "levelling", boolean),
        _TestSetSetting(f"{_MWAVE}:TSET:POWer:OFFSet", "offset", between(-30, 30)),
        _TestSetSetting(f"{_MWAVE}:TSET:POWer:SLOPe", "slope", between(-2, 2)),
        _TestSetSetting(f"{_MWAVE}:TSET:POWer:LIMit", "limit", between(-90, 13)),
        Query("SYSTem:CAPability:HARDware:PORTs:COUNt?", lambda pna: len(pna.ports)),
        Query(f"{_MWAVE}:CONFiguration:ACTive?", lambda pna: pna.active),
        Query("SOURce#:CATalog?", lambda pna: ",".join(pna.sources)),
        _stored("RF:MULTiplier", lambda pna: pna.multiplier(pna.rf_ports[0])),
        _stored("LO:MULTiplier", lambda pna: pna.multiplier(pna.lo_ports[0])),
        _stored(
            "RF:SOURce",
            lambda pna: "Src1" if "source-names" in pna.broken else "Internal RF source",
        ),
        _stored("LO:SOURce", lambda pna: pna.lo_name),
        _stored("STARt", lambda pna: float(pna.extender["band"][0])),
        _stored("STOP", lambda pna: float(pna.extender["band"][1])),
    )
    active = ""
    lo_name: str

    @abstractmethod
    def source_frequency(self, source: int, primary: Any) -> Any:
        """What a source puts out when the channel is at the frequency `primary`."""

    def power_on(self) -> None:
        if not self.active:  # these outlast a reboot
            self.active = self.extender.get("configuration", STANDARD)
            self.limits, self.limited = dict.fromkeys(SOURCES, 100.0), dict.fromkeys(SOURCES, False)
            self.reports_unlevelled = False
            power = {"offset": 0.0, "slope": 0.113, "limit": 11.0}
            self.stored_test_set: dict[str, Any] = {"name": "N5262A", "levelling": True, **power}
            self._test_set = dict(self.stored_test_set)
        super().power_on()

    def wire_up(self) -> None:
        self.ports = PORTS[:2] if self.lab.simulation.analyser_variant == "two-port" else PORTS
        self.sources = {f"Port {port}": port for port in self.ports}
        self.sources.setdefault("Port 3" if 3 in self.ports else "Port 1 Src2", SECOND_SOURCE)
        wanted = [module.lo_port or SECOND_SOURCE for module in self.modules]
        names = [f"Port {each}" if isinstance(each, int) else each for each in wanted]
        for name in names:
            if name != "rear" and not name.startswith("Port "):
                self.sources[name] = EXTERNAL_SOURCE
        self.lo_ports = [self.sources.get(name) for name in names]
        self.lo_name = names[0] if self.lo_ports[0] else "Internal LO source"

    def preset(self) -> None:
        super().preset()
        self.coupled_power, self.levels = True, dict.fromkeys(SOURCES, PRESET_LEVEL)
        self.port_modes = dict.fromkeys(SOURCES, Word("AUTO"))
        self.sloping, self.slope, self.segments_set_power = False, 0.0, False
        self.start_levels, self.stop_levels = (dict.fromkeys(SOURCES, dbm) for dbm in (-10.0, 0.0))
        self.gains = dict.fromkeys(SOURCES, 0.0)
        self.power_corrected = dict.fromkeys(SOURCES, False)
        self.loops = dict.fromkeys(SOURCES, Word("INT"))
        self.receiver_levelled = dict.fromkeys(SOURCES, False)

    def leave_levels(self, rf: float, lo: float) -> None:
        self.levels = dict.fromkeys(SOURCES, rf)
        for port in self.lo_ports:
            if self.extender and port:
                self.coupled_power, self.levels[port] = False, lo

    def find_source(self, port: int, name: str) -> int:
        if not name:
            if port not in self.ports:
                raise RefusedError(-114)
            return port
        for known, source in self.sources.items():
            if known.lower() == string(name).lower():
                return source
        raise RefusedError(-224)

    def is_on(self, port: int) -> bool:
        needed = port in self.source_ports or (self.active != STANDARD and port in self.lo_ports)
        return self.port_modes[port] == "ON" or (needed and self.port_modes[port] != "OFF")

    def peak_drive(self, port: int) -> float:
        level = self.levels[port]
        if self.sweep_type == "POW":
            level = max(self.start_levels[port], self.stop_levels[port])
        elif self.sweep_type == "SEGM" and self.segments_set_power:
            level = max((each.get(port, PRESET_LEVEL) for each in self.segments), default=level)
        corrections = self.power_corrections.get(port) if self.power_corrected[port] else None
        primary, drive = self.over_the_sweep(corrections)
        gigahertz = self.source_frequency(port, primary) / 1e9
        drive = drive + level + self.gains[port] + self.sloping * self.slope * gigahertz
        if self.loops[port] == "OPEN":
            drive += OPEN_LOOP_ERROR
        if self.receiver_levelled[port]:  # A saturated module never gives what the loop asks for.
            drive[:] = MOST_POWER
        test_set = self._test_set
        levelled = test_set["levelling"] and test_set["name"] in ("N5261A", "N5262A")
        if self.active != STANDARD and port in self.rf_ports and not levelled:
            drive = np.minimum(drive, test_set["limit"])
            drive += test_set["offset"] + test_set["slope"] * gigahertz
        return float(min(drive.max(), self.limits[port] if self.limited[port] else np.inf))

    def commanded(self) -> None:
        if self.coupled_power:
            self.levels = dict.fromkeys(SOURCES, self.levels[1])
        super().commanded()

    def trigger(self, count: int) -> None:
        super().trigger(count)
        highest = max((self.levels[port] for port in self.source_ports), default=PRESET_LEVEL)
        if self.reports_unlevelled and highest > MOST_LEVELLED_POWER:
            self.report(UNLEVELLED)

    @command(f"{_POWER}[:LEVel][:IMMediate][:AMPLitude]")
    def _set_level(self, port: int, text: str, name: str = "") -> None:
        source = self.find_source(port, name)
        coupled = self.coupled_power or "levels-apart" in self.broken
        self.levels |= dict.fromkeys(SOURCES if coupled else [source], LEVEL(text))

    @command(f"{_POWER}:CORRection:DATA")
    def _set_corrections(self, port: int, *texts: str) -> None:
        name = texts[-1] if texts and texts[-1][0] in "'\"" else ""
        self.store_corrections(self.find_source(port, name), texts[:-1] if name else texts)

    @command(f"{_POWER}:CORRection:DATA?")
    def _corrections(self, port: int, name: str = "") -> bytes:
        return self.corrections_block(self.find_source(port, name))

    @command("[SENSe#]:SEGMent<n>:POWer<n>[:LEVel]")
    def _set_segment_level(self, number: int, port: int, text: str) -> None:
        self.segment(number)[self.find_source(port, "")] = LEVEL(text)

    @command("[SENSe#]:SEGMent<n>:POWer<n>[:LEVel]?")
    def _segment_level(self, number: int, port: int) -> float:
        return self.segment(number).get(self.find_source(port, ""), PRESET_LEVEL)

    @command(f"{_MWAVE}:CONFiguration:CATalog?")
    def _configurations(self) -> str:
        return ",".join(filter(None, [STANDARD, self.extender.get("configuration")]))

    @command(f"{_MWAVE}:CONFiguration:ACTive")
    def _activate(self, name: str) -> None:
        if string(name) not in (STANDARD, self.extender.get("configuration")):
            raise RefusedError(-224)
        self.active, self._test_set = string(name), dict(self.stored_test_set)
        self.preset()

    def require_stored(self, name: str) -> None:
        if string(name) != self.extender.get("configuration"):
            raise RefusedError(-224)
