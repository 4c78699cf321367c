# Self-RAG by prompting, from the top 5 by cosine.
self_rag: true
top_k: 5
