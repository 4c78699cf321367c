"""Where a model's files come from, and where this machine keeps them."""
