"""Fitting the weights of the `calibrated` profile on labelled questions."""
