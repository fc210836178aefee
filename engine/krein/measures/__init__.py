"""How two objects differ. A measure sees two batches of objects and nothing of Dask or Zarr."""
