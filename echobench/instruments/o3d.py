"""ifm O3D3xx time-of-flight cameras. Tested against the simulator only, never on hardware.

The camera may run free or wait for software triggers. Nothing that it has stored is changed, and
the exposure, which would outlast the session, is set back afterwards.
"""

import math
import re
import time
import xmlrpc.client
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from xml.parsers.expat import ExpatError

from pydantic import field_validator

from echobench.instruments.depth import CameraSettings, DepthCamera, Frame
from echobench.instruments.errors import Glitch, InstrumentError
from echobench.instruments.links import Link
from echobench.instruments.o3d_frames import LAYOUT, BadFrame, MixedExposures, parse_frame
from echobench.instruments.o3d_link import O3dLink, split_address

ROOT = "/api/rpc/v1/com.ifm.efector/"
SESSION = b"echobench session"[:16].hex()
"""Always the same, so that a session left open by a killed scan does not lock out its resume."""
SESSION_SECONDS = 300
FIRST_FIRMWARE = 1, 20
FRAME, ERROR = b"0000", b"0001"
MAX_MESSAGE_BYTES = 8_000_000
MAX_STRAY_MESSAGES = 1000
MAX_STALE_FRAMES = 10
BUSY_WAIT_SECONDS = 0.01


class O3dSettings(CameraSettings):
    address: str = ""
    """HOST, or HOST:PCIC_PORT:XMLRPC_PORT where they are not 50010 and 80."""

    @field_validator("address")
    @classmethod
    def _well_formed(cls, address: str) -> str:
        if address:
            split_address(address)
        return address


class Refusal(InstrumentError):
    """An XML-RPC fault."""


