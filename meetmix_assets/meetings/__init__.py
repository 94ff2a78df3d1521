"""Reading meetings from public corpora and from users' files, auditing them, and pruning them."""
