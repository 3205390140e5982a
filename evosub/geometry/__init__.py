"""Subspaces, spaces and similarities: NumPy in, NumPy out."""
