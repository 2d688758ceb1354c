"""Synthetic aperture radar with a network analyser on stages."""
