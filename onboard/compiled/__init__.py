"""What every numba kernel shares: the decorator, its cache and a few numerical primitives."""
