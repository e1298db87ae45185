"""Export a fork's own model class: build its graph, then run it inside ours, a row at a time."""
