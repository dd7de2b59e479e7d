"""Quantum transport in closed form, on elements with exact coefficients."""
