"""Reading public corpora and users' corpora into one common `Meeting` format."""
