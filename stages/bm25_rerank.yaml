# BM25's top 20, ordered by a cross-encoder; the top 5.
retriever: bm25
rerank: true
top_k: 5
