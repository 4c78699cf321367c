# The reader alone, with no passages.
retriever: none
