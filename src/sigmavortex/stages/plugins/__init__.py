"""Running a user's own stages, retriever and metrics."""
