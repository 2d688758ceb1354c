"""Scans of objects on a turntable: where its axis is, and their image in their own frame."""
