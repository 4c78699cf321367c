# The top 5 by cosine.
top_k: 5
