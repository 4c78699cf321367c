"""The Ray executor. No other package imports Ray."""
