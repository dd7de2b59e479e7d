"""Gaussian states, their gates and mixtures, and their optimal transport."""

from qsymb.gaussian.state import GaussianState

__all__ = ["GaussianState"]
