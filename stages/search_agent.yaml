# A chat model that searches by calling a tool. Each search is by cosine.
search_agent: true
top_k: 5
