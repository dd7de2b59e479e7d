"""Calculi, models and optimal transport of quantum states."""
