# σ-RAG: cosine, the significance gate, and the top 5 of what passes.
sigma: true
top_k: 5
