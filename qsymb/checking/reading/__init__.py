"""Reading LaTeX, typed text and Mathematica input."""
