"""Scans that were measured elsewhere: which numbers are sweeps, frequencies and positions."""
