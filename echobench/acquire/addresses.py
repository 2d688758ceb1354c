"""Which instrument an address leads to, however it is spelt."""

import ipaddress
import os
import re
import socket

THIS_PC = "127.0.0.1"
_HOST = r"(?P<host>\[[^\]]+\]|[^:,/]+)"
_VISA_LAN = re.compile(rf"tcpip\d*::{_HOST}(?P<port>,\d+)?(?:::(?P<device>[^:]*).*)?")
_URL = re.compile(rf"(?P<scheme>\w+)://{_HOST}:?(?P<port>\d*)(?P<path>[^?]*).*")
# A bare word is a port or a DAQ, such as COM3 or Dev1, and no name server is asked about it.
_CAMERA = re.compile(r"(?P<host>localhost|[\w-]+(?:\.[\w-]+)+|[\w-]+(?=:\d))(?::(?P<port>\d+).*)?")
_VISA_SERIAL = re.compile(r"asrl(?P<port>.+?)(?:::instr)?", re.IGNORECASE)
_VISA_BUS = re.compile(r"(?P<bus>gpib|usb)(?P<board>\d*)::(?P<fields>.+?)(?:::0)?(?:::instr)?")


def places(address: str) -> set[str]:
    """Two addresses lead to one instrument if they have a place in common."""
    address = address.strip()
    spelling = address.lower()
    if lan := _VISA_LAN.fullmatch(spelling):
        # An analyser is the same on a socket, VXI-11 and HiSLIP. A gateway has several behind it.
        device = (lan["device"] or "inst0").replace("instr", "inst0")
        behind = f":{device}" if "gpib" in device else ""
        return _on_host(lan["host"], behind, f"{lan['port'] or ''}:{device}")
    if url := _URL.fullmatch(spelling):
        # Each port of a serial server is another controller, and a DAQ's server has several DAQs.
        port = f":{url['port']}{url['path'].rstrip('/')}"
        return _on_host(url["host"], port, port)
    if camera := _CAMERA.fullmatch(spelling):
        return _on_host(camera["host"], "", f":{camera['port'] or 50010}")
    if bus := _VISA_BUS.fullmatch(spelling):
        fields = re.sub(r"\b0x[0-9a-f]+\b", lambda number: str(int(number[0], 16)), bus["fields"])
        return {f"{bus['bus']}{bus['board'] or 0}::{fields}"}
    if serial := _VISA_SERIAL.fullmatch(address):
        address = f"COM{serial['port']}" if serial["port"].isdecimal() else serial["port"]
    if address.startswith(("/", "./", "../")):
        # Such as /dev/serial/by-id/..., which is a link to /dev/ttyUSB0.
        return {os.path.realpath(address)}
    return {address.lower().removeprefix("\\\\.\\")}


def _on_host(host: str, elsewhere: str, here: str) -> set[str]:
    """Simulators and tunnels on this PC share a host, and are told apart by `here`."""
    host = host.strip("[]")
    try:
        found = {str(entry[4][0]) for entry in socket.getaddrinfo(host, None)}
    except (OSError, UnicodeError):
        return {host + elsewhere}
    return {
        THIS_PC + here if ipaddress.ip_address(number).is_loopback else number + elsewhere
        for number in found
    }
