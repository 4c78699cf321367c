# The fused top 20, ordered by a cross-encoder; the top 5.
retriever: hybrid
rerank: true
top_k: 5
