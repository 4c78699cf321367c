"""Finding passages by their words and names: the fields, their postings, and BM25."""
