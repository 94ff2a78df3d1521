"""The five public corpora: where to get each one, and how to read its publisher's format."""
