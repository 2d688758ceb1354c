"""Several scans as one aperture: aligned where they overlap, and weighted for density."""
