"""The PCIC output layout that the O3D driver asks for, and the frames that come back in it."""

import json
import struct

import numpy as np
from numpy.typing import NDArray

from echobench.instruments.depth import DOUBTFUL, INVALID, SATURATED, Frame

DISTANCE, AMPLITUDE, CONFIDENCE = 100, 103, 300
_PIXELS = {DISTANCE: (2, "<u2"), AMPLITUDE: (2, "<u2"), CONFIDENCE: (0, "u1")}
_HEADER = struct.Struct("<9I")
_TAIL = struct.Struct("<6s3I4s")
_BINARY = {"dataencoding": "binary", "order": "little"}

_ELEMENTS = [
    {"type": "string", "value": "star", "id": "start_string"},
    *({"type": "blob", "id": f"{name}_image"} for name in ("distance", "amplitude", "confidence")),
    {"type": "string", "value": "extime", "id": "exposure_times"},
    *({"type": "uint32", "id": f"exposure_time_{n}", "format": _BINARY} for n in (1, 2, 3)),
    {"type": "string", "value": "stop", "id": "end_string"},
]
_LAYOUT = {"layouter": "flexible", "format": {"dataencoding": "ascii"}, "elements": _ELEMENTS}
LAYOUT = json.dumps(_LAYOUT, separators=(",", ":")).encode()


class BadFrame(ValueError):
    """These bytes are not a frame in our layout."""


class MixedExposures(BadFrame):
    """The camera joins several exposures into one frame, so amplitudes are not comparable."""


def parse_frame(content: bytes) -> Frame:
    end = len(content) - _TAIL.size
    if end < 4 or not content.startswith(b"star"):
        raise BadFrame("has no start")
    mark, *exposures_us, stop = _TAIL.unpack_from(content, end)
    if (mark, stop) != (b"extime", b"stop") or not any(exposures_us):
        raise BadFrame("does not end with its exposure")
    if len(set(exposures_us) - {0}) > 1:
        raise MixedExposures("joins several exposures")
    images: dict[int, NDArray[np.uint16]] = {}
    at, numbers, time_s = 4, set(), 0.0
    while at < end:
        if at + _HEADER.size > end:
            raise BadFrame("ends inside a chunk's header")
        fields = _HEADER.unpack_from(content, at)
        kind, size, header, version, columns, rows, pixel_format, microseconds, number = fields
        if not (48 if version > 1 else _HEADER.size) <= header <= size <= end - at:
            raise BadFrame("has a chunk of an impossible size")
        if kind in _PIXELS:
            expected, dtype = _PIXELS[kind]
            fits = 0 < rows * columns * np.dtype(dtype).itemsize <= size - header
            if pixel_format != expected or not fits:
                raise BadFrame(f"has the wrong pixels in chunk {kind}")
            pixels = np.frombuffer(content, dtype, rows * columns, at + header)
            images[kind], time_s = pixels.reshape(rows, columns), microseconds / 1e6
            numbers.add(number)
            if version > 1:
                seconds, nanoseconds = struct.unpack_from("<2I", content, at + 40)
                time_s = seconds + nanoseconds / 1e9
        at += size
    shapes = {image.shape for image in images.values()}
    if len(images) < len(_PIXELS) or len(shapes) > 1 or len(numbers) > 1:
        raise BadFrame("lacks an image, or has images that do not belong together")
    flags = _FLAGS[images[CONFIDENCE]]
    distance = images[DISTANCE] * (flags & INVALID == 0)
    return Frame(distance, images[AMPLITUDE], flags, max(exposures_us) / 1e6, min(numbers), time_s)


def _flags(confidence: int) -> int:
    """Only bit 0 decides validity. Bit 1 is saturation, bit 2 motion, and bit 7 suspicion."""
    if confidence & 0b1:
        return INVALID | SATURATED * bool(confidence & 0b10)
    return DOUBTFUL * bool(confidence & 0b1000_0110)


_FLAGS = np.array([_flags(confidence) for confidence in range(256)], np.uint8)
