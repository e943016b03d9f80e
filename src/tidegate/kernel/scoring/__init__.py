"""Kernels that score rows with forests and linear models."""
