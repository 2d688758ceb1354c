"""Data sets, splits, models, metrics and model files, shared by all rigs."""
