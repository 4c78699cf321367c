"""Schemas, scorers, statistics and reports, from the Parquet tables alone. No torch, no Ray."""
