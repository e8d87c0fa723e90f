"""Numba-compiled functions on arrays. Most release the GIL, so callers can run them in threads."""
