"""Arrays in, arrays out, for depth cameras.

A clip is (frames, rows, columns, 2): radial distance in metres, and amplitude. The distance is
NaN where a reading is invalid, and the amplitude is NaN too where it is saturated.

lens        rays, undistortion and checkerboard calibration
history     each pixel's mean and noise over time
transforms  the paper's features of a pixel's history
surface     the default's features of a patch, free of distance, angle and shutter
regions     surfaces that hang together, and votes within them
change      whether two sets of frames show the same scene
"""
