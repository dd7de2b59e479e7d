"""Legendre polynomials on [0, 1], Gauss quadrature, and piecewise polynomial curves.

With P_k the orthonormal Legendre polynomials, the *bubbles* φ_k(s) = ∫₀ˢ P_k for k ≥ 1 vanish at
both ends and have orthonormal derivatives. A polynomial of degree d is held as its value at 0,
its d − 1 bubble coefficients, and its value at 1, in that order.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.polynomial.legendre import leggauss, legvander


def read_only(array: np.ndarray) -> np.ndarray:
    """Return a copy that is safe to cache and to share."""
    array = np.array(array, order="C")
    array.flags.writeable = False
    return array


@lru_cache(maxsize=64)
def gauss(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes and weights of Gauss-Legendre quadrature on [0, 1].

    >>> nodes, weights = gauss(3)
    >>> round(float(weights @ nodes**4), 12)
    0.2
    """
    nodes, weights = leggauss(count)
    return read_only((nodes + 1) / 2), read_only(weights / 2)


def basis(degree: int, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (1 − s, φ_1, …, φ_(degree−1), s) and their derivatives, each (len(s), degree + 1)."""
    plain = legvander(2 * s - 1, degree)
    norms = np.sqrt(2 * np.arange(1, degree) + 1)
    bubbles = (plain[:, 2:] - plain[:, :-2]) / (2 * norms)
    one = np.ones_like(s)
    return np.column_stack([1 - s, bubbles, s]), np.column_stack(
        [-one, plain[:, 1:-1] * norms, one]
    )


@lru_cache(maxsize=64)
def gauss_basis(degree: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `basis` at `count` Gauss nodes."""
    values, slopes = basis(degree, gauss(count)[0])
    return read_only(values), read_only(slopes)


@lru_cache(maxsize=256)
def piece_rows(pieces: int, degree: int) -> np.ndarray:
    """Return the rows of a spline's coefficients that each piece uses: (pieces, degree + 1)."""
    return read_only(degree * np.arange(pieces)[:, None] + np.arange(degree + 1))


@dataclass(frozen=True, eq=False)
class Spline:
    """A continuous curve that is a polynomial between each two `breaks`.

    `coefficients` has shape (pieces·degree + 1, p); neighbours share the row of their vertex.

    >>> corner = Spline.polygon(np.array([0, 0.5, 1]), np.array([[0.0, 0], [1, 0], [1, 1]]), 4)
    >>> corner(np.array([0.75]))
    array([[1. , 0.5]])
    """

    breaks: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def polygon(cls, breaks: np.ndarray, vertices: np.ndarray, degree: int) -> Spline:
        """Return the straight segments through `vertices`."""
        coefficients = np.zeros(((len(breaks) - 1) * degree + 1, vertices.shape[1]))
        coefficients[::degree] = vertices
        return cls(breaks, coefficients)

    @property
    def degree(self) -> int:
        return (len(self.coefficients) - 1) // (len(self.breaks) - 1)

    @property
    def widths(self) -> np.ndarray:
        return self.breaks[1:] - self.breaks[:-1]

    def pieces(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each piece's first vertex, and its coefficients measured from that vertex.

        Working from the vertex keeps the relative accuracy of a short piece far from the origin.
        """
        local = self.coefficients[piece_rows(len(self.breaks) - 1, self.degree)]
        origins = local[:, :1].copy()
        local[:, :: self.degree] -= origins
        return origins, local

    def at_nodes(self, count: int) -> np.ndarray:
        """Return the points at `count` Gauss nodes of each piece: (pieces, count, p)."""
        origins, local = self.pieces()
        return origins + gauss_basis(self.degree, count)[0] @ local

    def _locate(self, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        piece = np.searchsorted(self.breaks[1:-1], t, side="right")
        return piece, (t - self.breaks[piece]) / self.widths[piece]

    def __call__(self, t: np.ndarray) -> np.ndarray:
        piece, s = self._locate(t)
        local = self.coefficients[piece_rows(len(self.breaks) - 1, self.degree)[piece]]
        return np.einsum("nk,nkp->np", basis(self.degree, s)[0], local)

    def derivative(self, t: np.ndarray) -> np.ndarray:
        piece, s = self._locate(t)
        slopes = basis(self.degree, s)[1] / self.widths[piece, None]
        return np.einsum("nk,nkp->np", slopes, self.pieces()[1][piece])

    def refined(self, cuts: np.ndarray) -> Spline:
        """Return the same curve with further breaks at `cuts`."""
        breaks, degree = np.union1d(self.breaks, cuts), self.degree
        nodes, weights = gauss(degree)
        widths = np.diff(breaks)[:, None]
        parent, offsets = self._locate(breaks[:-1])
        shares = widths / self.widths[parent, None]
        slopes = basis(degree, (offsets[:, None] + shares * nodes).ravel())[1]
        slopes = slopes.reshape(len(widths), degree, -1) @ self.pieces()[1][parent]
        result = Spline.polygon(breaks, self(breaks), degree)
        projection = gauss_basis(degree, degree)[1][:, 1:-1].T * weights
        bubbles = piece_rows(len(widths), degree)[:, 1:-1]
        result.coefficients[bubbles] = shares[:, None] * (projection @ slopes)
        return result
