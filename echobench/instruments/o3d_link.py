"""Both of an O3D's protocols behind one link, so that a transcript holds all of the traffic."""

import http.client
import re
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager

from echobench.errors import InputError
from echobench.instruments.errors import Glitch, Silence

PCIC_PORT, XMLRPC_PORT = 50010, 80
MAX_REPLY_BYTES = 1_000_000
RECEIVE_BUFFER_BYTES = 4_000_000
"""About a second of frames, for while the disk or a stage keeps the engine waiting."""


def split_address(address: str) -> tuple[str, int, int]:
    match = re.fullmatch(r"([A-Za-z0-9][\w.-]*)(?::(\d{1,5}))?(?::(\d{1,5}))?", address.strip())
    if match:
        ports = int(match[2] or PCIC_PORT), int(match[3] or XMLRPC_PORT)
        if min(ports) > 0 and max(ports) < 65536:
            return match[1], *ports
    raise InputError(f"{address!r} is not HOST, or HOST:PCIC_PORT:XMLRPC_PORT")


class O3dLink:
    """Bytes go to the PCIC port, except a path, a line break and an XML-RPC call.

    That is posted, and the next reads give the length of its answer in nine digits, and the answer.
    """

    def __init__(self, role: str, address: str, timeout: float) -> None:
        self._role, self._address, self._timeout = role, address, timeout
        self._host, self._pcic_port, self._xmlrpc_port = split_address(address)
        self._socket: socket.socket | None = None
        self._answer = b""

    def open(self) -> None:
        self.close()
        try:
            self._socket = socket.create_connection((self._host, self._pcic_port), self._timeout)
        except (OSError, UnicodeError) as error:
            raise Glitch(self._role, f"cannot open {self._address} ({error})") from None
        with self._connected() as link:
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER_BYTES)

    def write(self, data: bytes) -> None:
        with self._connected() as link:
            if data.startswith(b"/"):
                self._post(*data.split(b"\n", 1))
            else:
                link.sendall(data)

    def read(self, count: int | None, timeout: float) -> bytes:
        assert count is not None, "every message of an O3D states its length"
        if self._answer:
            data, self._answer = self._answer[:count], self._answer[count:]
            return data
        left = memoryview(received := bytearray(count))
        with self._connected() as link:
            link.settimeout(timeout)
            while left:
                if not (size := link.recv_into(left)):
                    raise ConnectionResetError("closed by the camera")
                left = left[size:]
        return bytes(received)

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket, self._answer = None, b""

    def _post(self, path: bytes, call: bytes) -> None:
        web = http.client.HTTPConnection(self._host, self._xmlrpc_port, self._timeout)
        with closing(web):
            web.request("POST", path.decode(), call, {"Content-Type": "text/xml"})
            with web.getresponse() as response:
                answer = response.read(MAX_REPLY_BYTES)
        self._answer = b"%09d%b" % (len(answer), answer)

    @contextmanager
    def _connected(self) -> Iterator[socket.socket]:
        if self._socket is None:
            raise Glitch(self._role, f"not connected to {self._address}")
        try:
            yield self._socket
        except TimeoutError:
            raise Silence(self._role, f"no answer from {self._address}") from None
        except (OSError, http.client.HTTPException) as error:
            raise Glitch(self._role, f"no link to {self._address} ({error})") from None
