"""An ifm O3D3xx: frames over PCIC (protocol version 3), and the exposure over XML-RPC."""

import json
import math
import re
import struct
import threading
import xmlrpc.client
from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple
from xml.parsers.expat import ExpatError

import numpy as np
from numpy.typing import NDArray

from echobench.simulators.lab import Lab
from echobench.simulators.settings import Fault, Table
from echobench.simulators.tof.sensor import SENSORS, Frames, Light
from echobench.simulators.tof.settings import Scene
from echobench.simulators.tof.world import illuminate
from echobench.simulators.wire import Device, Server

QUEUE_FRAMES = 15
"""A client that falls farther behind than this loses frames."""
STORED_EXPOSURE_US = 1000
HEADER_BYTES, HEADER_VERSION = 48, 2
BLOBS = {
    "distance_image": 100,
    "normalized_amplitude_image": 101,
    "amplitude_image": 103,
    "x_image": 200,
    "y_image": 201,
    "z_image": 202,
    "all_unit_vector_matrices": 223,
    "confidence_image": 300,
    "extrinsic_calibration": 400,
}
NUMBERS = {"exposure_time_1", "exposure_time_2", "exposure_time_3", "temp_illu"}
PIXEL_FORMATS = {"uint8": 0, "uint16": 2, "int16": 3, "float32": 6}
Layout = list[bytes | str]
"""Literal text, and the names of what is filled in for each frame."""
_STORED_IMAGES = "normalized_amplitude", "distance", "x", "y", "z", "confidence"
STORED_LAYOUT: Layout = [b"star", *(f"{name}_image" for name in _STORED_IMAGES), b"stop"]


class Shot(NamedTuple):
    number: int
    time: float
    exposure_us: int


class _Client(threading.local):
    """Each connection has a thread, and its own layout and place in the stream."""

    layout = STORED_LAYOUT
    listening = True
    sent: int | None = None


