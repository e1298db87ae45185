"""Translate or score a file of any length in bounded memory, with output aligned to input."""
