"""Series that take the 0/0 out of a formula before it becomes a graph."""
