# HyDE: the top 5 by cosine to the question and a passage that the reader makes up.
retriever: hyde
top_k: 5
