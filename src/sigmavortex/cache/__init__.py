"""Stored model calls and searches, and pruning them."""