class O3d(Device):
    faults = (*Device.faults, "lost-frame", "busy")
    breakable = ("exposure", "longest-exposure", "counts-frames", "distance", "refuses-aloud")
    terminator = re.compile(rb"\r\n.*?\r\n", re.DOTALL)

    def __init__(self, role: str, lab: Lab, table: Table) -> None:
        super().__init__(role, lab, table)
        self._scene = lab.simulation.tof or Scene()
        self.sensor = SENSORS[self._scene.camera]
        trigger = self._scene.trigger or ("software" if lab.instant else "free")
        self._runs_free, self._period = trigger == "free", 1 / self._scene.frame_rate
        self._client, self._settings = _Client(), _Settings(self, table)
        self._shots = deque([Shot(0, lab.now(), STORED_EXPOSURE_US)], QUEUE_FRAMES)
        self._lit: tuple[Scene, Light] = self._scene, illuminate(self._scene)

    def listen(self) -> str:
        return f"127.0.0.1:{Server(self).port}:{Server(self._settings).port}"

    @property
    def may_speak(self) -> bool:
        return self._client.listening

    def look(self) -> float:
        panels = self._lit[0].panels
        return min(
            (each.distance for each in panels if not any(each.offset)), default=self._scene.wall
        )

    def reboot(self) -> None:
        self._settings.power_on()

    def update(self, now: float) -> None:
        self._settings.update(now)
        if self._runs_free:
            last = self._shots[-1]
            due = math.floor((now - last.time) / self._period + 1e-6)
            for n in range(max(due - QUEUE_FRAMES, 0) + 1, due + 1):
                self._shoot(last.number + n, last.time + n * self._period)

    def answer(self, message: bytes) -> bytes:
        client = self._client
        if client.sent is None:
            client.sent = self._shots[-1].number
        reply = _packet(message[:4], self._obey(message)) if message else b""
        if self._runs_free and self.lab.instant and client.listening:
            due = self._shots[-1].time + self._period
            self.lab.wait(lambda: due)
        shots = [shot for shot in self._shots if client.listening and shot.number > client.sent]
        client.sent = self._shots[-1].number
        frames = (self._frame(shot) for shot in shots if not self.suffers("lost-frame"))
        return reply + b"".join(_packet(b"0000", frame) for frame in frames)

    def _obey(self, message: bytes) -> bytes:
        match = re.fullmatch(rb"(\d{4})L(\d{9})\r\n(\1(.*)\r\n)", message, re.DOTALL)
        if not match or int(match[2]) != len(match[3]):
            return b"?"
        command = match[4]
        if command == b"t":
            return self._trigger()
        if command == b"V?":
            return b"03 01 04"
        if re.fullmatch(rb"p[0-7]", command):
            if not self._client.listening:
                self._client.sent = self._shots[-1].number
            self._client.listening = bool(int(command[1:]) & 1)
            return b"*"
        if command[:1] != b"c" or command[1:10] != b"%09d" % (len(command) - 10):
            return b"?"
        try:
            self._client.layout = [_element(each) for each in json.loads(command[10:])["elements"]]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return b"!"
        return b"*"

    def _trigger(self) -> bytes:
        if self._runs_free or self.suffers("busy"):
            return b"!"
        ready = max(self._shots[-1].time + self._period, self.lab.now())
        self.lab.wait(lambda: ready)
        self._shoot(self._shots[-1].number + 1 + ("counts-frames" in self.broken), ready)
        return b"*"

    def _shoot(self, number: int, time: float) -> None:
        self._shots.append(Shot(number, time, self._settings.exposure_us))
        self._settings.exposure_us = self._settings.next_exposure_us

    def _light(self, time: float) -> Light:
        scene, (x, _, _, rotation) = self._scene, self.lab.pose(time)
        riding = {"x": ("distance", x), "rotation": ("angle", rotation)}
        if scene.panels and (pose := dict(riding[n] for n in riding if n in self.lab.axes)):
            panels = scene.panels[0].model_copy(update=pose), *scene.panels[1:]
            scene = scene.model_copy(update={"panels": panels})
        if scene != self._lit[0]:
            self._lit = scene, illuminate(scene)
        return self._lit[1]

    def _frame(self, shot: Shot) -> bytes:
        # Seeded by its number, so that every client gets the same frame.
        random = np.random.default_rng([self.lab.simulation.seed, shot.number])
        frames = self.sensor.expose(self._light(shot.time), shot.exposure_us / 1e6, 1, random)
        return b"".join(self._fill(each, shot, frames) for each in self._client.layout)

    def _fill(self, element: bytes | str, shot: Shot, frames: Frames) -> bytes:
        if isinstance(element, bytes):
            return element
        if element == "temp_illu":
            return struct.pack("<f", 45.0)
        if element in NUMBERS:
            return struct.pack("<I", shot.exposure_us * (element == "exposure_time_1"))
        return _chunk(BLOBS[element], self._image(element, shot, frames), shot)

    def _image(self, name: str, shot: Shot, frames: Frames) -> NDArray[Any]:
        distance, amplitude, saturated, weak = (each[0] for each in frames)
        images = {
            "distance_image": lambda: distance // 10 if "distance" in self.broken else distance,
            "amplitude_image": lambda: amplitude,
            "normalized_amplitude_image": lambda: np.minimum(
                amplitude * (1000 / shot.exposure_us), 65535
            ).astype(np.uint16),
            "confidence_image": lambda: (0x30 | saturated * 0b11 | weak * 0b1001).astype(np.uint8),
            "all_unit_vector_matrices": lambda: self.sensor.rays,
            "extrinsic_calibration": lambda: np.zeros((1, 6), np.float32),
        }
        if name in images:
            return np.asarray(images[name]())  # type: ignore[no-untyped-call]
        along = self.sensor.rays[..., "xyz".index(name[0])]
        return np.asarray(np.rint(distance * along), np.int16)


def _element(element: Mapping[str, Any]) -> bytes | str:
    if element["type"] == "string":
        return bytes(element["value"].encode())
    if element["id"] not in BLOBS.keys() | NUMBERS:
        raise KeyError(element["id"])
    return str(element["id"])


def _packet(ticket: bytes, content: bytes) -> bytes:
    return b"%bL%09d\r\n%b%b\r\n" % (ticket, len(content) + 6, ticket, content)


