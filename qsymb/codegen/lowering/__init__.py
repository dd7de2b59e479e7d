"""From SymPy expressions to the graph: real and complex values, and their branches."""
