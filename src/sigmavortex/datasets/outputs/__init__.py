"""The files that other tools wrote: their answers and their rankings."""
