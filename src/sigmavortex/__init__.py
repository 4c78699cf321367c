"""Batch evaluation of retrieval-augmented QA."""

__version__ = "0.1.0"
