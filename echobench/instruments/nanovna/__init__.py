"""Pocket network analysers on a USB serial port, which speak one of two protocols."""
