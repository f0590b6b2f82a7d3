"""Designs, fits and predictions."""
