"""Finding problems in a study's meetings before any GPU time is spent."""
