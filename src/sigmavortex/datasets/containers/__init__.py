"""From the bytes of a file to its records: a module for each kind of file. None knows what a question is."""
