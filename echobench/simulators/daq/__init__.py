"""An NI USB-6356 that the nidaqmx package reaches over gRPC."""
