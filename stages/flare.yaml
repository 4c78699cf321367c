# FLARE: a search for the top 5 by cosine wherever the next sentence's draft is unsure.
flare: true
top_k: 5
