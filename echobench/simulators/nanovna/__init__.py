"""Pocket network analysers: their flawed hardware, and the two protocols that they speak."""
