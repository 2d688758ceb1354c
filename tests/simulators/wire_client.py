"""Benches for the wire tests, and a client with no logic of its own."""

import re
import socket

import numpy as np

EXTENDER = {
    "band": [325e9, 500e9], "configuration": "WR2.2", "rf_multiplier": 36, "lo_multiplier": 24,
    "intermediate_frequency": 279e6, "rf_limit": 6.0, "lo_limit": 6.0, "rf_port": 1, "lo_port": 3,
}  # fmt: skip
PNA = {"driver": "keysight-pna", "extender": EXTENDER}
ZVA = {
    "driver": "rohde-schwarz-zva",
    "extender": EXTENDER | {"configuration": "ZVA-Z500", "lo_port": 4},
}


def axis(controller, channel, **changes):
    return {
        "controller": controller, "channel": channel, "unit": "mm", "direction": 1, "origin": 0.0,
        "travel": [-0.1, 0.1], "speed": 0.02, "acceleration": 0.08, **changes,
    }  # fmt: skip


class Client:
    def __init__(self, address, end="\n", timeout=5.0):
        port = int(re.search(r"127\.0\.0\.1:+(\d+)", address)[1])
        self.socket = socket.create_connection(("127.0.0.1", port), timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.file = self.socket.makefile("rb")
        self.end = end

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.file.close()
        self.socket.close()

    def send(self, text, end=None):
        self.socket.sendall((text + (self.end if end is None else end)).encode("latin-1"))

    def line(self):
        return self.file.readline().decode("latin-1").rstrip("\r\n")

    def ask(self, text, end=None):
        self.send(text, end)
        return self.line()

    def lines(self, text, count, end=None):
        self.send(text, end)
        return [self.line() for _ in range(count)]

    def block(self, query="CALC1:DATA? SDATA", dtype="<c16", terminated=True):
        self.send(query)
        digits = int(self.file.read(2)[1:])
        data = self.file.read(int(self.file.read(digits)))
        assert not terminated or self.file.read(1) == b"\n"
        return np.frombuffer(data, dtype)


def tell(lab, role, *commands):
    with Client(lab.addresses[role]) as client:
        for command in commands:
            assert client.ask(f"{command}\nSYST:ERR?").endswith('0,"No error"'), command
