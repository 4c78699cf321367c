"""A run as it is stored: its columns, its files and its record."""
