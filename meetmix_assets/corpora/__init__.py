"""Corpora, from their publishers' formats or the user's, to one shape of meeting."""
