"""More digits without FLINT: a small machine for ball arithmetic, and programs for it."""
