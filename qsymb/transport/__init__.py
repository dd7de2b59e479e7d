"""Calculi, models and optimal transport of quantum states."""

from qsymb.transport.calculi import Depolarizing, Fermionic, Lindblad, MarkovChain
from qsymb.transport.calculus import Calculus
from qsymb.transport.channel import Channel
from qsymb.transport.density import DensityModel
from qsymb.transport.laplacian import Laplacian
from qsymb.transport.model import Model
from qsymb.transport.numeric import StatePath, bridge, distance, distance_matrix, geodesic

__all__ = [
    "Calculus",
    "Channel",
    "DensityModel",
    "Depolarizing",
    "Fermionic",
    "Laplacian",
    "Lindblad",
    "MarkovChain",
    "Model",
    "StatePath",
    "bridge",
    "distance",
    "distance_matrix",
    "geodesic",
]
