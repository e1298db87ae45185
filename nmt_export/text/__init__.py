"""Text in and out, free of any engine."""
