"""Stage a SavedModel, verify it, and give it its version number."""
