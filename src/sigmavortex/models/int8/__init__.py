"""The int8 engines for a CPU, and the conversion of a model for them."""
