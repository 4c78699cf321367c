"""What became of one question, as `explain`, the diff page and the export tell it."""
