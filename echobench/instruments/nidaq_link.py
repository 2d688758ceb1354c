"""NI-DAQmx behind a `Link`, so that a DAQ is recorded and replayed like any other instrument.

A request is a JSON line that names a method of `_Tasks`. The reply is a JSON line, and then
any samples as float32.
"""

import io
import json
import warnings
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import numpy as np
from nidaqmx import GrpcSessionOptions, Task, errors
from nidaqmx.constants import AcquisitionType, TerminalConfiguration
from nidaqmx.stream_readers import AnalogMultiChannelReader
from nidaqmx.stream_writers import AnalogSingleChannelWriter
from nidaqmx.system import Device
from numpy.typing import NDArray

from echobench.instruments.nidaq_settings import OUTPUT_RANGE_V

RAMP_RATE_HZ = 2000.0
MAX_MESSAGE_BYTES = 64_000_000
OVERRUNS = {-200279, -200361}
# Timeouts, output underflows, a task or device that went away.
GLITCHES = {-200284, -200560, -200621, -200016, -200088, -201003, -88705, -88709, -50405}
NO_DRIVER = (
    "NI's driver is not installed: install NI-DAQmx from ni.com/downloads, or with "
    "`python -m nidaqmx installdriver`. For a DAQ on another PC, run NI's gRPC Device Server "
    "there and use the address grpc://HOST:PORT/Dev1"
)


class DaqmxLink:
    def __init__(self, address: str, timeout: float) -> None:
        self._address, self._timeout = address, timeout
        self._tasks: _Tasks | None = None
        self._reply = io.BytesIO()

    def open(self) -> None:
        self.close()
        self._tasks = _Tasks(self._address, self._timeout)

    def write(self, data: bytes) -> None:
        action, arguments = json.loads(data)
        samples = b""
        try:
            value = getattr(self._tasks, action)(**arguments)
            if isinstance(value, np.ndarray):
                samples = value.astype("<f4").tobytes()
                value = None
            reply = {"value": value}
        except (errors.DaqNotFoundError, errors.DaqNotSupportedError):
            reply = {"failure": "refusal", "cause": NO_DRIVER}
        except errors.DaqError as error:
            code = error.error_code
            kind = "overrun" if code in OVERRUNS else "glitch" if code in GLITCHES else "refusal"
            reply = {"failure": kind, "cause": f"{str(error).splitlines()[0]} (error {code})"}
        except errors.RpcError as error:
            reply = {"failure": "glitch", "cause": f"no link to {self._address} ({error})"}
        self._reply = io.BytesIO(json.dumps(reply).encode() + b"\n" + samples)

    def read(self, count: int | None, timeout: float) -> bytes:
        return self._reply.readline() if count is None else self._reply.read(count)

    def close(self) -> None:
        if self._tasks:
            self._tasks.close()
        self._tasks = None


