"""From apparent ranges to true ones: the sign, the delay and the alias."""

import math
from dataclasses import dataclass, replace

from echobench.errors import InputError
from echobench.process.sar import thresholds
from echobench.process.sar.estimate.profile import Band, Echo


class NoEcho(InputError):
    def __init__(self) -> None:
        super().__init__("no echo stands out from the noise and the antenna's own: give a range")


@dataclass(frozen=True)
class Reading:
    """A hypothesis: true range = sign x apparent range - cable + whole periods."""

    band: Band
    conjugate: bool
    cable: float
    """The delay, as range."""
    anchor: float = 0.0
    """The true range of the echo that settled it."""
    doubt: float = 0.0
    """How far off the cable may be, if the focus gave it."""
    in_material: bool = False
    """Whether the echo seems further than it focuses, and a face in front of it explains that."""
    chance: float = 0.0
    """That an image made with it is right, if a focus gave it."""

    def unwrapped(self, apparent: float, near: float) -> float:
        """The true range that lies nearest to `near`."""
        true = (-apparent if self.conjugate else apparent) - self.cable
        if math.isinf(self.band.period):
            return true
        return true + round((near - true) / self.band.period) * self.band.period

    def first(self, apparent: float) -> float:
        """The nearest true range. The antenna's own echo may come out a little under zero."""
        period = self.band.period
        lowest = -min(self.band.cell + self.doubt, period / 8)
        return self.unwrapped(apparent, lowest + period / 2)

    def of(self, echo: Echo) -> float:
        """Its nearest true range, which is negative for that of a connector along the cable."""
        at, period = self.first(echo.range), self.band.period
        off_the_bench = echo.flat and at > max(
            thresholds.USUAL_REACH_M, self.anchor + thresholds.GAP_M
        )
        return at - period if off_the_bench and period - at < self.cable + self.band.cell else at


def mm(length: float) -> str:
    return f"{length * 1e3:z.{0 if abs(length) >= 0.1 else 1}f} mm"


def by_reach(plain: list[Reading], echoes: list[Echo], antenna_reach: float) -> Reading:
    """With no focus to go by: the only reading that puts the strongest echo on a bench.

    `plain` has a reading for each sign that is open, the usual one first.
    """

    def anchored(reading: Reading) -> Reading:
        ranges = [(echo.level, reading.of(echo)) for echo in echoes]
        scene = [(level, at) for level, at in ranges if at > antenna_reach]
        return replace(reading, anchor=max(scene, default=(0, math.inf))[1])

    usual, other, period = anchored(plain[0]), anchored(plain[-1]), plain[0].band.period
    if math.isinf(usual.anchor) and (math.isfinite(period) or math.isinf(other.anchor)):
        raise NoEcho
    if usual.anchor > max(
        other.anchor, min(thresholds.USUAL_REACH_M, thresholds.SIGN_ODDS * other.anchor)
    ):
        if usual.anchor < 2 * thresholds.USUAL_REACH_M:
            raise InputError(
                f"the scan does not show whether the scene is at {mm(usual.anchor)}, or at "
                f"{mm(other.anchor)} with the other sign: state conjugate, or give a range"
            )
        usual = other
    if usual.anchor + period <= thresholds.USUAL_REACH_M:
        raise aliased(usual)
    return usual


def aliased(reading: Reading) -> InputError:
    first, period = reading.anchor, reading.band.period
    return InputError(
        f"this sweep's echoes repeat every {period:.3f} m, and the scan does not show whether the "
        f"scene is at {mm(first)}, {mm(first + period)} or further: give a range, or sweep more "
        "points"
    )
