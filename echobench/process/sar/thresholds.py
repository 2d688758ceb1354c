"""Every threshold of the estimator, with its reason. Levels are ratios of power."""

# What is in the scene.

DYNAMIC_RANGE_DB = 35
"""A picture shows nothing fainter than this beside its peak, so the volume need not hold it."""
DYNAMIC_RANGE = 10 ** (-DYNAMIC_RANGE_DB / 10)
FALSE_ALARM = 1e-7
"""The chance that noise passes for an echo at one range. A profile has up to 10^5 ranges."""
FEWEST_FREQUENCIES = 32
"""With fewer, the main lobes of two or three echoes fill the profile, and hide its noise floor."""
FLAT = 0.4
"""An echo is flat if its mean over the positions holds this share of its power. That of a point
holds less, once the aperture has the Fresnel zones to focus it."""
ROOM_DEPTH_M, ROOM_ECHOES, ROOM_LEVEL = 0.2, 5, 10 ** (12 / 10)
"""At each position, a room gives more echoes than this, over this depth, all within this ratio of
each other. A few objects on a bench give fewer, and one object is thinner."""
ROOM_LEFT_OUT = 10 ** (-20 / 10)
"""A room this faint beside the scene is left out of the volume. Its points would focus as brightly
as the scene's faces, whose echoes are spread over many voxels."""
GAP_M = 0.1
"""Echoes with no wider gap between them belong together: an object, or the walls of a box."""
SPOT_LEVEL, SPOT_CONTRAST = 10 ** (-20 / 10), 4.5
"""Where only focus tells depth, an object is a peak of at least this level beside the strongest,
since fainter ones are lost among sidelobes. Along each axis it is so many times as bright as its
surroundings, which speckle is not."""

# When an echo is in focus.

FEWEST_ZONES = 2.0
"""With fewer Fresnel zones in the aperture, the fringes of an edge pass for a focus."""
MANY_ZONES = 32.0
"""With more, the aperture's edges no longer draw the focus of plane waves nearer."""
THIN = 0.12
"""In a grid with less of its points than this, the gaps drown what plane waves can show."""
FARTHEST_M = 10.0
"""A wavefront flatter than this radius shows only the errors of the stages."""
POINT_MISFIT = 0.3
"""An echo is one point's if a sphere leaves no more of its power unexplained."""
WORSE_FIT = 3.0
"""Other echoes can bend a wavefront by about as much as they add to its misfit. A distance is
ruled out only if it leaves this many times as much unexplained."""
CLEAR_LEAD = 0.75
"""The least lead in sharpness over the other sign, times the root of the number of independent
values. Noise gives under half as much."""
LEAST_LEAD = 0.1
"""The least lead in a full grid, however large. Flexing cables give less."""
IN_FOCUS, NEARLY_IN_FOCUS = 0.87, 0.68
"""Distances that keep the first share of the best lead are in focus too. The true one seldom keeps
less than the second."""

# What a focus proves.

FAINT = 10 ** (-30 / 10)
"""An echo this faint beside the strongest may be the room's. It can lie in another period, and is
often several things at once, so it refuses nothing."""
SURE_ZONES = 4.0
"""With fewer, a focus may confirm a reading. But one of a faint echo is not believed, nor one that
contradicts a stated delay."""
SURE_CONTRAST = 1.2
"""A focus that is less sharp beside the other sign's can be a third off, and measures no delay."""
HARMLESS = 0.4
"""A range that is off by this share of the depth of focus, or of a range cell, blurs nothing.
Neighbouring echoes shift a focus as far."""
CURVED = 1 / 3
"""A curved surface focuses off its face by up to this share of its distance."""
CONVEX = 1 / 8
"""A cable that falls short of a whole period also puts the focus behind the echo. Up to this share
of a period, a convex body is as likely."""
FACE = 1 / 3
"""A flat echo is a material's face only if a cable would leave it this share of the way from the
antenna to the focus. Nearer, it would be the antenna's own."""
VAGUE = 2.0
"""A focus that leaves more depths of focus open than this is too vague to measure a delay by."""
USUAL_REACH_M = 2.0
"""Benches are shorter. Where no focus decides, a lone reading as near as this is taken."""
