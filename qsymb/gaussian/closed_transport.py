"""Closed forms of the free geodesic and bridge, on arrays of scalars.

With s = 2β and R = √(A·B + s²/4), the cross-covariance is C = R − s/2, and the cost is
tr(A + B − 2·C) − s·(d + log det C − log det A).
"""

from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from qsymb import scalars
from qsymb.gaussian import exact
from qsymb.gaussian.moments import symplectic_form
from qsymb.gaussian.spectrum import (
    characteristic_polynomial,
    eigenvalues,
    independent_blocks,
    positive_root,
)


class ClosedBridge(NamedTuple):
    """The cost of moving the covariance, and the `middle` of `bures.interpolate` if asked for."""

    cost: sp.Expr
    middle: np.ndarray


def _root_invariants(square: np.ndarray, known: exact.Signs) -> list[Any]:
    """Return 1, e₁, e₂, … for the square root of a matrix with positive eigenvalues."""
    if len(square) == 2:
        product = exact.tidy(scalars.sqrt(characteristic_polynomial(square)[2]), known)
        total = exact.tidy(scalars.sqrt(square.trace() + 2 * product), known)
        return [scalars.ONE, total, product]
    found = [scalars.ONE]
    for value in eigenvalues(square):
        root = exact.tidy(positive_root(value), known)
        found = [a + root * b for a, b in zip([*found, 0], [0, *found], strict=True)]
    return found


def _root(square: np.ndarray, invariants: list[Any]) -> np.ndarray:
    """Solve Cayley-Hamilton for the root: it divides by no difference of eigenvalues."""
    identity = np.eye(len(square), dtype=object)
    parts = [identity * scalars.ZERO, identity * scalars.ZERO]
    for k, value in enumerate(invariants):
        parity = (len(square) - k) % 2
        parts[parity] = parts[parity] @ square + identity * value
    return parts[0] @ exact.inverse(parts[1])


def closed_bridge(
    a: np.ndarray, b: np.ndarray, beta: Any, known: exact.Signs, path: bool
) -> ClosedBridge:
    """Return the free bridge between two covariances, block by block."""
    traces, logs, middle = [], [], a * 0
    for block in independent_blocks(a, b, width=1):
        index, identity = np.ix_(block, block), np.eye(len(block), dtype=object)
        start, end = a[index], b[index]
        if not beta and all(map(bool, (start == end).flat)):
            middle[index] = start + end
            continue
        square = start @ end + identity * (beta * beta)
        invariants = _root_invariants(square, known)
        # −2·tr C = −2·tr R + s·d, and that s·d cancels.
        traces.append((start + end).trace() - 2 * invariants[1])
        if beta:
            shifted = sum(e * (-beta) ** k for k, e in enumerate(reversed(invariants)))
            logs.append(-2 * beta.expr * sp.log((shifted / exact.determinant(start)).expr))
        if path:
            root = _root(square, invariants)
            middle[index] = root + root.T
    return ClosedBridge(sp.Add(*(trace.expr for trace in traces), *logs), middle)


def is_worth_trying(a: np.ndarray, b: np.ndarray) -> bool:
    """Say whether exact numbers are plain enough to look for a closed form before using floats."""
    return all(
        len(block) <= 2 or sum(x.size for m in (a, b) for x in m[np.ix_(block, block)].flat) <= 400
        for block in independent_blocks(a, b, width=1)
    )


def splits_into_modes(a: np.ndarray, b: np.ndarray) -> bool:
    """Say whether one interferometer turns both covariances into products of single modes.

    Then the free path is physical, since for one mode ⁴√det cov is concave along it.
    """
    for block in independent_blocks(a, b):
        if len(block) == 2:
            continue
        form = symplectic_form(len(block) // 2).astype(object)
        covs = [cov[np.ix_(block, block)] for cov in (a, b)]
        turned = [form @ cov @ form.T for cov in covs]
        even = [cov + other for cov, other in zip(covs, turned, strict=True)]
        x, y = (cov - other for cov, other in zip(covs, turned, strict=True))
        # On a single mode each of these is a multiple of the identity.
        for central in (*even, x @ x, y @ y, x @ y + y @ x, form @ (x @ y - y @ x)):
            if any(entry for cov in covs for entry in (central @ cov - cov @ central).flat):
                return False
    return True
