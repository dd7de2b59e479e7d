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
from qsymb.transport.numeric.space import Space
from qsymb.transport.numeric.words import Words, clifford_words, full_clifford_words, pauli_words

__all__ = [
    "NumericCalculus",
    "NumericLaplacian",
    "Space",
    "Words",
    "clifford_space",
    "clifford_words",
    "depolarizing",
    "fermionic",
    "from_collapse_operators",
    "full_clifford_words",
    "implementing_unitary",
    "lindblad",
    "markov_chain",
    "pauli_words",
]
