# The top 5 by BM25.
retriever: bm25
rfg.top_m: 5
