"""Build the inference graph: text, encoder, search, text. Core TensorFlow ops only."""
