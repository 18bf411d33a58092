"""The pipeline: block, compare, score, assign, explain."""
