"""Export many runs with many options, and rank the exports. Only workers import TensorFlow."""
