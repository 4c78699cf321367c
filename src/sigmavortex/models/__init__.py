"""Encoder, parser, reader and pair scorers: plain classes that know nothing of Ray."""
