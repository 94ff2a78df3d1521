"""The layouts of transcript files. Each product's layout is a small reader, and `registry.py` lists them."""
