"""Putting a configuration's steps together, and running them over a block of questions."""
