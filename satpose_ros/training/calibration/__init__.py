"""Fitting a bundle's covariance and confidence to frames with ground truth."""
