# The top 5 by BM25.
retriever: bm25
top_k: 5
