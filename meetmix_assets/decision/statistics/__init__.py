"""Means, intervals and tests over meetings, series and seeds. This package knows no metric and no system."""
