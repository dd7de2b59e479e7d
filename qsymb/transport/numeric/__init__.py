"""Quantum transport on arrays. `calculus` describes how operators and fields are represented."""

from qsymb.transport.numeric.calculus import NumericCalculus, NumericLaplacian
from qsymb.transport.numeric.chain import markov_chain
from qsymb.transport.numeric.collapse import from_collapse_operators
from qsymb.transport.numeric.constructors import (
    clifford_space,
    depolarizing,
    fermionic,
    implementing_unitary,
    lindblad,
)
from qsymb.transport.numeric.family import FunctionFamily
from qsymb.transport.numeric.learning import fit, model_bridge
from qsymb.transport.numeric.paths import StatePath, bridge, distance, distance_matrix, geodesic
from qsymb.transport.numeric.sources import FisherSource, WassersteinSource
from qsymb.transport.numeric.space import Space

__all__ = [
    "FisherSource",
    "FunctionFamily",
    "NumericCalculus",
    "NumericLaplacian",
    "Space",
    "StatePath",
    "WassersteinSource",
    "bridge",
    "clifford_space",
    "depolarizing",
    "distance",
    "distance_matrix",
    "fermionic",
    "fit",
    "from_collapse_operators",
    "geodesic",
    "implementing_unitary",
    "lindblad",
    "markov_chain",
    "model_bridge",
]
