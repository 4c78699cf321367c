"""Building, naming and importing the index of a corpus."""
