"""Clifford and Pauli algebras, whose basis vectors are Pauli strings."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from qsymb.algebra.base import Algebra
from qsymb.algebra.element import POWERS_OF_I, Element
from qsymb.core import InvalidInput, as_count, check_memory, check_size
from qsymb.scalars import Scalar, to_scalar, total

MAX_GENERATORS = 128
_PHASES = np.array([1, 1j, -1, -1j])
# The string iᵏ·XˣZᶻ as (x, z, k), the first qubit in the highest bit; integers or arrays of them.
String = tuple[Any, Any, Any]


def _walsh_hadamard(table: np.ndarray) -> np.ndarray:
    """Return Σ_z (−1)^(z·c) table[..., z] for each c."""
    shape = table.shape
    for bit in range(shape[-1].bit_length() - 1):
        pairs = table.reshape(-1, 2, 2**bit)
        table = np.stack([pairs[:, 0] + pairs[:, 1], pairs[:, 0] - pairs[:, 1]], axis=1)
    return table.reshape(shape)


class WordAlgebra(Algebra):
    """An algebra in which basis vectors square to ±1 and commute or anticommute."""

    @abstractmethod
    def factors(self, compact: bool) -> Sequence[String]:
        """Return the string of the key 2ʲ for each bit j."""

    @abstractmethod
    def product(self, a: int, b: int) -> tuple[int, int]: ...

    @property
    def identity_keys(self) -> Sequence[int]:
        return (0,)

    def strings(self, keys: np.ndarray, compact: bool) -> String:
        x, z, phase = np.zeros((3, len(keys)), dtype=np.int64)
        for bit, (next_x, next_z, next_phase) in enumerate(self.factors(compact)):
            present = keys >> bit & 1
            phase += present * (next_phase + 2 * np.bitwise_count(z & next_x))
            x, z = x ^ present * next_x, z ^ present * next_z
        return x, z, phase % 4

    def entries(self, key: int) -> Iterator[tuple[int, int, int]]:
        x, z, phase = (int(part[0]) for part in self.strings(np.array([key]), compact=False))
        for column in range(self.dimension):
            yield column ^ x, column, (phase + 2 * (z & column).bit_count()) % 4

    def exact_terms(self, matrix: sp.ImmutableMatrix) -> dict[int, Scalar]:
        values = {place: to_scalar(entry) for place, entry in matrix.todok().items()}
        flips = np.array([row ^ column for row, column in values])
        every = np.arange(self.basis_size)
        return {
            key: total(
                values[row, column] * POWERS_OF_I[-phase]
                for row, column, phase in self.entries(key)
                if (row, column) in values
            )
            / self.dimension
            for key in every[np.isin(self.strings(every, compact=False)[0], flips)].tolist()
        }

    def pack(self, keys: np.ndarray, values: np.ndarray, compact: bool = True) -> np.ndarray:
        side = self.array_dimension if compact else self.dimension
        check_memory(f"A matrix of {self}", 48 * side**2, "Use a smaller algebra.")
        x, z, phase = self.strings(keys, compact)
        flips, which = np.unique(x, return_inverse=True)
        table = np.zeros((*values.shape[:-1], len(flips), side), complex)
        table[..., which, z] = values * _PHASES[phase]
        array, columns = np.zeros((*values.shape[:-1], side, side), complex), np.arange(side)
        array[..., flips[:, None] ^ columns, columns] = _walsh_hadamard(table)
        return array

    def unpack(self, array: np.ndarray, compact: bool = True) -> np.ndarray:
        columns = np.arange(array.shape[-1])
        x, z, phase = self.strings(np.arange(self.basis_size), compact)
        table = _walsh_hadamard(array[..., columns[:, None] ^ columns, columns])
        values = table[..., x, z] * _PHASES[-phase] / len(columns)
        # The transform leaves rounding where a coefficient is zero.
        noise = 4e-16 * np.abs(values).max(axis=-1, keepdims=True)
        real, imaginary = (np.where(abs(v) > noise, v, 0) for v in (values.real, values.imag))
        return real + 1j * imaginary

    def blocks(self, keys: Iterable[int]) -> list[Element]:
        keys = list(keys)
        blocks, generated = [self.one], {0}
        for key in keys:
            if key not in generated and all(self.commute(key, other) for other in keys):
                generated |= {key ^ known for known in generated}
                check_size("This spectrum", len(generated), 2**9, "blocks", "Use floats.")
                mirror = self.unit(key).scaled(POWERS_OF_I[self.product(key, key)[1] // 2])
                blocks = [p * (1 + side * mirror) / 2 for p in blocks for side in (1, -1)]
        return blocks

    def commute(self, a: int, b: int) -> bool:
        return self.product(a, b) == self.product(b, a)


@lru_cache(maxsize=4096)
def _crossings(key: int) -> int:
    """Return the bits that have an odd number of the key's bits above them."""
    mask = 0
    while key := key >> 1:
        mask ^= key
    return mask


