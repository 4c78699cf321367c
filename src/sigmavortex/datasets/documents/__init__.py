"""A user's own documents. Each format is read into the blocks that `chunks` cuts into passages."""

from sigmavortex.datasets.documents.sources import file_of, is_document_source, read_documents

__all__ = ["file_of", "is_document_source", "read_documents"]
