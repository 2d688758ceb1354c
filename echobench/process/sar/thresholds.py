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
SURE_ZONES = 4.0
"""Only something small fills so many zones, so a change in its amplitude is the beam's."""
FAINT = 10 ** (-30 / 10)
"""An echo this faint beside the strongest may be the room's, and is often several things at once.
Its focus refuses a reading only by speaking against it."""
ROOM_BEHIND = 2
"""The room is usually so many times as far away as the scene."""
OUTSHONE = 10 ** (-20 / 10)
"""An echo this faint beside the scene need not lie in the scene's period."""

# How far a focus is off. These were fitted to 2,000 closed-form scenes.

TAILS = 4
"""The error in the log of its distance follows Student's law with so many degrees of freedom."""
LEAST_ERROR, NOISY_ERROR = 0.15, 0.6
"""The scale of that error, in half widths of its span: the first, plus the second over the root of
its significance."""
RANGE_ERROR = 0.02
"""An apparent range is off by this share of a range cell and a depth of focus."""
SPURIOUS = 0.5
"""The chance that it shows nothing, not even the sign. This falls as its significance squared."""
GLINTING, FARTHEST_GLINT = 0.3, 4
"""The chance that it is a smooth face's glint, which focuses at up to so many times its range. This
falls likewise."""
GLINT_LEAD = 0.05
"""A glint stands far over the noise, yet leads the other sign by little. So in ruling a glint out,
each so much of lead counts for no more than one of significance."""
CONVEX, CURVED = 0.005, 4 / 3
"""The chance that it is the centre of a convex body, at up to so many times the face's range."""

# How usual a hypothesis is, before the scan is looked at.

NEAREST_M, BENCH_M = 5e-4, 3.0
"""Every octave of range between these is as likely. Few benches are longer."""
CABLED, MISSTATED = 0.35, 0.01
"""The chance of a delay where none is stated, and of another where one is."""
USUAL_CABLE_M = 0.4
"""Half of all delays are shorter, as range."""
HEARD_ANTENNA, ANTENNA_M = 0.5, 0.02
"""The chance that the antenna has an echo of its own, and that echo's mean range."""
NEAREST_FACE = 1 / 3
"""A flat echo is the scene's only beyond this share of the way to the echo in focus."""
STRAY_FACES, OFF_SCENE = 0.1, 0.1
"""Flat echoes of other things, in each metre; and the share of that which is left for the strongest
one if it lies along the cable or far behind the scene."""
EMBEDDED, ONE_FACE = 0.2, 0.1
"""The odds that an echo comes from inside a material, and the chance that no back face is heard."""
USUAL_DEPTH, MOST_PERMITTIVITY = 0.25, 12
"""Its mean apparent depth, as a share of its range. Every octave of permittivity up to the second
is as likely."""

# What is taken.

CLEAR_WIN = 0.96
"""A reading needs this chance. Between 0.92 and 0.97, more are refused and fewer are wrong."""
VISIBLE_BLUR = 1 / 3
"""An overlooked delay of this share of the depth of focus can halve a point's power. A reading with
no delay is not taken if such a one is more likely than not."""
USUAL_REACH_M = 2.0
"""Most scenes are nearer. Where no focus decides, a lone reading as near as this is taken."""
SIGN_ODDS = 10
"""Nor is the usual sign taken if the other would put the scene this many times nearer."""
