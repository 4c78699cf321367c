"""The search for chains of evidence, and the features by which it ranks candidates."""
