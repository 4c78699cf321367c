"""The eight stages and the baselines, over blocks of questions. No Ray, no model code, no files."""
