"""Runs work on blocks through Dask, within a memory budget."""
