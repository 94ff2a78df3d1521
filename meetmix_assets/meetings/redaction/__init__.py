"""Replacing people's names, e-mail addresses and phone numbers with stand-ins."""
