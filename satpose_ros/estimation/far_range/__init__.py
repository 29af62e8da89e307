"""Bearings to a target that is too far away for a pose: a point of light among the stars."""
