"""The assets that draw mixtures and train adapters on them."""
