"""Readers of question and corpus files."""
