"""The beam search, and each of its rules in a piece of its own."""
