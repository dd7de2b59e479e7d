"""The graph of real operations that every target is printed from, and its table of functions."""
