"""What all makes of network analyser share: one channel, its traces, and its data formats."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from itertools import product
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.simulators.extender import modules_of
from echobench.simulators.lab import Lab
from echobench.simulators.scpi import Query, ScpiDevice, Setting, Settings, command
from echobench.simulators.scpi_values import Word, between, boolean, number, one_of, string, whole
from echobench.simulators.settings import SWEEP_FAULTS, Table
from echobench.simulators.sweeper import Stimulus, Sweeper
from echobench.simulators.wire import RefusedError

Array = NDArray[np.float64]
Drives = dict[tuple[str, int], float]
"""In dBm, by the name of an input and the number of its module."""
PORTS = (1, 2, 3, 4)
OWN_BAND = (10e6, 67e9)
NOT_A_NUMBER = 9.91e37
MOST_POWER = 20.0
LEVEL = between(-90, MOST_POWER)
_FORMAT = one_of("ASCii", "REAL")


class Analyser(ScpiDevice):
    faults = ScpiDevice.faults + SWEEP_FAULTS
    breakable: ClassVar[tuple[str, ...]] = (
        *("takes-the-sweep", "fresh-sweeps", "waits-for-the-sweep", "pace"),
        *("rf-off", "unknown-command", "unknown-trace"),
    )
    bandwidths: ClassVar[Sequence[float]]
    blank: ClassVar[complex]
    """What a point reads before it has been measured."""
    ports: tuple[int, ...] = PORTS
    lo_ports: Sequence[int | None] = (None, None)
    """The source of each module's LO. None is a rear output, whose level cannot be set."""
    display: str
    byte_order: str
    settings: ClassVar[Settings] = (
        Setting("[SENSe#]:SWEep:TYPE", "sweep_type", one_of("LINear", "POWer", "SEGMent")),
        Setting("[SENSe#]:SWEep:TIME:AUTO", "shortest_sweep", boolean),
        Setting("[SENSe#]:AVERage[:STATe]", "averaging", boolean),
        Setting("[SENSe#]:CORRection[:STATe]", "corrected", boolean),
        Setting("OUTPut#[:STATe]", "output", boolean),
        Setting("FORMat:BORDer", "byte_order", one_of("NORMal", "SWAPped")),
        Query("[SENSe#]:FREQuency:STARt?", lambda vna: float(vna.start)),
        Query("[SENSe#]:FREQuency:STOP?", lambda vna: float(vna.stop)),
        Query("[SENSe#]:SWEep:TIME?", lambda vna: vna.stimulus().sweep_time),
        Query("[SENSe#]:SEGMent#:COUNt?", lambda vna: len(vna.segments)),
        Query("CALCulate#:PARameter:SELect?", lambda vna: vna.selected),
    )

    def __init__(self, role: str, lab: Lab, table: Table) -> None:
        super().__init__(role, lab, table)
        given = table.get("extender") or {}
        self.extender = {key: value for key, value in given.items() if value is not None}
        self.modules = modules_of(self.extender)
        self.rf_ports = [module.rf_port for module in self.modules]
        self.wire_up()
        self.power_on()
        self.leave_levels(lab.simulation.rf_level, lab.simulation.lo_level)
        self.sweeper = Sweeper(lab, self.stimulus(), self.blank)
        self._finish_starting()

    def wire_up(self) -> None:
        """Set `lo_ports`, as the bench's table has it."""

    @abstractmethod
    def band(self) -> tuple[float, float]:
        """The frequencies that it accepts now."""

    @abstractmethod
    def is_on(self, port: int) -> bool:
        """Whether the port puts out power while the output is on."""

    @abstractmethod
    def peak_drive(self, port: int) -> float:
        """The most that reaches the module from that port at any point of a sweep, in dBm."""

    @abstractmethod
    def leave_levels(self, rf: float, lo: float) -> None:
        """Set the drive levels as the last user left them."""

    @abstractmethod
    def drives_extender(self) -> bool:
        """Whether the sources and receivers are at the frequencies that the extender needs."""

    @abstractmethod
    def free_running(self) -> bool: ...

    def power_on(self) -> None:
        self.reset()

    @command("*RST")
    def reset(self) -> None:
        self.bits = 0
        self.preset()

    @command("SYSTem:PRESet")
    def preset(self) -> None:
        self.start, self.stop = self.band()
        self.points, self.sweep_type, self.display = 201, Word("LIN"), Word("MLOG")
        self.if_bandwidth = 10e3
        self.shortest_sweep, self._sweep_time = True, 0.0
        self.averaging, self.averages, self.point_averaging = False, 1, False
        self.output, self.corrected = True, False
        self.segments: list[dict[int, float]] = []
        self.power_corrections: dict[int, list[float]] = {}
        self.traces: dict[str, str] = {}
        self.selected = ""

    def reboot(self) -> None:
        super().reboot()
        self.power_on()
        self._finish_starting()

    def _finish_starting(self) -> None:
        self.sweeper.start(self.stimulus(), math.inf)
        self._excess, self._starting = self._overdrive(), True
        for line in self.lab.simulation.analyser_commands:
            self.answer(line.encode())
            code, meaning = self.next_error()
            if code:
                raise InputError(f"{self.role} refuses the command {line!r}: {meaning}")
        self._starting = False

    def multiplier(self, port: int | None) -> int:
        """The extender's factor for the input that this port drives."""
        return int(self.extender.get(f"{'rf' if port in self.rf_ports else 'lo'}_multiplier", 36))

    def over_the_sweep(self, corrections: Sequence[float] | None) -> tuple[Array, Array]:
        """Frequencies across the sweep, and a source power calibration's correction at each."""
        if corrections is None:
            return np.array([self.start, self.stop]), np.zeros(2)
        frequencies = np.linspace(self.start, self.stop, self.points)
        stored_at = np.linspace(self.start, self.stop, len(corrections))
        return frequencies, np.interp(frequencies, stored_at, corrections)

    def store_corrections(self, port: int, texts: Sequence[str]) -> None:
        if not texts:
            raise RefusedError(-109)
        self.power_corrections[port] = [number(text) for text in texts]

    def corrections_block(self, port: int) -> bytes:
        if port not in self.power_corrections:
            return b""
        return self.block(self.over_the_sweep(self.power_corrections[port])[1])

    @property
    def radiating(self) -> bool:
        return self.output

    @property
    def source_ports(self) -> tuple[int, ...]:
        """Those that the traces need. A calibration is taken to be one of all the modules."""
        ports = {int(parameter[2]) for parameter in self.traces.values()}
        if self.corrected and self.extender:
            ports |= {module.rf_port for module in self.modules if module.transmits}
        return tuple(sorted(ports))

    def stimulus(self) -> Stimulus:
        factor = self.averages if self.averaging else 1
        per_point, per_sweep = (factor, 1) if self.point_averaging else (1, factor)
        shortest = max(len(self.source_ports), 1) * self.points * per_point / self.if_bandwidth
        time = shortest if self.shortest_sweep else max(shortest, self._sweep_time)
        time *= 3 if "pace" in self.broken else 1
        grid = (
            self.start,
            self.stop * (0.999 if "takes-the-sweep" in self.broken else 1),
            self.points,
        )
        measured = tuple(sorted(set(self.traces.values()))), self.source_ports, self._paths()
        return Stimulus(*grid, self.if_bandwidth, time, per_point, per_sweep, *measured)

    def _paths(self) -> dict[str, str]:
        if not self.output or self.sweep_type != "LIN":
            return {}
        if self.extender:
            low, high = self.extender["band"]
            in_band = low * (1 - 1e-9) <= self.start and self.stop <= high * (1 + 1e-9)
            if not (in_band and self.drives_extender()):
                return {}
        # A module needs its LO both to receive, and to measure the wave that it sends.
        working = [
            (index, module)
            for index, (module, lo) in enumerate(zip(self.modules, self.lo_ports, strict=True), 1)
            if not self.extender or lo is None or self.is_on(lo)
        ]
        return {
            f"S{receiver.rf_port}{sender.rf_port}": f"S{to}{of}"
            for (to, receiver), (of, sender) in product(working, repeat=2)
            if sender.transmits and self.is_on(sender.rf_port)
        }

    def busy_until(self) -> float:
        end = self.sweeper.run.end
        return end if math.isfinite(end) else 0.0

    def commanded(self) -> None:
        self.output |= "rf-off" in self.broken
        run, stimulus = self.sweeper.run, self.stimulus()
        if self.free_running() != math.isinf(run.count):
            self.sweeper.start(stimulus, math.inf if self.free_running() else 0)
        elif stimulus != run.stimulus:  # a new setting restarts the sweep
            self.sweeper.start(stimulus, run.count if run.end > self.lab.now() else 0)
        if (excess := self._overdrive()) != self._excess:
            if not self._starting:
                risen = {n: dbm for n, dbm in excess.items() if dbm > self._excess.get(n, -np.inf)}
                self._record_overdrive(risen)
            self._excess = excess

    def _overdrive(self) -> Drives:
        if not (self.output and self.extender):
            return {}
        excess = {}
        for index, (module, lo) in enumerate(zip(self.modules, self.lo_ports, strict=True), 1):
            inputs = ("rf", module.rf_port, module.rf_limit), ("lo", lo, module.lo_limit)
            for name, port, limit in inputs:
                if port is not None and self.is_on(port) and self.peak_drive(port) > limit + 1e-9:
                    excess[name, index] = self.peak_drive(port)
        return excess

    def _record_overdrive(self, drives: Drives) -> None:
        for (name, module), level in sorted(drives.items()):
            details = {"input": name, "module": module, "level": level}
            self.lab.record("extender-overdriven", self.role, **details)

    def trigger(self, count: int) -> None:
        stimulus = self.stimulus()
        self.sweeper.start(stimulus, count)
        run = self.sweeper.run
        run.stale = bool(self.suffers("stale-sweep")) or "fresh-sweeps" in self.broken
        if not run.stale and stimulus.sweep_averages > 1:
            run.unaveraged = bool(self.suffers("unaveraged-sweep"))
        self._record_overdrive(self._excess)

    @command("ABORt")
    def abort(self) -> None:
        self.sweeper.start(self.stimulus(), math.inf if self.free_running() else 0)

    @command("[SENSe#]:AVERage:CLEar")
    def _clear_average(self) -> None:
        run = self.sweeper.run
        self.sweeper.clear_average()
        self.sweeper.start(run.stimulus, run.count if run.end > self.lab.now() else 0)

    @command("[SENSe#]:SEGMent#:ADD")
    def _add_segment(self) -> None:
        self.segments.append({})

    def segment(self, number: int) -> dict[int, float]:
        """Its levels. Of a segment nothing else is simulated."""
        if not 1 <= number <= len(self.segments):
            raise RefusedError(-114)
        return self.segments[number - 1]

    @command("[SENSe#]:FREQuency:STARt")
    def set_start(self, text: str) -> None:
        self.start = number(text, *self.band())
        self.stop = max(self.start, self.stop)

    @command("[SENSe#]:FREQuency:STOP")
    def set_stop(self, text: str) -> None:
        self.stop = number(text, *self.band())
        self.start = min(self.start, self.stop)

    @command("[SENSe#]:BANDwidth[:RESolution]", "[SENSe#]:BWIDth[:RESolution]")
    def _set_bandwidth(self, text: str) -> None:
        wanted = number(text, self.bandwidths[0], self.bandwidths[-1])
        self.if_bandwidth = min(step for step in self.bandwidths if step >= wanted)

    @command("[SENSe#]:BANDwidth[:RESolution]?", "[SENSe#]:BWIDth[:RESolution]?")
    def _bandwidth(self) -> float:
        return self.if_bandwidth

    @command("[SENSe#]:SWEep:TIME")
    def _set_sweep_time(self, text: str) -> None:
        self._sweep_time, self.shortest_sweep = number(text, 0, 86400), False

    @command("FORMat[:DATA]")
    def _set_format(self, kind: str, length: str = "32") -> None:
        bits = 0 if _FORMAT(kind) == "ASC" else whole(32, 64)(length)
        if bits % 32:
            raise RefusedError(-224)
        self.bits = bits

    @command("FORMat[:DATA]?")
    def _format(self) -> Word:
        return Word(f"REAL,{self.bits}" if self.bits else "ASC,0")

    def trace_name(self, text: str) -> str:
        if string(text) not in self.traces:
            raise RefusedError(-224)
        return string(text)

    def define(self, name: str, parameter: str) -> None:
        parameter = parameter.strip("'\"").upper()
        if parameter not in {f"S{a}{b}" for a in self.ports for b in self.ports}:
            raise RefusedError(-224)
        self.traces[name] = parameter

    @command("CALCulate#:PARameter:SELect")
    def _select(self, name: str, _fast: str = "") -> None:
        if string(name) in self.traces or "unknown-trace" not in self.broken:
            self.selected = self.trace_name(name)

    @command("CALCulate#:PARameter:DELete[:NAME]")
    def delete(self, name: str) -> None:
        del self.traces[self.trace_name(name)]
        if self.selected not in self.traces:
            self.selected = ""

    @command("CALCulate#:PARameter:CATalog?")
    def catalog(self) -> str:
        return ",".join(f"{name},{parameter}" for name, parameter in self.traces.items())

    def trace(self, name: str) -> NDArray[np.complex128]:
        if name not in self.traces:
            raise RefusedError(-221)
        trace = self.sweeper.read(self.traces[name])
        if self.suffers("garbage-sweep"):
            trace = trace.copy()
            wild = self.random.choice([-1, 1]) * 10 ** self.random.uniform(3, 30)
            first = self.random.randrange(len(trace))
            value = self.random.choice([NOT_A_NUMBER, math.nan, wild])
            trace[first : first + self.random.randint(1, 20)] = complex(value, value)
        return trace

    def formatted(self, trace: NDArray[np.complex128]) -> NDArray[Any]:
        """As the display has it. Polar and Smith charts keep both parts."""
        size = np.maximum(abs(trace), 1e-10)
        shown = {"MLOG": 20 * np.log10(size), "MLIN": size, "PHAS": np.angle(trace, deg=True)}
        return (shown | {"REAL": trace.real, "IMAG": trace.imag}).get(self.display, trace)

    def block(self, values: NDArray[Any]) -> bytes:
        """Real values, or complex ones as pairs, in the present data format."""
        values = np.ascontiguousarray(values).view(np.float64)
        if not self.bits:
            return ",".join(map(self.spell, values.tolist())).encode()
        order = ">" if self.byte_order == "NORM" else "<"
        data = values.astype(f"{order}f{self.bits // 8}", copy=False).tobytes()
        self.omit_terminator = bool(self.suffers("unterminated-block"))
        return b"#%d%d%b" % (len(str(len(data))), len(data), data)
