"""Question files in their many layouts, with their answers and paragraphs."""
