"""Every parameter of a configuration, as checked and frozen values."""
