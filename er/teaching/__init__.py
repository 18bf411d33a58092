"""`er train`: adapt the model to verdicts, judge it against the old one, and publish it."""
