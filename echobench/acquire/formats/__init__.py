"""Other programs' files: text tables, Touchstone, and containers of arrays."""
