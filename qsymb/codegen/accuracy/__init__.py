"""Whether floats suffice at a point, and the arithmetic with more digits where they do not."""
