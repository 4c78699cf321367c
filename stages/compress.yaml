# The five sentences nearest to the question, of the top 5 passages by cosine.
compress: true
top_k: 5
