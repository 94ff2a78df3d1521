"""Scores of one meeting's minutes against its references."""
