"""The survey: a few dozen full sweeps, from which a quicker plan is written."""
