"""Which scores can be trusted, which system leads, and how sure that is. Every surface only renders this."""
