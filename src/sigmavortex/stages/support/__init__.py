"""Measuring whether a context supports an answer, for the judge and for the FV of `calibrated`."""
