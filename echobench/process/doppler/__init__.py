"""Micro-Doppler: from a radar's I + jQ to spectra, the body's line, and features of the gait."""
