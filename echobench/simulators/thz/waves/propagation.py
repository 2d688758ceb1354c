"""Everything between two horns that the panels' echoes leave out."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from echobench.simulators.thz.shapes import Array
from echobench.simulators.thz.waves.link import Field, Horn, free_space, past_blinds
from echobench.simulators.thz.waves.settings import Slab
from echobench.simulators.thz.waves.slab import reflected_and_passed


def propagate(
    sender: Horn, receiver: Horn, slabs: Sequence[Slab], blinds: NDArray[np.void], k: Array
) -> Field:
    """The slabs' echoes and, if the horns face each other, what is left of the beam between."""
    field = np.zeros((len(sender.places), len(k)), complex)
    beam = np.zeros_like(field)
    if sender.axis @ receiver.axis < 0:
        beam = free_space(sender, receiver, k) * past_blinds(sender, receiver, blinds, k)
    for slab in slabs:
        echo, share = reflected_and_passed(slab, sender, receiver, k)
        field += echo
        beam *= share
    return field + beam
