"""Zarr stores of immutable panels, published by numbered commit records."""
