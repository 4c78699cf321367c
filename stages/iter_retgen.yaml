# Iter-RetGen: three rounds of searching with the last answer, each for the top 5 by cosine.
iter_retgen: true
top_k: 5
