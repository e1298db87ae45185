"""Cells, attention, the encoder and the decoders, over ids and arrays."""
