"""Which server stands in for which driver, and what can go wrong with it."""

from typing import NamedTuple

VISA_PROTOCOLS = {
    "socket": ("wire:Server", "TCPIP::127.0.0.1::{port}::SOCKET"),
    "vxi-11": ("vxi11:Vxi11Server", "TCPIP::127.0.0.1,{port}::inst0::INSTR"),
    "hislip": ("hislip:HislipServer", "TCPIP::127.0.0.1::hislip0,{port}::INSTR"),
}
"""The server and the address of a SCPI instrument, by `[simulation]`'s protocol."""
SERIAL_SOCKET = "socket://127.0.0.1:{port}"

LINK_FAULTS = ("late-reply", "missing-reply", "cut-reply", "dropped-link", "reboot")
SWEEP_FAULTS = ("garbage-sweep", "stale-sweep", "unaveraged-sweep", "unterminated-block")
MOTION_FAULTS = ("early-stopped", "stall", "limit-switch")
DAQ_FAULTS = ("dropped-link", "reboot", "overrun")
CAMERA_FAULTS = (*LINK_FAULTS, "lost-frame", "busy")


class Entry(NamedTuple):
    device: str
    """The `wire.Device` subclass as "module:name", so that only what a bench uses is imported."""
    address: str
    faults: tuple[str, ...]


def _analyser(device: str) -> Entry:
    faults = (*LINK_FAULTS, "slow-write", *SWEEP_FAULTS)
    return Entry(f"echobench.simulators.{device}", "{port}", faults)


def _stage(device: str, *own_faults: str) -> Entry:
    faults = LINK_FAULTS + MOTION_FAULTS + own_faults
    return Entry(f"echobench.simulators.{device}", SERIAL_SOCKET, faults)


SERVERS = {
    "keysight-pna": _analyser("pna:Pna"),
    "rohde-schwarz-zva": _analyser("zva:Zva"),
    "newport-esp": _stage("esp:Esp"),
    "pi-gcs2": _stage("gcs:Gcs", "unsettled"),
    "grbl": _stage("grbl:Grbl"),
    "ni-daq": Entry("echobench.simulators.daq:Daq", "grpc://127.0.0.1:{port}/Dev1", DAQ_FAULTS),
    "ifm-o3d": Entry("echobench.simulators.o3d:O3d", "127.0.0.1:{port}", CAMERA_FAULTS),
}
