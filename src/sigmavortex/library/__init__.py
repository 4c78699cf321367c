"""The library: questions on one's own documents, and jobs and their results from Python."""
