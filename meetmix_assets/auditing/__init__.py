"""What is wrong with a study's meetings, found before any GPU time."""
