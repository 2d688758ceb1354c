"""Sonar in air: from a recording to echoes, their ranges and their features."""

from echobench.process.sonar.echoes import Echoes, find_echoes
from echobench.process.sonar.health import find_flaw
from echobench.process.sonar.matched import Correlation, Sonar, Sweep, correlate, sound_speed

__all__ = [
    "Correlation", "Echoes", "Sonar", "Sweep", "correlate", "find_echoes", "find_flaw",
    "sound_speed",
]  # fmt: skip
