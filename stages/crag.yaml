# CRAG by prompting, from the top 5 by cosine. The corpus stands in for the web.
crag: true
top_k: 5
