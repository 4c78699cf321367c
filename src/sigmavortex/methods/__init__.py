"""Baselines that talk to the reader. Each is a plain function of one question, which users can copy."""
