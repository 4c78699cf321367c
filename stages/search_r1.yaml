# Search-R1: the reader reasons, searches and answers between tags. Each search is by cosine.
search_r1: true
top_k: 5
