"""An ifm O3D in format 1: PCIC messages, each a head and a body, and XML-RPC calls."""

import re
import xmlrpc.client
from collections.abc import Iterator
from typing import Any

from echobench.instruments.depth import Frame
from echobench.instruments.errors import Glitch
from echobench.instruments.o3d_frames import BadFrame, MixedExposures, parse_frame
from echobench.instruments.transcript.entries import Answer
from echobench.instruments.transcript.format1.reader import Exchange, Reader

FRAME, ERROR = b"0000", b"0001"
MAX_STALE_FRAMES = 10


class O3dReader(Reader):
    _article = _firmware = ""
    _in_session = _streaming = False
    _exposure_us = _stale_frames = 0
    _previous: Frame | None = None

    def read(self, exchange: Exchange) -> Iterator[Answer]:
        replies, awaited, command = exchange.replies, b"", exchange.sent[20:-2]
        if exchange.sent.startswith(b"/"):
            yield from self._remote_call(exchange)
            replies = replies[2:]
        elif exchange.sent and not (command == b"t" and self._streaming):
            awaited, self._streaming = exchange.sent[:4], command == b"p1"
            # Starting a stream begins alike, and is told apart by what follows.
            if command == b"p0" and self.under_way != "connect":
                self.under_way = "make_safe"
        for ticket, content in self._messages(replies):
            if ticket == awaited:
                awaited = b""
                if content == b"!" and command != b"t":
                    raise self.device.refusal(f"refuses the command {command[:1].decode()!r}")
                if self.under_way == "make_safe" and not self._in_session:
                    yield self.done()
            elif ticket == FRAME and not awaited:
                yield from self._frame(content)
        if exchange.failure:
            self.under_way = self.under_way or "grab"
            raise exchange.failure

    def _messages(self, replies: list[bytes]) -> Iterator[tuple[bytes, bytes]]:
        for head, body in zip(replies[::2], [*replies[1::2], None], strict=False):
            self.under_way = self.under_way or "grab"
            if not re.fullmatch(rb"\d{4}L\d{9}\r\n", head):
                raise self.device.garbled(head)
            if body is None:
                return
            if not (body.startswith(head[:4]) and body.endswith(b"\r\n")):
                raise self.device.garbled(body)
            if head[:4] == ERROR:
                raise Glitch(self.role, f"reports the error {body[4:-2][:60].decode('latin-1')}")
            yield head[:4], body[4:-2]

    def _frame(self, content: bytes) -> Iterator[Answer]:
        try:
            frame = parse_frame(content)
        except MixedExposures as error:
            cause = f"each frame {error}: set its application to a single exposure"
            raise self.device.refusal(cause) from None
        except BadFrame as error:
            raise Glitch(self.role, f"a frame {error}") from None
        previous, self._previous = self._previous, frame
        if self.under_way == "start" or previous is None:
            if round(frame.shutter_s * 1e6) == self._exposure_us:
                yield self.done({"us": self._exposure_us})
                return
            self._stale_frames += 1
            if self._stale_frames == MAX_STALE_FRAMES:
                actual_us = frame.shutter_s * 1e6
                self.refuse(f"exposes for {actual_us:.0f} us when asked for {self._exposure_us} us")
        elif lost := (frame.number - previous.number - 1) % 2**32:
            raise Glitch(self.role, f"lost {lost} frame(s) after number {previous.number}")
        elif frame.shutter_s != previous.shutter_s:
            raise Glitch(self.role, f"the exposure has changed to {frame.shutter_s * 1e6:.0f} us")
        else:
            yield self.done({}, frame)

    def _remote_call(self, exchange: Exchange) -> Iterator[Answer]:
        arguments: Any
        arguments, method = xmlrpc.client.loads(exchange.sent.partition(b"\n")[2])
        if method == "heartbeat":
            self.under_way, self._in_session = "grab" if self._streaming else "start", True
        if len(exchange.replies) < 2:
            exchange.require_whole()
        try:
            reply: Any = xmlrpc.client.loads(exchange.replies[1])[0][0]
        except xmlrpc.client.Fault as fault:
            # These two are refused whenever the session has lapsed.
            if method not in ("heartbeat", "cancelSession"):
                raise self.device.refusal(f"refuses {method}: {fault.faultString}") from None
        except xmlrpc.client.Error:
            raise self.device.garbled(exchange.replies[1]) from None
        match method:
            case "getAllParameters":
                self._article = f"{reply['ArticleNumber']} {reply['Name']}"
            case "getSWVersion":
                self._firmware = reply["IFM_Software"]
                if tuple(map(int, re.findall(r"\d{1,9}", self._firmware))) < (1, 20):
                    self.refuse(f"firmware {self._firmware} cannot set the exposure: 1.20 can")
            case "getHWInfo":
                identity = f"ifm {self._article}, {reply['MACAddress']}, firmware {self._firmware}"
                yield self.connected(identity)
            case "setTemporaryApplicationParameters":
                self._exposure_us = int(arguments[0]["imager_001/ExposureTime"])
                self._stale_frames = 0
            case "cancelSession":
                self.under_way, self._in_session = "make_safe", False
                yield self.done()
