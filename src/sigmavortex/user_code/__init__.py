"""Importing a user's Python, wherever it has to run."""
