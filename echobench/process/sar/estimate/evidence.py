"""What the estimator chose and why, in sentences for people."""

import math

from echobench.process.sar import thresholds
from echobench.process.sar.estimate.focus import Focus
from echobench.process.sar.estimate.reading import Reading, mm
from echobench.process.sar.estimate.slabs import Located
from echobench.process.sar.settings import ImageSettings

MOST_LISTED = 4
COUNTED_FROM = (
    "ranges are counted from the analyser's reference plane. If cables lie between that and the "
    "antenna, state their delay."
)


def of_reading(
    given: ImageSettings, filled: ImageSettings, reading: Reading, focus: Focus | None
) -> list[str]:
    """Of the sign, the delay, the alias and the background, where `given` left them open."""
    said = []
    sign = "the other one, whose phase grows with delay" if reading.conjugate else "the usual one"
    if focus:
        near, far = map(mm, focus.span)
        said.append(f"Focus: an echo is sharpest at {mm(focus.distance)} ({near} to {far}).")
        if given.conjugate is None:
            said.append(f"Sign: {sign}. With the opposite sign, the echo does not focus there.")
    elif given.conjugate is None and (reading.conjugate or not given.range):
        where = "in the stated range" if given.range else "within reach"
        said.append(f"Sign: {sign}, which puts the scene {where}. No focus confirms it.")

    if given.delay is None and reading.cable:
        said.append(
            f"Delay: {(filled.delay or 0) * 1e9:.3f} ns ({mm(reading.cable)} of range), which "
            "puts that echo where it focuses. Ranges are only as exact as the focus."
        )
    elif given.delay is None and reading.in_material:
        said.append(
            f"Delay: none. That echo seems to be at {mm(reading.anchor)}, as one inside a material "
            f"does, so {COUNTED_FROM}"
        )
    elif given.delay is None and focus and reading.band.count > 1:
        said.append("Delay: none, as that echo's range agrees with its focus.")
    elif given.delay is None and not focus and not given.range:
        said.append(f"Delay: the scan cannot show one, so {COUNTED_FROM}")

    period = reading.band.period
    if not given.range and reading.band.has_profile:
        if not focus and period < thresholds.FARTHEST_M:
            said.append(f"Alias: the nearest. This sweep's ranges repeat every {mm(period)}.")
        elif reading.anchor > period:
            said.append(
                f"Alias: as the focus shows. This sweep's ranges repeat every {mm(period)}."
            )
    if given.background is None and filled.background == "mean":
        said.append(
            "Background: the mean sweep is taken off. It hides the scene, and the band is too "
            "narrow to part the two."
        )
    return said


def of_slabs(
    settings: ImageSettings, shown: list[Located], left_out: list[Located], by_focus: bool
) -> list[str]:
    assert settings.range
    first_slab = (settings.slabs or [settings.range])[0]
    slabs = [f"{mm(near)} to {mm(far)}" for near, far in settings.slabs or [settings.range]]
    if len(slabs) > MOST_LISTED:
        slabs = [f"{len(slabs)} slabs from {mm(settings.range[0])} to {mm(settings.range[1])}"]
    where = (
        "things come into focus"
        if by_focus
        else (f"echoes come within {thresholds.DYNAMIC_RANGE_DB} dB of the strongest")
    )
    said = [f"Range: {', '.join(slabs)}, where {where}."]

    flat = min((each.range for each in shown if each.echo.flat), default=math.inf)
    if settings.antenna_reach is None and flat < first_slab[1]:
        said.append(
            f"The echo from {mm(flat)} is the same at every position. It is kept, as it may be a "
            "flat face. If it is the antenna's own, state antenna_reach."
        )
    room = [each for each in left_out if each.echo.room]
    if room and shown:
        ends = [end for each in room for end in each.stretch()]
        ratio = max(each.echo.level for each in shown) / max(each.echo.level for each in room)
        said.append(
            f"Left out: a crowd of echoes from {mm(min(ends))} to {mm(max(ends))}, "
            f"{10 * math.log10(ratio):z.0f} dB down, as a room gives. To see them, give that range."
        )
    return said
