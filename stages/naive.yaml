# The top 5 by cosine.
rfg.top_m: 5
