"""An NI DAQ in format 1: a request in JSON, a reply in JSON, and then any samples."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from echobench.instruments.errors import Glitch, InstrumentError
from echobench.instruments.nidaq import Overrun, Rates
from echobench.instruments.transcript.entries import Answer
from echobench.instruments.transcript.format1.reader import Exchange, Reader

FAILURES = {"overrun": Overrun, "glitch": Glitch, "refusal": InstrumentError}
CALLS = {"release": "make_safe", "ramp": "prepare_pings", "load": "load_chirp"} | {
    name: name for name in ("prepare_pings", "ping", "start_stream", "read_stream")
}
"""The call that a request begins, unless one is under way."""


class DaqReader(Reader):
    _identity = ""
    _samples_to_a_ping = 0

    def read(self, exchange: Exchange) -> Iterator[Answer]:
        request, arguments = json.loads(exchange.sent)
        if request == "release" and not self._identity:
            self.under_way = ""  # The link was opened only to try `make_safe` again.
        self.under_way = self.under_way or CALLS.get(request, "")
        exchange.require_whole()
        reply = json.loads(exchange.replies[0])
        failure = reply.get("failure")
        # A DAQ that cannot measure its output is brought down all the same.
        if failure and (request, failure) != ("measure_output", "refusal"):
            raise FAILURES[failure](self.role, reply["cause"])
        if request == "identify":
            self._identity = str(reply["value"])
        elif request == ("hold" if self.settings.speaker else "release"):
            yield self.connected(self._identity) if self.under_way == "connect" else self.done()
        elif self.under_way == CALLS.get(request) and request not in ("release", "ramp"):
            samples = np.frombuffer(b"".join(exchange.replies[1:]), "<f4")
            yield self._finished(arguments, reply["value"], samples)

    def opened(self) -> None:
        super().opened()
        self._identity = ""

    def _finished(self, arguments: dict[str, Any], value: Any, samples: Any) -> Answer:
        match self.under_way:
            case "prepare_pings":
                self._samples_to_a_ping = arguments["recorded"]
                asked = {"rate": arguments["rate"], "samples": self._samples_to_a_ping}
                return self.done(asked, Rates(*value))
            case "load_chirp":
                # The last sample is the bias.
                volts = np.array(arguments["volts"], float)
                return self.done({"volts": volts - volts[-1]})
            case "start_stream":
                return self.done({"rate": arguments["rate"]}, float(value))
            case "read_stream":
                count = arguments["count"]
                return self.done({"count": count}, samples.reshape(2, count))
        return self.done({}, samples.reshape(self._samples_to_a_ping))
