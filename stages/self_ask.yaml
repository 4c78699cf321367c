# Self-Ask: follow-up questions, each answered from the top 3 by cosine.
self_ask: true
top_k: 5