class Clifford(WordAlgebra):
    """The algebra of n self-adjoint generators with QᵢQⱼ + QⱼQᵢ = 2δᵢⱼ, and the normalised trace.

    >>> Q1, Q2 = Clifford(2).generators
    >>> (1 + Q2) * Q1
    Q1 - Q1*Q2
    """

    graded = True

    def __init__(self, n: int) -> None:
        self.size = as_count(n, "n", 1)
        check_size("This algebra", n, MAX_GENERATORS, "generators", "Use fewer.")
        self.dimension = self.basis_size = 2**self.size
        self.array_dimension = 2 ** ((self.size + 1) // 2)
        self.basis_norm = 1

    @property
    def generators(self) -> tuple[Element, ...]:
        return tuple(self.unit(1 << j) for j in range(self.size))

    def indices(self, key: int) -> list[int]:
        return [j + 1 for j in range(self.size) if key >> j & 1]

    def product(self, a: int, b: int) -> tuple[int, int]:
        return a ^ b, ((_crossings(a) & b).bit_count() & 1) << 1

    def adjoint(self, key: int) -> tuple[int, int]:
        return key, -1 if key.bit_count() & 2 else 1

    def order(self, key: int) -> tuple[int, list[int]]:
        return key.bit_count(), self.indices(key)

    def symbol(self, key: int, latex: bool) -> str:
        if latex:
            return " ".join(f"Q_{{{j}}}" for j in self.indices(key))
        return "*".join(f"Q{j}" for j in self.indices(key))

    def factors(self, compact: bool) -> list[String]:
        """Return Z…ZX on n qubits, as Becker and Li do, or Z…ZX and Z…ZY on half as many.

        For odd n the compact matrices are block diagonal, with opposite blocks.
        """
        if not compact:
            flips = [self.dimension >> (j + 1) for j in range(self.size)]
            return [(x, self.dimension - 2 * x, 0) for x in flips]
        side, pairs = self.array_dimension, self.size // 2
        flips = [1 << (pairs - 1 - k) for k in range(pairs)]
        chain = [(x, side - 2 * x + is_y * x, is_y) for x in flips for is_y in (0, 1)]
        return chain + [(0, side - 1, 0)] * (self.size % 2)


class Pauli(WordAlgebra):
    """Operators on n qubits in the basis of Pauli words, with the ordinary trace.

    >>> qubits = Pauli(2)
    >>> qubits["XZ"] * qubits["YZ"]
    I*ZI
    """

    def __init__(self, n: int) -> None:
        self.size = as_count(n, "n", 1)
        check_size("This algebra", n, MAX_GENERATORS, "qubits", "Use fewer.")
        self.dimension = self.array_dimension = self.basis_norm = 2**self.size
        self.basis_size = 4**self.size
        self._low_bits = self.basis_size // 3

    def __getitem__(self, word: str) -> Element:
        letters = word.upper().replace(" ", "") if isinstance(word, str) else ""
        if len(letters) != self.size or set(letters) - set("IXYZ"):
            raise InvalidInput(
                f"A word of {self} has {self.size} of the letters I, X, Y and Z; {word!r} has not."
            )
        return self.unit(int(letters.translate(str.maketrans("IXYZ", "0123")), 4))

    def _flips_and_signs(self, key: Any) -> tuple[Any, Any]:
        z = key >> 1 & self._low_bits
        return z ^ (key & self._low_bits), z

    def product(self, a: int, b: int) -> tuple[int, int]:
        # A word is i^|x∧z|·XˣZᶻ, and its key has a base-4 digit for each letter.
        (ax, az), (bx, bz) = self._flips_and_signs(a), self._flips_and_signs(b)
        ys = (ax & az).bit_count() + (bx & bz).bit_count() - ((ax ^ bx) & (az ^ bz)).bit_count()
        return a ^ b, (ys + 2 * (az & bx).bit_count()) % 4

    def adjoint(self, key: int) -> tuple[int, int]:
        return key, 1

    def symbol(self, key: int, latex: bool) -> str:
        word = "".join("IXYZ"[key >> 2 * j & 3] for j in reversed(range(self.size)))
        return "" if key == 0 else rf"\mathrm{{{word}}}" if latex else word

    def factors(self, compact: bool) -> list[String]:
        return [(1 << j, is_y << j, is_y) for j in range(self.size) for is_y in (0, 1)]

    def strings(self, keys: np.ndarray, compact: bool) -> String:
        x, z, _ = super().strings(keys, compact)
        return x, z, np.bitwise_count(x & z).astype(np.int64) % 4
