"""Decisions, actions and figures: which facts of a reference they are, and what minutes made of them."""
