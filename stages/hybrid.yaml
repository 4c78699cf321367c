# Reciprocal rank fusion of cosine and BM25; the top 5.
retriever: hybrid
top_k: 5
