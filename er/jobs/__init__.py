"""Jobs that run for long: watching folders, and large batches."""
