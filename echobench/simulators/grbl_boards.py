"""What differs between GRBL boards: their firmware, and where their machine coordinates lie."""

from collections.abc import Mapping
from typing import NamedTuple

from echobench.simulators.gcode import AXES
from echobench.simulators.motion import Axis

IDLE_DELAY, REPORT_MASK, INCHES, SOFT_LIMITS, HARD_LIMITS, HOMING = 1, 10, 13, 20, 21, 22
HOMING_DIRECTIONS, HOMING_RATE, PULL_OFF = 23, 25, 27
STEPS_PER_MM, MAX_RATE, ACCELERATION, TRAVEL = 100, 110, 120, 130
# The bits of grblHAL's $22, beyond the one that enables homing.
LOCK_AT_START, ZERO_AT_HOME, RESET_UNLOCKS = 4, 8, 64

_OF_EACH_AXIS = {STEPS_PER_MM: 1000.0, MAX_RATE: 1200.0, ACCELERATION: 80.0, TRAVEL: 200.0}
SETTINGS: dict[int, float] = {
    **{0: 10, 1: 255, 2: 0, 3: 0, 4: 0, 5: 0, 6: 0, 10: 1, 11: 0.01, 12: 0.002, 13: 0},
    **{20: 0, 21: 1, 22: 1, 23: 0, 24: 25.0, 25: 1200.0, 26: 250, 27: 1.0, 30: 1000, 31: 0, 32: 0},
    **{first + n: value for first, value in _OF_EACH_AXIS.items() for n in range(len(AXES))},
}


class Firmware(NamedTuple):
    banner: str
    version: str
    settings: Mapping[int, float] = SETTINGS
    text_settings: tuple[str, ...] = ()
    unlisted: frozenset[int] = frozenset()
    """Settings that `$$` leaves out."""


FIRMWARES = {
    "Grbl": Firmware("Grbl 1.1h ['$' for help]", "1.1h.20190825"),
    "grblHAL": Firmware(
        "GrblHAL 1.1f ['$' or '$HELP' for help]",
        "1.1f.20250225",
        {
            **SETTINGS,
            HOMING: 1 + LOCK_AT_START,
            **{44: 4, 45: 3, 46: 0},  # the axes of each homing pass: Z, then X and Y
            **dict.fromkeys(range(380, 490), 0),  # in place of its drivers' and plug-ins' settings
        },
        text_settings=("$300=grblHAL", "$302=127.0.0.1", "$330="),
    ),
    "FluidNC": Firmware(
        "Grbl 3.9 [FluidNC v3.9.1 (noradio) '$' for help]",
        "3.9 FluidNC v3.9.1",
        unlisted=frozenset({*range(7), 11, 12, 13, *range(24, 28), 31}),
    ),
}


def build_machine(axis: Axis, settings: Mapping[int, float], travel: float | None) -> float:
    """Place an axis's home and switches as the board's settings imply, and return its travel.

    Without a given `travel` the machine is made to fit the bench. If no machine could, because
    the bench reaches past the home switch, the axis keeps the mechanism that covers the bench.
    """
    homes_downwards = int(settings[HOMING_DIRECTIONS]) >> AXES.index(axis.channel) & 1
    zero_at_home, pull_off = int(settings[HOMING]) & ZERO_AT_HOME, settings[PULL_OFF]
    low, high = axis.reach
    length = travel or max(-low, high) + pull_off + axis.small
    if zero_at_home:
        switch = -pull_off if homes_downwards else pull_off
    else:
        switch = -length if homes_downwards else 0.0
    inwards = 1 if homes_downwards else -1
    home = switch + inwards * pull_off
    first, last = sorted([home, switch + inwards * length])
    if not (travel or first <= low <= high <= last):
        return axis.switches[1] - axis.switches[0]
    far_switch = switch + inwards * (length + axis.small)
    axis.home, axis.switches = home, (min(switch, far_switch), max(switch, far_switch))
    if not first <= axis.rest <= last:
        axis.jump(home, 0.0)
    return length
