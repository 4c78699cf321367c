# IRCoT: a search with each sentence of reasoning, from the top 5 by cosine.
ircot: true
rfg.top_m: 5
