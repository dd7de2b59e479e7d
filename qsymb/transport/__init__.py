"""Calculi, models and optimal transport of quantum states."""

from qsymb.transport.calculi import Depolarizing, Fermionic, Lindblad, MarkovChain
from qsymb.transport.calculus import Calculus
from qsymb.transport.channel import Channel
from qsymb.transport.laplacian import Laplacian
from qsymb.transport.model import Model

__all__ = [
    "Calculus",
    "Channel",
    "Depolarizing",
    "Fermionic",
    "Laplacian",
    "Lindblad",
    "MarkovChain",
    "Model",
]
