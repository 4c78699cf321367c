"""Waiting for many things at once, batching them, and telling their costs apart."""
