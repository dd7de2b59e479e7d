"""Gaussian states, their gates and mixtures, and their optimal transport."""

from qsymb.gaussian.mixture import GaussianMixture
from qsymb.gaussian.model import GaussianModel
from qsymb.gaussian.path import GaussianPath
from qsymb.gaussian.state import GaussianState
from qsymb.gaussian.transport import bridge, distance, geodesic

__all__ = [
    "GaussianMixture",
    "GaussianModel",
    "GaussianPath",
    "GaussianState",
    "bridge",
    "distance",
    "geodesic",
]
