"""Record what a bench was asked and what it answered, and play that back without hardware.

A transcript holds the bytes on every link, the calls to each driver that made them, and the
clock's readings. A replay answers the calls, so it does not depend on what a driver sends.
"""

from echobench.instruments.transcript.player import (
    Player,
    ReplayMismatch,
    TranscriptEnded,
    remarks_of,
)
from echobench.instruments.transcript.recorder import Recorder

__all__ = ["Player", "Recorder", "ReplayMismatch", "TranscriptEnded", "remarks_of"]
