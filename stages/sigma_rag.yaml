# σ-RAG: cosine, the significance gate, and the top 5 of what passes.
sigma: true
rfg.top_m: 5
