"""The DAQ's tasks, clocks and converters, and what is wired to its terminals."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from echobench.simulators.daq.service import Service
from echobench.simulators.daq.wiring import Volts, Wiring
from echobench.simulators.lab import Lab
from echobench.simulators.settings import Table
from echobench.simulators.wire import Device, RefusedError

TIMEBASE_HZ = 100e6
FASTEST_HZ = {"ai": 1.25e6, "ao": TIMEBASE_HZ / 30}
CHANNELS = {"ai": 8, "ao": 2}
RANGES_V = {"ai": (1.0, 2.0, 5.0, 10.0), "ao": (5.0, 10.0)}
TRIGGER = "/Dev1/ai/StartTrigger"
CONTINUOUS, DIFFERENTIAL, DEFAULT = 10123, 10106, -1
OVERRUN_STALL_S = 0.25

Reply = dict[str, Any]


@dataclass
class Task:
    kind: str = ""
    channels: list[str] = field(default_factory=list)
    range_v: float = 10.0
    source: str = ""
    rate: float = 0.0
    """Zero for a task without a clock, which converts on demand."""
    samples: int = 0
    continuous: bool = False
    triggered: bool = False
    buffer: Volts | None = None
    running: bool = False
    began: float | None = None
    position: int = 0
    lost: bool = False


class Daq(Device):
    faults = ("dropped-link", "reboot", "overrun")
    breakable = ("reads-its-output", "gain", "sample-rate", "inputs-in-range", "starts-together")

    def __init__(self, role: str, lab: Lab, table: Table) -> None:
        super().__init__(role, lab, table)
        self._wiring = Wiring(role, lab, table, 2 if "gain" in self.broken else 1)
        self._tasks: dict[str, Task] = {}
        self._levels = {"ao0": 0.0, "ao1": 0.0}

    def listen(self) -> str:
        self._service = Service(self)
        return f"grpc://127.0.0.1:{self._service.port}/Dev1"

    def answer(self, message: bytes) -> bytes:
        raise NotImplementedError("the DAQ is reached by gRPC")

    def update(self, now: float) -> None:
        for task in self._tasks.values():
            if task.kind == "ao" and task.began is not None and task.buffer is not None:
                # The margin keeps a rounding error from holding back the last sample.
                due = min(int((now - task.began) * task.rate + 1.001), len(task.buffer))
                self._levels[task.channels[0]] = float(task.buffer[due - 1])

    def reboot(self) -> None:
        self._tasks.clear()
        self._levels = dict.fromkeys(self._levels, 0.0)

    def look(self) -> float | None:
        return self._wiring.speaker_volts(self._levels)

    @property
    def radiating(self) -> bool:
        return any(self._levels.values())

    def on_get_system_info_attribute_u_int32(self, request: Any) -> Reply:
        return {"value": 25 if request.attribute_raw == 0x1272 else 0}

    def on_get_device_attribute_string(self, request: Any) -> Reply:
        _require_device("none" if "connects" in self.broken else request.device_name)
        return {"value": "USB-6356 (simulated)"}

    def on_get_device_attribute_u_int32(self, request: Any) -> Reply:
        return {"value": 0}

    def on_create_task(self, request: Any) -> Reply:
        name = request.session_name or f"_unnamedTask<{self.random.getrandbits(32)}>"
        new = name not in self._tasks
        self._tasks.setdefault(name, Task())
        return {"task": {"name": name}, "new_session_initialized": new}

    def on_get_task_attribute_string(self, request: Any) -> Reply:
        channels = ", ".join(f"Dev1/{name}" for name in self._task(request).channels)
        return {"value": channels if request.attribute_raw == 0x1273 else request.task.name}

    def on_create_ai_voltage_chan(self, request: Any) -> None:
        if request.terminal_config_raw not in (DIFFERENTIAL, DEFAULT):
            raise RefusedError(-200077, "The inputs are differential only.")
        self._add_channel(request, "ai")

    def on_create_ao_voltage_chan(self, request: Any) -> None:
        self._add_channel(request, "ao")

    def on_get_chan_attribute_int32(self, request: Any) -> Reply:
        kind = 10100 if self._task(request).kind == "ai" else 10102
        return {"value_raw": kind if request.attribute_raw == 0x187F else 10322}

    def on_set_chan_attribute_string(self, request: Any) -> None:
        source = re.fullmatch(r"_(ao[01])_vs_aognd", request.value)
        if request.attribute_raw != 0x2198 or not source:
            raise RefusedError(-200077, "Requested value is not supported for this property.")
        self._task(request).source = source[1]

    def on_cfg_samp_clk_timing(self, request: Any) -> None:
        task = self._idle(request)
        if not 0 < request.rate <= FASTEST_HZ[task.kind]:
            raise RefusedError(-200332, "The sample rate is too high for this device.")
        if request.samps_per_chan < 2:
            raise RefusedError(-200077, "A clocked task needs at least two samples.")
        task.rate = TIMEBASE_HZ / int(TIMEBASE_HZ / request.rate + 1e-9)
        task.rate *= 1.25 if "sample-rate" in self.broken else 1
        task.samples = request.samps_per_chan
        task.continuous = request.sample_mode_raw == CONTINUOUS

    def on_get_timing_attribute_double(self, request: Any) -> Reply:
        return {"value": self._task(request).rate}

    def on_get_trig_attribute_string(self, request: Any) -> Reply:
        return {"value": f"/Dev1/{self._task(request).kind}/StartTrigger"}

    def on_cfg_dig_edge_start_trig(self, request: Any) -> None:
        if request.trigger_source != TRIGGER:
            raise RefusedError(-89120, "The trigger's source terminal could not be found.")
        self._idle(request).triggered = True

    def on_get_read_attribute_u_int32(self, request: Any) -> Reply:
        return {"value": len(self._task(request).channels)}

    on_get_write_attribute_u_int32 = on_get_read_attribute_u_int32

    def on_write_analog_f64(self, request: Any) -> Reply:
        task, volts = self._idle(request), np.array(request.write_array)
        if not np.abs(volts).max() <= task.range_v:
            raise RefusedError(-200561, "A sample is outside the output's range.")
        task.buffer = _convert(volts, task.range_v)
        if not task.rate:
            self._play(task)
            self._levels[task.channels[0]] = float(task.buffer[-1])
        elif request.auto_start:
            self.on_start_task(request)
        return {"samps_per_chan_written": len(volts)}

    def on_start_task(self, request: Any) -> None:
        task = self._idle(request)
        self._require_free(task)
        if task.kind == "ao" and task.rate and task.buffer is None:
            raise RefusedError(-200462, "The output buffer is empty.")
        task.running, task.position, task.lost = True, 0, False
        if task.kind == "ai":
            task.began, self._wiring.played = self.lab.now(), {}
            for other in self._tasks.values():
                if other.triggered and other.running and other.began is None:
                    played = self._play(other)
                    if "starts-together" in self.broken:
                        played = np.pad(played, (self.random.randrange(200), 0), "edge")
                    self._wiring.played = {other.channels[0]: played}
        elif task.rate and not task.triggered:
            self._play(task)

    def on_read_analog_f64(self, request: Any) -> Reply:
        task, count = self._task(request), request.num_samps_per_chan
        if not task.rate:
            self._require_free(task)
            source = "" if "reads-its-output" in self.broken else task.source
            volts = np.full((len(task.channels), count), self._levels.get(source, 0.0))
        else:
            if not task.running:
                self.on_start_task(request)
            volts = self._acquire(task, count, request.timeout)
            volts += task.range_v * ("inputs-in-range" in self.broken)
        samples = _convert(volts, task.range_v).ravel().tolist()
        return {"read_array": samples, "samps_per_chan_read": count}

    def on_wait_until_task_done(self, request: Any) -> None:
        task = self._task(request)
        if task.running:
            endless = task.began is None or task.continuous
            end = np.inf if endless else (task.began or 0.0) + task.samples / task.rate
            self._wait(end, request.time_to_wait, -200560)

    def on_stop_task(self, request: Any) -> None:
        task = self._task(request)
        task.running, task.began = False, None

    def on_clear_task(self, request: Any) -> None:
        self._task(request)
        del self._tasks[request.task.name]

    def _acquire(self, task: Task, count: int, timeout: float) -> Volts:
        began, first = task.began or 0.0, task.position
        if not task.continuous and first + count > task.samples:
            raise RefusedError(-200278, "Attempted to read a sample beyond the final one.")
        if task.continuous and self.suffers("overrun"):
            self._wait(self.lab.now() + OVERRUN_STALL_S, np.inf, 0)
            task.lost = True
        behind = (self.lab.now() - began) * task.rate - first
        task.lost |= task.continuous and behind > task.samples
        if task.lost:
            raise RefusedError(-200279, "Samples were overwritten before they were read.")
        self._wait(began + (first + count) / task.rate, timeout, -200284)
        task.position += count
        return self._wiring.inputs(task.channels, first, count, task.rate, began)

    def _play(self, task: Task) -> Volts:
        assert task.buffer is not None
        self._require_free(task)
        channel = task.channels[0]
        self._wiring.watch(channel, self._levels[channel], task.buffer, task.rate)
        task.began = self.lab.now() if task.rate else None
        return task.buffer

    def _wait(self, end: float, timeout: float, code: int) -> None:
        until = min(end, self.lab.now() + timeout) if timeout >= 0 else end
        self.lab.wait(lambda: until)
        if until < end:
            raise RefusedError(code, "The wait timed out.")

    def _add_channel(self, request: Any, kind: str) -> None:
        task = self._idle(request)
        device, _, name = request.physical_channel.rpartition("/")
        _require_device(device)
        if name not in [f"{kind}{number}" for number in range(CHANNELS[kind])]:
            raise RefusedError(-200170, f"Physical channel {name} does not exist on this device.")
        needed = max(abs(request.min_val), abs(request.max_val))
        if needed > RANGES_V[kind][-1]:
            raise RefusedError(-200077, "The range is too wide for this device.")
        task.kind, task.range_v = kind, min(size for size in RANGES_V[kind] if size >= needed)
        task.channels.append(name)

    def _require_free(self, task: Task) -> None:
        others = (other for other in self._tasks.values() if other is not task)
        if any(other.running and other.kind == task.kind for other in others):
            raise RefusedError(-50103, "The specified resource is reserved.")

    def _task(self, request: Any) -> Task:
        if request.task.name not in self._tasks:
            raise RefusedError(-200088, "Task specified is invalid or does not exist.")
        return self._tasks[request.task.name]

    def _idle(self, request: Any) -> Task:
        if (task := self._task(request)).running:
            raise RefusedError(-200479, "This cannot be done while the task is running.")
        return task


def _require_device(name: str) -> None:
    if name.lower() != "dev1":
        raise RefusedError(-200220, f"Device identifier {name} is invalid.")


def _convert(volts: Volts, range_v: float) -> Volts:
    """A 16-bit converter."""
    step = range_v / 32768
    return np.asarray(np.clip(np.rint(volts / step), -32768, 32767) * step)
