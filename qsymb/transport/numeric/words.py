"""The map between arrays and sums of Pauli words or Clifford blades.

Every word and blade is a phase times X^x Z^z, for bit masks x and z over the qubits: the signed
permutation that sends the basis vector r to (−1)^(z·r) times the basis vector r xor x.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import scipy

from qsymb.core import check_memory

Word = tuple[complex, int, int]


class Words:
    """A basis of words, named by keys. Each word is a unitary `dimension` × `dimension` matrix.

    >>> words = pauli_words(1)
    >>> words.to_array({"I": 0.5, "Z": 0.25}).real
    array([[0.75, 0.  ],
           [0.  , 0.25]])
    >>> words.to_terms(np.array([[0, 1], [1, 0]]))
    {'X': (1+0j)}
    """

    def __init__(self, qubits: int, keys: Iterable[Any], words: Iterable[Word]) -> None:
        self.dimension = 2**qubits
        self.keys = tuple(keys)
        self._positions = {key: position for position, key in enumerate(self.keys)}
        self._phases, self._x, self._z = map(np.array, zip(*words, strict=True))

    def _signs(self, z: np.ndarray) -> np.ndarray:
        return 1.0 - 2 * (np.bitwise_count(z[..., None] & np.arange(self.dimension)) & 1)

    def sparse(self, key: Any) -> Any:
        """Return one word as a SciPy sparse array."""
        at, columns = self._positions[key], np.arange(self.dimension)
        entries = self._phases[at] * self._signs(self._z[at])
        return scipy.sparse.csr_array((entries, (columns ^ self._x[at], columns)), dtype=complex)

    def combine(self, keys: Iterable[Any], coefficients: Any) -> np.ndarray:
        """Return Σ_k coefficients[..., k] · word(keys[k]), of shape (..., d, d)."""
        at = np.array([self._positions[key] for key in keys], dtype=int)
        coefficients = np.asarray(coefficients, dtype=complex) * self._phases[at]
        columns = np.arange(self.dimension)
        array = np.zeros((*coefficients.shape[:-1], self.dimension, self.dimension), complex)
        for x in np.unique(self._x[at]):
            chosen = self._x[at] == x
            signs = self._signs(self._z[at[chosen]])
            array[..., columns ^ x, columns] = coefficients[..., chosen] @ signs
        return array

    def coefficients(self, array: np.ndarray) -> np.ndarray:
        """Return the coefficient of every word, in the order of `keys`, on the last axis."""
        columns = np.arange(self.dimension)
        table = array[..., columns[:, None] ^ columns, columns] @ self._signs(columns)
        return table[..., self._x, self._z] / (self._phases * self.dimension)

    def to_array(self, terms: Mapping[Any, complex]) -> np.ndarray:
        """Return the matrix of `{key: coefficient}`."""
        return self.combine(terms, list(terms.values()))

    def to_terms(self, array: np.ndarray) -> dict[Any, complex]:
        """Return `{key: coefficient}` for a matrix, without the terms that are only rounding."""
        values = self.coefficients(array)
        kept = np.flatnonzero(abs(values) > 1e-15 * abs(values).max())
        return {self.keys[at]: complex(values[at]) for at in kept}


_LETTERS: dict[str, Word] = {"I": (1, 0, 0), "X": (1, 1, 0), "Y": (1j, 1, 1), "Z": (1, 0, 1)}


def _spell(letters: str) -> Word:
    phase, x, z = 1 + 0j, 0, 0
    for factor, flip, sign in map(_LETTERS.__getitem__, letters):
        phase, x, z = phase * factor, 2 * x + flip, 2 * z + sign
    return phase, x, z


def _multiply(a: Word, b: Word) -> Word:
    return a[0] * b[0] * (-1) ** (a[2] & b[1]).bit_count(), a[1] ^ b[1], a[2] ^ b[2]


def _check_qubits(qubits: int) -> None:
    check_memory(f"A basis on {qubits} qubits", 1024 * 4**qubits, "Use a smaller algebra.")


@lru_cache(maxsize=8)
def pauli_words(n: int) -> Words:
    """Return the Pauli words on n qubits, keyed by text such as "XZ", in IXYZ order."""
    _check_qubits(n)
    keys = ["".join(letters) for letters in product("IXYZ", repeat=n)]
    return Words(n, keys, map(_spell, keys))


def _generators(n: int) -> list[str]:
    """Spell the generators of Cl(n). For odd n they are block diagonal, with opposite blocks."""
    m = n // 2
    chain = ["Z" * k + letter + "I" * (m - k - 1) for k in range(m) for letter in "XY"]
    return chain if n % 2 == 0 else ["Z" + word for word in [*chain, "Z" * m]]


def _blades(generators: list[str]) -> Words:
    _check_qubits(len(generators[0]))
    blades: list[Word] = [(1, 0, 0)]
    for generator in map(_spell, generators):
        blades += [_multiply(blade, generator) for blade in blades]
    return Words(len(generators[0]), range(len(blades)), blades)


@lru_cache(maxsize=8)
def clifford_words(n: int) -> Words:
    """Return the blades of Cl(n) as matrices of size 2^⌈n/2⌉, keyed by bit mask.

    Bit j stands for Q_(j+1), and a blade is the product of its generators in rising order.

    >>> words = clifford_words(3)
    >>> words.to_terms(words.to_array({0b100: 1}) @ words.to_array({0b001: 1}))
    {5: (-1+0j)}
    """
    return _blades(_generators(n))


@lru_cache(maxsize=8)
def full_clifford_words(n: int) -> Words:
    """Return the blades of Cl(n) in Becker and Li's matrices of size 2^n, with the same keys."""
    return _blades(["Z" * j + "X" + "I" * (n - j - 1) for j in range(n)])


def grading_unitary(n: int) -> np.ndarray:
    """Return the P with Γ(A) = P A P for the matrices of `clifford_words(n)`."""
    letters = "X" + "I" * (n // 2) if n % 2 else "Z" * (n // 2)
    return Words(len(letters), [0], [_spell(letters)]).to_array({0: 1})
