"""How the window and the saved picture frame a spectrogram."""

import numpy as np
from pydantic import Field

from echobench.classify.estimators import Matrix
from echobench.model import Duration, Model

NARROWEST_M_S = 4.0


class Settings(Model):
    until: Duration | None = Field(None, gt=0)
    """Show the minute of recorded time that ends here; by default, the last."""


def levels_db(spectrogram_db: Matrix) -> tuple[float, float]:
    """From the noise up to the strong echoes, in steps so that the colours do not flicker."""
    seen = spectrogram_db[::3]
    strong = np.percentile(np.nan_to_num(seen), 99.5) if seen.size else 0
    return 0.0, max(20.0, 5 * float(np.ceil(strong / 5)))


def speed_span(spectrogram_db: Matrix, bin_speeds: Matrix) -> float:
    """The speed to each side that takes in the limbs, in steps of 2 m/s."""
    busy = (spectrogram_db > 12).sum(axis=0) > max(3, len(spectrogram_db) / 200)
    needed = 2 * np.ceil(np.abs(bin_speeds[busy]).max(initial=0) / 2 + 0.5)
    return float(min(max(needed, NARROWEST_M_S), bin_speeds[-1]))
