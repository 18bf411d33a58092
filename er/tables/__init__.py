"""Files in, results out, and what each column holds."""