class _Tasks:
    """The DAQ's one input task and one output task. Volts are those at its own terminals."""

    def __init__(self, address: str, timeout: float) -> None:
        server, _, self._device = address.removeprefix("grpc://").rpartition("/")
        self._timeout, self._busy_s = timeout, 0.0
        self._channel = self._open_channel(server) if server else None
        self._open: dict[str, Any] = {}
        # A gRPC server keeps the tasks of a client that died, and they keep the hardware.
        self._orphans = ["output", "input"] if server else []

    def identify(self) -> str:
        device = Device(self._device, grpc_options=self._options())
        return f"National Instruments,{device.product_type},{device.serial_num:08X}"

    def release(self) -> None:
        """Clear the tasks. The output stays where it is."""
        while self._orphans:
            self._task(self._orphans[-1])
            self._orphans.pop()
        for name in list(self._open):
            # A task may be gone with a restart, or warn that it was cut short.
            quietly = warnings.catch_warnings(action="ignore", category=errors.DaqWarning)
            with suppress(errors.DaqError), quietly:
                self._open.pop(name).close()

    def measure_output(self, channel: str) -> float:
        """Through the DAQ's calibration multiplexer, which needs no wire."""
        task = self._input(["ai0"], OUTPUT_RANGE_V)
        try:
            task.ai_channels[0].ai_input_src = f"_{channel}_vs_aognd"
            return float(self._read(1, 2).mean())
        finally:
            self.release()

    def hold(self, channel: str, volts: float) -> None:
        self._write(self._output(channel), np.array([volts]), auto_start=True)
        self.release()

    def ramp(self, channel: str, start: float, stop: float, seconds: float) -> None:
        """On the DAQ's own clock, so that it is smooth whatever the PC does."""
        task, count = self._output(channel), round(seconds * RAMP_RATE_HZ / 2) * 2
        self._busy_s = seconds
        self._clock(task, RAMP_RATE_HZ, count)
        self._write(task, np.linspace(start, stop, count))
        task.start()
        task.wait_until_done(seconds + self._timeout)
        self.release()

    def prepare_pings(
        self,
        speaker: str,
        microphone: str,
        input_range: float,
        rate: float,
        played: int,
        recorded: int,
    ) -> list[float]:
        output, input_ = self._output(speaker), self._input([microphone], input_range)
        rates = [self._clock(output, rate, played), self._clock(input_, rate, recorded)]
        output.triggers.start_trigger.cfg_dig_edge_start_trig(input_.triggers.start_trigger.term)
        self._recorded, self._busy_s = recorded, recorded / rates[1]
        return rates

    def load(self, volts: list[float]) -> None:
        self._chirp = np.array(volts)

    def ping(self) -> NDArray[np.float64]:
        output, input_ = self._started("output"), self._started("input")
        self._write(output, self._chirp)
        output.start()  # Only arms it: starting the input fires the trigger.
        input_.start()
        samples = self._read(1, self._recorded)
        output.wait_until_done(self._timeout)
        output.stop()
        input_.stop()
        return samples

    def start_stream(
        self, channels: list[str], input_range: float, rate: float, buffer: int
    ) -> float:
        task = self._input(channels, input_range)
        self._streamed_channels = len(channels)
        self._rate = self._clock(task, rate, buffer, "CONTINUOUS")
        task.start()
        return self._rate

    def read_stream(self, count: int) -> NDArray[np.float64]:
        self._started("input")
        self._busy_s = count / self._rate
        return self._read(self._streamed_channels, count)

    def close(self) -> None:
        self._orphans = []
        with suppress(errors.Error):
            self.release()
        if self._channel:
            self._channel.close()

    def _task(self, name: str) -> Any:
        task = Task(f"echobench-{self._device}-{name}", grpc_options=self._options())
        self._open[name] = task
        return task

    def _started(self, name: str) -> Any:
        if name not in self._open:
            raise errors.DaqError(f"the {name} has been stopped", -200088)
        return self._open[name]

    def _output(self, channel: str) -> Any:
        task = self._task("output")
        task.ao_channels.add_ao_voltage_chan(
            f"{self._device}/{channel}", min_val=-OUTPUT_RANGE_V, max_val=OUTPUT_RANGE_V
        )
        return task

    def _input(self, channels: list[str], volts: float) -> Any:
        task = self._task("input")
        for channel in channels:
            task.ai_channels.add_ai_voltage_chan(
                f"{self._device}/{channel}", "", TerminalConfiguration.DIFF, -volts, volts
            )
        return task

    def _clock(self, task: Any, rate: float, samples: int, mode: str = "FINITE") -> float:
        task.timing.cfg_samp_clk_timing(
            rate, sample_mode=AcquisitionType[mode], samps_per_chan=samples
        )
        return float(task.timing.samp_clk_rate)

    def _write(self, task: Any, volts: NDArray[np.float64], auto_start: bool = False) -> None:
        writer = AnalogSingleChannelWriter(task.out_stream, auto_start=auto_start)
        writer.verify_array_shape = False
        writer.write_many_sample(volts, self._timeout)

    def _read(self, channels: int, count: int) -> NDArray[np.float64]:
        reader = AnalogMultiChannelReader(self._open["input"].in_stream)
        reader.verify_array_shape = False
        samples = np.empty((channels, count))
        if reader.read_many_sample(samples, count, self._busy_s + self._timeout) != count:
            raise errors.DaqError("fewer samples came than were asked for", -200284)
        return samples

    def _options(self) -> Any:
        return self._channel and GrpcSessionOptions(self._channel, "")

    def _open_channel(self, server: str) -> Any:
        import grpc

        def patience() -> float:
            return self._busy_s + 2 * self._timeout

        class Deadline(grpc.UnaryUnaryClientInterceptor):  # type: ignore[misc]
            """nidaqmx sets none, and would wait for ever on a PC that has gone."""

            def intercept_unary_unary(self, proceed: Any, call: Any, request: Any) -> Any:
                limited = SimpleNamespace(**{**call._asdict(), "timeout": patience()})
                return proceed(limited, request)

        options = {
            "grpc.max_receive_message_length": MAX_MESSAGE_BYTES,
            "grpc.enable_http_proxy": 0,
            # A new channel must not inherit the old one's wait before reconnecting.
            "grpc.use_local_subchannel_pool": 1,
        }
        return grpc.intercept_channel(grpc.insecure_channel(server, [*options.items()]), Deadline())
