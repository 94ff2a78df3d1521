"""Prompts, chat encoding, and the engines behind one protocol. Importing this package loads no torch."""
