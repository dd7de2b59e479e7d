"""The arrays that stand for operators, and the linear algebra that they all share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from qsymb.core import EPSILON, InvalidInput, as_array
from qsymb.transport.means import logarithmic, on_arrays

# A state may miss its trace, its symmetry or positivity by this much, relative to its size.
ROUNDING = 1e-10


def dagger(matrices: np.ndarray) -> np.ndarray:
    """Return the adjoint on the last two axes."""
    return matrices.conj().swapaxes(-1, -2)


def hermitian_part(matrices: np.ndarray) -> np.ndarray:
    """Return (A + A*)/2 on the last two axes."""
    return (matrices + dagger(matrices)) / 2


@dataclass(frozen=True)
class Space:
    """An algebra of `count` diagonal blocks, each `size` × `size`, with trace `scale` · tr.

    A full matrix algebra is one block, and Cl(n) for odd n is two. Elements are complex square
    matrices, except that with `vectors` the blocks are numbers and an element is the list of them.
    Every method broadcasts over leading axes.
    """

    size: int
    count: int = 1
    scale: float = 1.0
    vectors: bool = False

    @property
    def dimension(self) -> int:
        """The side of a matrix, or the length of a vector."""
        return self.size * self.count

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one element."""
        return (self.dimension,) * (1 if self.vectors else 2)

    @property
    def axes(self) -> tuple[int, ...]:
        """The axes of one element."""
        return (-1,) if self.vectors else (-2, -1)

    @property
    def one(self) -> np.ndarray:
        """The identity."""
        return np.ones(self.dimension) if self.vectors else np.eye(self.dimension)

    def spread(self, numbers: Any) -> np.ndarray:
        """Return one number for each element in the shape that multiplies elements."""
        return np.expand_dims(numbers, self.axes)

    def flatten(self, a: np.ndarray) -> np.ndarray:
        """Return each element as one row."""
        return a if self.vectors else a.reshape(*a.shape[:-2], self.dimension**2)

    def inner(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Return ⟨a, b⟩, the trace of a* b."""
        return self.scale * np.vecdot(self.flatten(a), self.flatten(b))

    def trace(self, a: np.ndarray) -> np.ndarray:
        """Return the algebra's own trace."""
        return self.inner(self.one, a)

    def traceless(self, a: np.ndarray) -> np.ndarray:
        """Return a less its multiple of the identity."""
        return a - self.spread(self.trace(a) / (self.scale * self.dimension)) * self.one

    def blocks(self, a: np.ndarray) -> np.ndarray:
        """Return the diagonal blocks, of shape (..., count, size, size)."""
        if self.vectors:
            return a[..., None, None]
        split = a.reshape(*a.shape[:-2], self.count, self.size, self.count, self.size)
        return np.einsum("...iaib->...iab", split)

    def join(self, blocks: np.ndarray) -> np.ndarray:
        """Return the element with these blocks."""
        if self.vectors:
            return blocks[..., 0, 0]
        if self.count == 1:
            return blocks[..., 0, :, :]
        joined = np.zeros(blocks.shape[:-3] + self.shape, blocks.dtype)
        self.blocks(joined)[...] = blocks
        return joined

    def eigh(self, a: np.ndarray, snap: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Return the eigenvalues (..., dimension), block by block, and the unitary of eigenvectors.

        With `snap`, eigenvalues that are only rounding become 0: the log mean tells 1e-17 from 0.
        """
        blocks = self.blocks(a)
        values, vectors = np.linalg.eigh(blocks)
        if snap:
            noise = 4 * EPSILON * np.sqrt(self.size) * values[..., -1:]
            mixed = np.count_nonzero(vectors, axis=-2) > 1
            values = np.where(values > noise * mixed, values, 0)
        return values.reshape(*values.shape[:-2], self.dimension), self.join(vectors)

    def eigenvalues(self, a: np.ndarray) -> np.ndarray:
        """Return the eigenvalues as they are computed, of shape (..., dimension)."""
        values = np.linalg.eigvalsh(self.blocks(a))
        return values.reshape(*values.shape[:-2], self.dimension)

    def compose(self, values: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Return the element with this eigensystem."""
        return values if self.vectors else (vectors * values[..., None, :]) @ dagger(vectors)

    def log(self, a: np.ndarray) -> np.ndarray:
        """Return the logarithm on the support of a positive element, and 0 on its kernel."""
        values, vectors = self.eigh(a)
        return self.compose(np.log(np.where(values > 0, values, 1)), vectors)

    def log_derivative(self, a: np.ndarray, change: np.ndarray) -> np.ndarray:
        """Return the derivative of the logarithm at a positive element, along `change`."""
        values, vectors = self.eigh(a)
        values, frame = values.reshape(*values.shape[:-1], self.count, -1, 1), self.blocks(vectors)
        means = on_arrays(logarithmic, values, values.mT)
        inner = dagger(frame) @ self.blocks(change) @ frame / means
        return self.join(frame @ inner @ dagger(frame))

    def relative_entropy(self, rho: np.ndarray, log_other: np.ndarray) -> np.ndarray:
        """Return S(ρ‖other) as a sum of positive terms, so that it stays accurate near zero."""
        (values, ours), (logs, theirs) = self.eigh(rho), self.eigh(log_other, snap=False)
        overlaps = abs(dagger(self.blocks(ours)) @ self.blocks(theirs)) ** 2
        values = values.reshape(*values.shape[:-1], self.count, self.size, 1)
        logs = logs.reshape(*logs.shape[:-1], self.count, 1, self.size)
        values = np.maximum(values, 1e-300)
        gaps = np.log(values) - logs
        return self.scale * (overlaps * values * (gaps + np.expm1(-gaps))).sum(axis=(-3, -2, -1))

    def is_faithful(self, rho: np.ndarray) -> np.ndarray:
        """Say whether no eigenvalue is zero."""
        return self.eigh(rho)[0].min(axis=-1) > 0

    @cached_property
    def basis(self) -> np.ndarray:
        """An orthonormal basis of the traceless self-adjoint elements."""
        diagonals = scipy.linalg.helmert(self.dimension) / np.sqrt(self.scale)
        if self.vectors:
            return diagonals
        rows, columns = np.nonzero(np.triu(self.join(np.ones((self.count,) + (self.size,) * 2)), 1))
        units = np.zeros((len(rows), *self.shape))
        units[np.arange(len(rows)), rows, columns] = np.sqrt(2 / self.scale)
        parts = [diagonals[:, None] * self.one, hermitian_part(units), hermitian_part(1j * units)]
        return np.concatenate(parts)

    def coordinates(self, a: np.ndarray) -> np.ndarray:
        """Return the components along `basis` of a self-adjoint element."""
        return self.scale * (self.flatten(a).conj() @ self.flatten(self.basis).T).real

    def element(self, coordinates: np.ndarray) -> np.ndarray:
        """Return the traceless element with these components along `basis`."""
        return (coordinates @ self.flatten(self.basis)).reshape(coordinates.shape[:-1] + self.shape)

    def operator(self, value: Any, name: str) -> np.ndarray:
        """Return `value` as a finite array of elements, or raise `InvalidInput`."""
        array = as_array(value, name, float if self.vectors else complex)
        if array.shape[-len(self.shape) :] != self.shape:
            raise InvalidInput(f"{name} must have shape {self.shape}, not {array.shape}.")
        return array

    def self_adjoint(self, value: Any, name: str) -> np.ndarray:
        """Return `value` as self-adjoint elements, with rounding removed."""
        array = self.operator(value, name)
        symmetric = self.join(hermitian_part(self.blocks(array)))
        miss = abs(array - symmetric).max(axis=self.axes)
        if (miss > ROUNDING * abs(array).max(axis=self.axes)).any():
            raise InvalidInput(
                f"{name} is not self-adjoint: it differs from its adjoint by {2 * miss.max():.3g}."
            )
        return symmetric

    def positive(self, value: Any, name: str) -> np.ndarray:
        """Return `value` as positive semidefinite elements, with rounding removed."""
        array = self.self_adjoint(value, name)
        values = self.eigenvalues(array)
        least = values.min(axis=-1)
        if (least < -ROUNDING * values.max(axis=-1)).any():
            noun = "entry" if self.vectors else "eigenvalue"
            raise InvalidInput(f"{name} has the negative {noun} {least.min():.6g}; it is no state.")
        if (least < 0).any():
            return np.where(self.spread(least < 0), self.compose(*self.eigh(array)), array)
        return array

    def check_trace(self, array: np.ndarray, name: str) -> None:
        """Raise `InvalidInput` unless every element has trace 1."""
        traces = np.ravel(self.trace(array).real)
        wrong = traces[abs(traces - 1) > ROUNDING]
        if wrong.size:
            noun = "sum" if self.vectors else "trace" if self.scale == 1 else "normalised trace"
            raise InvalidInput(f"{name} has {noun} {wrong[0]:.12g}, not 1. Divide it by that.")

    def state(self, value: Any, name: str) -> np.ndarray:
        """Return `value` as states, or raise `InvalidInput` with the reason that it is none.

        >>> Space(2).state([[1, 0], [0, 1]], "rho")
        Traceback (most recent call last):
        qsymb.core.errors.InvalidInput: rho has trace 2, not 1. Divide it by that.
        """
        array = self.positive(value, name)
        self.check_trace(array, name)
        return array
