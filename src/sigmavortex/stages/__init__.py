"""The eight stages. What both profiles share is here, and `paper/` and `calibrated/` hold the rest."""
