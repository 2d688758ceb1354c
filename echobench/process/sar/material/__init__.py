"""Imaging inside a material: air up to a flat surface, and one permittivity behind it."""
