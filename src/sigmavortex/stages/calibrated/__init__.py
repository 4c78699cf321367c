"""The `calibrated` profile: the same eight stages, with methods that find multi-hop evidence."""
