"""Analysers that speak SCPI: one channel, a trace for each parameter, and all of it read back."""

import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from echobench.instruments.errors import Glitch, InstrumentError
from echobench.instruments.extender import Port, describe
from echobench.instruments.scpi import ScpiDevice, unquoted
from echobench.instruments.vna import (
    Setup,
    Sweep,
    Sweeps,
    Vna,
    VnaSettingsT,
    source_port,
    source_ports,
)

HIGHEST_WITHOUT_EXTENDER = 70e9
CALIBRATED = "SENS1:CORR:STAT?"
OUR_TRACE = "echobench_"


class ScpiVna(ScpiDevice[VnaSettingsT], Vna[VnaSettingsT]):
    """Measures on channel 1, and never presets the analyser. A make fills in its own commands."""

    start_sweep: ClassVar[str]
    abort_sweep: ClassVar[tuple[str, ...]] = ()
    axis_query: ClassVar[str]
    catalog_query: ClassVar[str]

    _points = 0
    _driven_ports: Sequence[int] = (1,)
    _traces: Sequence[str] = ()
    """The name of each parameter's trace."""
    _watched: Mapping[str, str] = {}

    @abstractmethod
    def create_trace(self, name: str, parameter: str) -> None: ...

    @abstractmethod
    def hold(self) -> None:
        """Sweep only when asked, and once each time."""

    @abstractmethod
    def level(self, port: Port) -> float:
        """The level in dBm that the port is set to, before any slope or calibration."""

    @abstractmethod
    def set_level(self, port: Port, level: float) -> None:
        """Set a port's output. With an extender, no other port's may change."""

    def is_switched_off(self, port: int) -> bool:
        """Whether the port stays silent even when a measurement needs it."""
        return False

    def connect(self) -> None:
        super().connect()
        self.checked_levels()

    def examine(self) -> list[str]:
        with self.explaining_glitches():
            shown = _shown(self.catalog())
        facts = [f"shows {', '.join(shown) or 'no S-parameter'}", *super().examine()]
        return [*self.describe_levels(), *facts]

    def describe_levels(self) -> list[str]:
        return [f"{describe(port)} at {dbm:g} dBm" for port, dbm in self.checked_levels().items()]

    def checked_levels(self) -> dict[Port, float]:
        """The level of each port in use."""
        with self.explaining_glitches():
            return {port: self.level(port) for port in self._driven_ports}

    def confirm_level(self, port: Port, level: float) -> None:
        if abs((actual := self.level(port)) - level) > 0.006:
            raise self.refusal(f"{describe(port)} gives {actual:g} dBm, not {level:g}")

    def prepare_sources(self, sweep: Sweep) -> dict[Port, float]:
        """Comes first, with RF off. Returns the levels that the plan and the bench ask for."""
        return {} if sweep.power is None else dict.fromkeys(self._driven_ports, sweep.power)

    def configure(self, sweep: Sweep, levels: Mapping[Port, float] = {}) -> Setup:
        """Everything is set with RF off, and the levels are checked before it goes on."""
        self.settings.check(sweep)
        parameters = self.settings.parameters(sweep)
        self.make_safe()
        self._driven_ports = source_ports(parameters)
        with self.explaining_glitches():
            levels = {**levels, **self.prepare_sources(sweep)}
            self.hold()
            warnings = self._set_traces(parameters)
            bandwidth = self._set_sweep(sweep)
            self._set_sources(levels)
        levels = self.checked_levels()
        with self.explaining_glitches():
            if not self.flag(*self.exchange("OUTP ON", "OUTP?")):
                raise self.refusal("RF does not switch on")
            queries = self.watched_queries(*levels)
            self._watched = dict(zip(queries, self.exchange(*queries), strict=True))
        return Setup(bandwidth, levels, self.flag(self._watched[CALIBRATED]), warnings=warnings)

    def watched_queries(self, *ports: Port) -> list[str]:
        """Asked after each sweep, to notice a restart or a hand on the front panel."""
        sweep = "SENS1:FREQ:STAR?", "SENS1:FREQ:STOP?", "SENS1:BWID?"
        traces = self.catalog_query, "CALC1:PAR:SEL?"
        levels = (f"SOUR1:POW{port}?" for port in ports)
        return [*sweep, *traces, "FORM:BORD?", "OUTP?", CALIBRATED, *levels]

    def watched_now(self) -> Mapping[str, str]:
        """The queries that follow this sweep, each with the answer that it must still get."""
        return self._watched

    def trigger(self) -> None:
        self._while_scanning(self.start_sweep)

    def finish(self) -> None:
        """Wait for the end of the sweep. An extender can take longer than the analyser says."""
        if not self.flag(*self._while_scanning("*OPC?", extra_time=3 * self.sweep_time)):
            raise Glitch(self.role, "the sweep did not finish")

    def fetch(self) -> Sweeps:
        data = b"".join(map(self._read_trace, self._traces))
        watched = self.watched_now()
        answers = self._while_scanning(*watched)
        for (query, expected), answer in zip(watched.items(), answers, strict=True):
            if answer != expected:
                raise Glitch(self.role, f"{query} changed from {expected} to {answer}")
        return np.frombuffer(data, "<c8").reshape(len(self._traces), self._points)

    def make_safe(self) -> None:
        if self.flag(*self.exchange("*CLS", "OUTP OFF", *self.abort_sweep, "OUTP?")):
            raise self.refusal("RF does not switch off")

    def _read_trace(self, name: str) -> bytes:
        # A selection that fails leaves an error, which the watched queries then find.
        selection = f"CALC1:PAR:SEL {_quoted(name)};:" if len(self._traces) > 1 else ""
        return self.block(f"{selection}CALC1:DATA? SDATA", 8 * self._points)

    def _while_scanning(self, *messages: str, extra_time: float = 0.0) -> list[str]:
        """These messages are known to be good, so an error means that something has changed."""
        try:
            return self.exchange(*messages, extra_time=extra_time)
        except Glitch:
            raise
        except InstrumentError as error:
            raise Glitch(self.role, error.cause) from None

    def catalog(self) -> dict[str, str]:
        """The S-parameter of each trace that has one, by the trace's name."""
        catalog = unquoted(*self.exchange(self.catalog_query)).split(",")
        traces = zip(catalog[::2], catalog[1::2], strict=False)
        return {name: shown for name, shown in traces if re.fullmatch(r"S[1-9][1-9]", shown)}

    def _set_traces(self, parameters: list[str]) -> tuple[str, ...]:
        """Returns what the user should know of the traces that were found."""
        found = self.catalog()
        self._traces = [self._trace_of(parameter, found) for parameter in parameters]
        warnings = []
        if others := [shown for shown in _shown(found) if shown not in parameters]:
            warnings.append(
                f"the analyser showed {', '.join(others)}, but the scan measures only "
                f"{', '.join(parameters)}: `parameters` under [sweep] chooses what is measured"
            )
        # An analyser sweeps from every port that any trace needs. That would cost time, and
        # could drive a module that the bench does not know of.
        for name, shown in found.items():
            if (port := source_port(shown)) not in self._driven_ports:
                self.exchange(f"CALC1:PAR:DEL {_quoted(name)}")
                if not name.startswith(OUR_TRACE):
                    warnings.append(f"deleted the trace {name} ({shown}), which drives port {port}")
        self._select(self._traces[-1])
        return tuple(warnings)

    def _trace_of(self, parameter: str, found: Mapping[str, str]) -> str:
        name = next((name for name, shown in found.items() if shown == parameter), None)
        if name is None:
            name = OUR_TRACE + parameter
            while name in found:  # Someone has given it another parameter.
                name += "_"
            self.create_trace(name, parameter)
        return name

    def _select(self, name: str) -> None:
        if unquoted(*self.exchange(f"CALC1:PAR:SEL {_quoted(name)}", "CALC1:PAR:SEL?")) != name:
            raise self.refusal(f"cannot select the trace {name}")

    def _set_sweep(self, sweep: Sweep) -> float:
        """Returns the IF bandwidth."""
        # Averaging is done on the PC, where each sweep can be checked.
        self.exchange("SENS1:SWE:TYPE LIN", "SENS1:AVER OFF")
        self.set_number("SENS1:SWE:POIN", sweep.points)
        self.set_number("SENS1:FREQ:STAR", sweep.start)
        self.set_number("SENS1:FREQ:STOP", sweep.stop)
        # The analyser rounds up to a bandwidth that it has.
        setting = f"SENS1:BWID {sweep.if_bandwidth:.15g}"
        replies = self.exchange(setting, "SENS1:BWID?", "SENS1:SWE:TIME?")
        bandwidth, reported_time = map(self.number, replies)
        # The time that it reports may be that of one source port alone.
        ports = len(self._driven_ports)
        self.sweep_time = reported_time
        if ports > 1 and bandwidth > 0:
            self.sweep_time = max(reported_time, ports * sweep.points / bandwidth)
        # At 32 bits the axis would be off by up to 16 kHz.
        self.exchange("FORM:BORD SWAP", "FORM REAL,64")
        axis = np.frombuffer(self.block(self.axis_query, 8 * sweep.points), "<f8")
        if not np.allclose(axis, sweep.frequencies, rtol=1e-9, atol=1):
            raise Glitch(self.role, "its frequency axis differs from the sweep that was set")
        self.exchange("FORM REAL,32")
        self._points = sweep.points
        return bandwidth

    def _set_sources(self, levels: Mapping[Port, float]) -> None:
        for driven in self._driven_ports:
            # Noise alone passes for a weak transmission, so no later check would notice.
            if self.is_switched_off(driven):
                raise self.refusal(f"port {driven} is switched off, and the plan needs it on")
        for port, level in levels.items():
            if self.level(port) != level:
                self.set_level(port, level)


def _shown(traces: Mapping[str, str]) -> list[str]:
    """The parameters of the lab's own traces."""
    return sorted({shown for name, shown in traces.items() if not name.startswith(OUR_TRACE)})


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
