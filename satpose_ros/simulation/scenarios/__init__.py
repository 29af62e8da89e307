"""Seeded sets of stills, and flights."""
