"""Finds objects in SAR scans: `survey` forms the volume, and the other modules search it."""
