"""WAV files from other recorders, also those that stopped before they had closed the file."""

import io
import struct
import warnings
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from echobench.errors import InputError
from echobench.notes import tell

LARGEST_SIZE = 0xFFFFFFFF
_DAMAGE = ValueError, TypeError, EOFError, struct.error, UnboundLocalError, ZeroDivisionError


def read_wav(path: Path) -> tuple[NDArray[Any], float]:
    """The samples as they are stored, (sample,) or (sample, channel), and their rate."""
    from scipy.io import wavfile

    try:
        file = io.BytesIO(path.read_bytes())
        flaw = _mend_sizes(file)
        file.seek(0)
        with warnings.catch_warnings(action="ignore", category=wavfile.WavFileWarning):
            rate, samples = wavfile.read(file)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except _DAMAGE as error:
        raise InputError(
            f"{path} is not a PCM or floating-point WAV file ({error}): "
            "save it as one, with an audio editor"
        ) from None
    if not (len(samples) and rate):
        lacking = "samples after" if rate else "sample rate in"
        raise InputError(f"{path} has no {lacking} its header: copy or record it again")
    if flaw:
        tell(f"{path} {flaw}: its {len(samples):,} frames ({len(samples) / rate:.2f} s) are read")
    return samples, float(rate)


def wav_names(path: Path) -> tuple[str, str]:
    """A WAV file's label, which is the name of its folder, and its group."""
    folder = path.resolve().parent.name
    return folder, f"{folder}/{path.name}"


def _mend_sizes(file: io.BytesIO) -> str:
    """End the file after its last whole frame, and make its header say so. Returns what was amiss.

    A recorder writes the sizes last. Until then they are 0, huge, or those of its first write.
    """
    form, length = file.read(4), file.seek(0, io.SEEK_END)
    if form not in (b"RIFF", b"RIFX", b"RF64"):
        raise ValueError("it does not begin as one does")
    order = ">" if form == b"RIFX" else "<"
    start, frame_bytes = _find_samples(file, order)
    # RF64 has longer sizes, in a chunk of their own.
    size_format, places = ("<Q", (20, 28)) if form == b"RF64" else (f"{order}I", (4, start - 4))
    whole_size, stated = (struct.unpack_from(size_format, file.getbuffer(), at)[0] for at in places)
    held = length - start
    file.seek(start + min(stated + stated % 2, held))
    tagged = file.read(3).upper() in (b"ID3", b"TAG", b"LIS")
    last_chunk = stated == 0 or whole_size + 8 <= start + stated + 1
    if stated in (LARGEST_SIZE, 2**64 - 1) or (last_chunk and held > stated + 1 and not tagged):
        size, flaw = held, "was never closed by its recorder"
    elif held < stated:
        size, flaw = held, f"is cut short of the {stated // frame_bytes:,} frames in its header"
    else:
        size, flaw = stated, ""
    size -= size % frame_bytes
    if form != b"RF64" and start + size > LARGEST_SIZE:
        raise ValueError("over 4 GB, it must be RF64")
    file.truncate(start + size)
    for at, value in zip(places, (start + size - 8, size), strict=True):
        struct.pack_into(size_format, file.getbuffer(), at, value)
    return flaw


def _find_samples(file: io.BytesIO, order: str) -> tuple[int, int]:
    """Where the samples begin, and the bytes in a frame, which is one sample of each channel."""
    at, frame_bytes = file.seek(12), 0
    while len(head := file.read(8)) == 8:
        name, size = struct.unpack(f"{order}4sI", head)
        if name == b"data" and frame_bytes:
            return at + 8, frame_bytes
        if name == b"fmt " and len(fields := file.read(14)) == 14:
            frame_bytes = struct.unpack(f"{order}12xH", fields)[0]
        at = file.seek(at + 8 + size + size % 2)
    raise ValueError("its header is cut short or damaged")
