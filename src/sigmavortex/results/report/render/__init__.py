"""How tables and figures are written: a file per medium."""
