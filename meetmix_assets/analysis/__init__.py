"""Statistics over meetings' scores: intervals, contrasts and advice."""
