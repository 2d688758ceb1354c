"""The compiled inner loops of imaging. The names here take and give plain NumPy arrays.

Only these modules use `lanes`, which works on LANES values at once.
"""

from .filtering import BandFilter as BandFilter
from .gridding import add_to_column as add_to_column
from .lanes import LANES as LANES
from .lanes import whole_lanes as whole_lanes
from .projection import TILE as TILE
from .projection import Projector as Projector
from .propagation import END as END
from .propagation import MARGIN as MARGIN
from .propagation import Propagator as Propagator
from .propagation import Waves as Waves
from .propagation import even_runs as even_runs
