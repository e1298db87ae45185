"""Export many runs with many options, and rank the exports. Only its workers load an engine."""