def _chunk(kind: int, image: NDArray[Any], shot: Shot) -> bytes:
    pixels = image.tobytes() + bytes(-image.nbytes % 4)
    pixel_format = 10 if image.ndim == 3 else PIXEL_FORMATS[image.dtype.name]
    nanoseconds = round(shot.time * 1e9)
    rows, columns = image.shape[:2]
    form = kind, HEADER_BYTES + len(pixels), HEADER_BYTES, HEADER_VERSION, columns, rows
    stamps = nanoseconds // 1000 % 2**32, shot.number % 2**32, 0, *divmod(nanoseconds, 10**9)
    return struct.pack("<12I", *form, pixel_format, *stamps) + pixels


class _Settings(Device):
    """The XML-RPC port. It allows one session. A temporary exposure lasts until the power goes."""

    terminator = re.compile(rb"</methodCall>")
    faults, breakable = O3d.faults, O3d.breakable
    root = "/api/rpc/v1/com.ifm.efector/"

    def __init__(self, camera: O3d, table: Table) -> None:
        super().__init__(camera.role, camera.lab, table)
        self._camera = camera
        self.power_on()

    def power_on(self) -> None:
        self.close_session()
        self.exposure_us = self.next_exposure_us = STORED_EXPOSURE_US

    def close_session(self) -> None:
        self._session, self._expiry = "", math.inf

    def suffers(self, kind: str) -> Fault | None:
        return self._camera.suffers(kind)

    def reboot(self) -> None:
        self._camera.reboot()

    def update(self, now: float) -> None:
        if now > self._expiry:
            self.close_session()

    def answer(self, message: bytes) -> bytes:
        head, _, body = message.lstrip().partition(b"\r\n\r\n")
        result: tuple[Any] | xmlrpc.client.Fault
        try:
            arguments, method = xmlrpc.client.loads(body)
            result = (self._call(head.split()[1].decode(), method or "", *arguments),)
        except xmlrpc.client.Fault as fault:
            result = fault
        except (ExpatError, xmlrpc.client.Error, ValueError, LookupError, TypeError):
            result = xmlrpc.client.Fault(101000, "Invalid parameter")
        text = xmlrpc.client.dumps(result, methodresponse=True).encode()
        headers = b"HTTP/1.1 200 OK\r\nContent-Type: text/xml\r\nContent-Length: %d\r\n\r\n"
        return headers % len(text) + text

    def _call(self, path: str, method: str, *arguments: Any) -> Any:
        if path == self.root:
            return self._call_main(method, *arguments)
        if not self._session or path != f"{self.root}session_{self._session}/":
            raise xmlrpc.client.Fault(100000, "Object not found")
        if method == "heartbeat":
            seconds = min(max(int(arguments[0]), 5), 300)
            self._expiry = self.lab.now() + seconds
            return seconds
        if method == "cancelSession":
            self.close_session()
        elif method == "setTemporaryApplicationParameters":
            exposure_us = int(arguments[0]["imager_001/ExposureTime"])
            longest_us = round(self._camera.sensor.longest_shutter_s * 1e6)
            exposure_us += 10 * ("exposure" in self.broken)
            longest_us //= 2 if "longest-exposure" in self.broken else 1
            # A frame that is under way keeps the exposure that it began with.
            self.next_exposure_us = min(max(exposure_us, 1), longest_us)
        else:
            raise xmlrpc.client.Fault(-32601, "Method not found")
        return ""

    def _call_main(self, method: str, *arguments: Any) -> Any:
        device = {"Name": "Simulated camera", "ArticleNumber": "O3D303", "DeviceType": "1:2"}
        if method == "getAllParameters":
            return device
        if method == "getParameter":
            return device[arguments[0]]
        if method == "getSWVersion":
            return {"IFM_Software": "1.30.4123"}
        if method == "getHWInfo":
            return {"MACAddress": "00:02:01:00:00:00"}
        if method != "requestSession" and "refuses-aloud" in self.broken:
            return ""
        if method != "requestSession":
            raise xmlrpc.client.Fault(-32601, "Method not found")
        if self._session:
            raise xmlrpc.client.Fault(101004, "A session is active already")
        wanted = "".join(arguments[1:])
        fitting = re.fullmatch("[0-9a-fA-F]{32}", wanted)
        self._session = wanted if fitting else f"{self.random.getrandbits(128):032x}"
        self._expiry = self.lab.now() + 30
        return self._session
