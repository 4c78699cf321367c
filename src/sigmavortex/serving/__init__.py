"""`sigmavortex serve`: a system's search behind the protocol of Search-R1's retrieval server."""
