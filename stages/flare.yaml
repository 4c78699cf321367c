# FLARE: a search for the top 5 by cosine wherever the next sentence's draft is unsure.
flare: true
rfg.top_m: 5
