"""Whether two sets of pings, from the same places, show the same scene."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from echobench.process.sonar.chirp import Real, Sonar, blind_s
from echobench.process.sonar.matched import correlate

SPEED_CHANGES = np.linspace(-0.01, 0.01, 21)
"""The shares by which the speed of sound may have changed: 1 % is 6 degrees."""
SLACK_M = 0.003
FADING = 4.0
"""Moving air and a target's wobble change an echo's amplitude by less than this factor."""
CLEAR_OF_NOISE = 16.0
"""An echo is judged if it is this many times the envelope's median, and so still clear if faded."""


def describe_change(before: Sequence[Real], now: Sequence[Real], sonar: Sonar) -> str:
    """Names an echo that has come or gone, or gives "" if one speed of sound explains them all."""
    old, new = ([correlate(ping, sonar) for ping in pings] for pings in (before, now))
    times = old[0].times_s
    first, second = (np.abs([each.values for each in pings]) for pings in (old, new))
    slack = 2 * round(2 * SLACK_M / sonar.speed_m_per_s * old[0].rate_hz) + 1
    # Until the chirp has ended, the microphone hears the speaker. An echo at the far end is cut.
    judged = (times > blind_s(sonar)) & (times < 0.98 * times[-1] - sonar.sweep.duration_s)

    def unmatched(these: Real, those: Real) -> NDArray[np.float64]:
        """At each time, the strongest of these echoes that has no like among those."""
        clear = judged & (these > CLEAR_OF_NOISE * np.median(these, axis=1, keepdims=True))
        alone = these > FADING * maximum_filter1d(those, slack, axis=1)
        return np.asarray((these * (clear & alone)).max(axis=0), float)

    def differences(speed_change: float) -> NDArray[np.float64]:
        stretched = np.array([np.interp(times * (1 + speed_change), times, row) for row in second])
        return np.array([unmatched(first, stretched), unmatched(stretched, first)])

    least = min(map(differences, SPEED_CHANGES), key=np.sum)
    if not least.any():
        return ""
    is_new, place = np.unravel_index(least.argmax(), least.shape)
    return f"an echo at {sonar.range_at(times[place]):.2f} m {'is new' if is_new else 'has gone'}"
