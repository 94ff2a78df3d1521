"""Statistics over meetings' scores."""
