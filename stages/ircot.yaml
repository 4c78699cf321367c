# IRCoT: a search with each sentence of reasoning, from the top 5 by cosine.
ircot: true
top_k: 5
