"""Gold labels and qrels, and how they are found among a corpus's passages."""
