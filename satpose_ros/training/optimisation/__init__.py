"""Fitting the networks to those batches."""
