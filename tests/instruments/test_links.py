"""Links against ports and servers that misbehave as real ones do."""

import os
import socket
import struct
import threading
from contextlib import contextmanager

import pytest
import serial

from echobench.instruments.errors import Glitch, Silence
from echobench.instruments.links import SerialLink, VisaLink


@contextmanager
def listening(converse):
    """Serves one connection on 127.0.0.1, and gives its port."""

    def serve():
        with listener.accept()[0] as connection:
            converse(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield listener.getsockname()[1]
        thread.join(5)


def echo(connection):
    while data := connection.recv(100):
        connection.sendall(data)


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_an_open_serial_port_is_never_reconfigured(monkeypatch):
    controller, port = os.openpty()
    link = SerialLink("it", os.ttyname(port), timeout=1)
    link.open()
    reconfigured = []
    monkeypatch.setattr(serial.Serial, "_reconfigure_port", lambda *_: reconfigured.append(True))
    for timeout in 3, 5:
        link.write(b"VE?\r")
        threading.Timer(0.05, os.write, (controller, b"late\n")).start()
        assert link.read(None, timeout) == b"late\n"
    with pytest.raises(Silence):
        link.read(None, 0.01)
    link.close()
    os.close(controller)
    os.close(port)
    assert not reconfigured


def test_a_socket_waits_before_it_reconnects_and_not_on_closing(monkeypatch):
    sleeps = []
    monkeypatch.setattr("time.sleep", sleeps.append)
    monkeypatch.setattr("echobench.instruments.links.RECONNECT_SECONDS", 600)
    with socket.create_server(("127.0.0.1", 0)) as server:
        link = SerialLink("it", f"socket://127.0.0.1:{server.getsockname()[1]}", 5)
        link.open()
        link.close()
        with server.accept()[0] as connection:
            assert connection.recv(1) == b""
        assert max(sleeps) < 0.3
        link.open()
        assert sleeps[-1] > 300
        monkeypatch.setattr("echobench.instruments.links.RECONNECT_SECONDS", 0)
        link.close()


def test_a_visa_resource_without_a_device_clear_opens():
    with listening(echo) as port:
        link = VisaLink("it", f"ASRLsocket://127.0.0.1:{port}::INSTR", 5)
        link.open()
        link.write(b"a\nb\nline\n")
        assert [link.read(4, 5), link.read(None, 5)] == [b"a\nb\n", b"line\n"]
        link.close()


@pytest.mark.parametrize("refusal", [(1,), (0,)], ids=["program unavailable", "cut short"])
def test_an_rpc_failure_is_a_glitch(refusal):
    link_made, cleared, link_destroyed = (0, 0, 1, 0, 1024), (0, 0), (0, 0)

    def converse(connection):
        for outcome in link_made, cleared, refusal, link_destroyed:
            call_id = connection.recv(1000)[4:8]
            reply = call_id + struct.pack(f">{4 + len(outcome)}I", 1, 0, 0, 0, *outcome)
            connection.sendall(struct.pack(">I", 2**31 + len(reply)) + reply)

    with listening(converse) as port:
        link = VisaLink("it", f"TCPIP::127.0.0.1,{port}::INSTR", 5)
        link.open()
        with pytest.raises(Glitch, match=r"no link to .*\(.+\)"):
            link.write(b"*IDN?\n")
        link.close()