class IfmO3d(DepthCamera[O3dSettings]):
    Settings = O3dSettings

    def __init__(self, role: str, settings: O3dSettings, link: Link) -> None:
        super().__init__(role, settings, link)
        self._session, self._ticket, self._frames_skipped = "", 0, 0
        self._triggered: bool | None = None
        self._found_exposure_us: int | None = None
        self._exposure_changed = False
        self._previous: Frame | None = None
        self._renewed = math.nan

    @classmethod
    def make_link(cls, role: str, settings: O3dSettings) -> Link:
        return O3dLink(role, settings.address, settings.timeout)

    def identify(self) -> str:
        self._triggered = None
        self._command(b"p0")
        article = self._text("getAllParameters", "ArticleNumber", "Name")
        firmware = self._text("getSWVersion", "IFM_Software")
        if tuple(map(int, re.findall(r"\d{1,9}", firmware))) < FIRST_FIRMWARE:
            raise self.refusal(f"firmware {firmware} cannot set the exposure: 1.20 can")
        return f"ifm {article}, {self._text('getHWInfo', 'MACAddress')}, firmware {firmware}"

    def start(self, shutter_s: float) -> None:
        exposure_us = round(shutter_s * 1e6)
        self._command(b"p0")
        self._keep_session()
        self._command(b"c%09d%b" % (len(LAYOUT), LAYOUT))
        if self._triggered is None:
            self._look_at_camera()
        self._exposure_changed = True
        self._set_exposure(exposure_us)
        self._command(b"p1")
        # The frame that was under way is dropped even if its exposure is right.
        for _ in range(MAX_STALE_FRAMES):
            frame = self._previous = self._next_frame()
            if round(frame.shutter_s * 1e6) == exposure_us:
                self._renewed = frame.time_s
                return
        raise self.refusal(
            f"exposes for {frame.shutter_s * 1e6:.0f} us when asked for {exposure_us} us"
        )

    def grab(self) -> Frame:
        previous, self._previous = self._previous, None
        if previous is None:
            raise Glitch(self.role, "the stream has not been started")
        frame = self._next_frame()
        if lost := (frame.number - previous.number - 1) % 2**32:
            raise Glitch(self.role, f"lost {lost} frame(s) after number {previous.number}")
        if frame.shutter_s != previous.shutter_s:
            raise Glitch(self.role, f"the exposure has changed to {frame.shutter_s * 1e6:.0f} us")
        if abs(frame.time_s - self._renewed) > SESSION_SECONDS / 3:
            self._keep_session()
            self._renewed = frame.time_s
        self._previous = frame
        return frame

    def make_safe(self) -> None:
        self._previous = None
        self._command(b"p0")
        if self._exposure_changed and self._found_exposure_us:
            with suppress(Refusal):  # Another program has taken the camera over.
                self._keep_session()
                self._set_exposure(self._found_exposure_us)
            self._exposure_changed = False
        if self._session:
            with suppress(Refusal):  # It has lapsed already.
                self.call("cancelSession")
            self._session = ""

    def _look_at_camera(self) -> None:
        """Learn whether it waits for triggers and, the first time, the exposure that it has."""
        self._command(b"p1")
        triggered = self._takes_triggers()
        if self._found_exposure_us is None:
            self._await(FRAME)  # It may have begun before the last user set the exposure back.
            if triggered:
                self._trigger()
            self._found_exposure_us = round(self._read_frame().shutter_s * 1e6)
        self._command(b"p0")
        self._triggered = triggered

    def _takes_triggers(self) -> bool:
        """A camera refuses a trigger when it is busy, and when it runs free and so sends frames."""
        self._frames_skipped = 0
        # One frame could be the answer to an earlier trigger, so it takes two.
        for _ in self._attempts(2 * self.settings.timeout):
            if self._ask(b"t") == b"*":
                return True
            if self._frames_skipped >= 2:
                return False
        raise Glitch(self.role, "takes no trigger and sends no frames: is an application active?")

    def _trigger(self) -> None:
        for _ in self._attempts(self.settings.timeout):
            if self._ask(b"t") == b"*":
                return
        raise Glitch(self.role, "stays too busy to take a trigger")

    @staticmethod
    def _attempts(seconds: float) -> Iterator[None]:
        """Counted, not timed, so that a replay makes as many as its recording did."""
        for _ in range(math.ceil(seconds / BUSY_WAIT_SECONDS)):
            yield
            time.sleep(BUSY_WAIT_SECONDS)

    def _set_exposure(self, exposure_us: int) -> None:
        self.call("setTemporaryApplicationParameters", {"imager_001/ExposureTime": exposure_us})

    def _keep_session(self) -> None:
        self._session = self._session or SESSION
        with suppress(Refusal):
            self.call("heartbeat", SESSION_SECONDS)
            return
        try:
            session = self.call("requestSession", "", SESSION, in_session=False)
        except Refusal as refusal:
            cause = f"{refusal.cause}. Close other programs that edit it, and remove its password"
            raise Refusal(self.role, cause) from None
        if not re.fullmatch("[0-9a-fA-F]{32}", str(session)):
            raise self.garbled(str(session))
        self._session = session
        self.call("heartbeat", SESSION_SECONDS)

    def _next_frame(self) -> Frame:
        if self._triggered:
            self._trigger()
        return self._read_frame()

    def _read_frame(self) -> Frame:
        try:
            return parse_frame(self._await(FRAME))
        except MixedExposures as error:
            cause = f"each frame {error}: set its application to a single exposure"
            raise self.refusal(cause) from None
        except BadFrame as error:
            raise Glitch(self.role, f"a frame {error}") from None

    def _command(self, command: bytes) -> None:
        if (answer := self._ask(command)) == b"!":
            raise self.refusal(f"refuses the command {command[:1].decode()!r}")
        if answer != b"*":
            raise self.garbled(answer)

    def _ask(self, command: bytes) -> bytes:
        """Each command has a ticket of its own, so a late answer cannot pass for the next."""
        self._ticket = (self._ticket + 1) % 9000
        ticket = b"%d" % (1000 + self._ticket)
        self.link.write(b"%bL%09d\r\n%b%b\r\n" % (ticket, len(command) + 6, ticket, command))
        return self._await(ticket)

    def _await(self, wanted: bytes) -> bytes:
        for _ in range(MAX_STRAY_MESSAGES):
            head = self.link.read(16, self.settings.timeout)
            match = re.fullmatch(rb"(\d{4})L(\d{9})\r\n", head)
            if not (match and 6 <= int(match[2]) <= MAX_MESSAGE_BYTES):
                raise self.garbled(head)
            ticket, body = match[1], self.link.read(int(match[2]), self.settings.timeout)
            if not (body.startswith(ticket) and body.endswith(b"\r\n")):
                raise self.garbled(body)
            if ticket == wanted:
                return body[4:-2]
            self._frames_skipped += ticket == FRAME
            if ticket == ERROR:
                raise Glitch(self.role, f"reports the error {body[4:-2][:60].decode('latin-1')}")
        raise self.garbled(head)

    def _text(self, method: str, *keys: str) -> str:
        table = self.call(method, in_session=False)
        if not (isinstance(table, dict) and table.keys() >= set(keys)):
            raise self.garbled(str(table))
        return " ".join(str(table[key]) for key in keys)

    def call(self, method: str, *arguments: Any, in_session: bool = True) -> Any:
        path = f"{ROOT}session_{self._session}/" if in_session else ROOT
        self.link.write(f"{path}\n{xmlrpc.client.dumps(arguments, method)}".encode())
        size = int(self.link.read(9, self.settings.timeout))
        answer = self.link.read(size, self.settings.timeout)
        try:
            return xmlrpc.client.loads(answer)[0][0]
        except xmlrpc.client.Fault as fault:
            raise Refusal(self.role, f"refuses {method}: {fault.faultString}") from None
        except (ExpatError, xmlrpc.client.Error, ValueError, LookupError, TypeError):
            raise self.garbled(answer) from None
