"""Families of classical densities on a line."""
