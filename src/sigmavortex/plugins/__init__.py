"""Users' own functions: finding their source, shipping it to the workers, and calling them."""
