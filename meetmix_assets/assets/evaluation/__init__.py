"""The assets that write minutes and score them."""
