"""Building and searching the shards of a corpus."""
