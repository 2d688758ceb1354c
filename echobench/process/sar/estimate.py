"""Settles what the settings leave open: the range, the sign, the delay and the background."""

from dataclasses import dataclass

from echobench.process.sar.corrections import corrected
from echobench.process.sar.framing import framed
from echobench.process.sar.scan import Scan
from echobench.process.sar.settings import ImageSettings


@dataclass(frozen=True)
class Estimate:
    settings: ImageSettings
    """With `range`, `slabs`, `delay`, `conjugate` and `background` filled in."""
    evidence: tuple[str, ...] = ()
    """What was chosen, and why."""


def estimate(scan: Scan, settings: ImageSettings) -> Estimate:
    """`scan` holds the sweeps as measured. What `settings` state is taken as it is."""
    chosen: dict[str, object] = {
        "delay": settings.delay or 0.0,
        "conjugate": bool(settings.conjugate),
        "background": settings.background or "none",
    }
    if settings.range:
        return Estimate(settings.model_copy(update=chosen))
    near, far = chosen["range"] = framed(corrected(scan, settings), settings).range or (0, 0)
    evidence = f"Range: {near * 1e3:.1f} to {far * 1e3:.1f} mm, where the echoes are."
    return Estimate(settings.model_copy(update=chosen), (evidence,))
