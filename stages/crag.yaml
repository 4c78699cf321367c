# CRAG by prompting, from the top 5 by cosine. The corpus stands in for the web.
crag: true
rfg.top_m: 5
