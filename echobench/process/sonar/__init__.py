"""Sonar in air: from a recording to echoes, their ranges and their features."""
