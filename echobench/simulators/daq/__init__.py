"""An NI USB-6356 that the nidaqmx package reaches over gRPC."""

from echobench.simulators.daq.device import Daq

__all__ = ["Daq"]
