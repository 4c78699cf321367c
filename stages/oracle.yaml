# The reader on the gold passages: a ceiling, not a system.
retriever: oracle
top_k: null
