"""The sizes of GPUs, models and corpora, and the speeds that follow from them. Nothing here needs a network."""
