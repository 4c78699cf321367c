# The reader on the gold passages: a ceiling, not a system.
retriever: oracle
rfg.top_m: null
