"""What words mean: CLDR's vocabulary in `cldr.json`, and the little that CLDR lacks."""
