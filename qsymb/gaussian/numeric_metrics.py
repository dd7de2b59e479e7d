"""The information matrices of a family of Gaussian states, in floats."""

from typing import Any

import numpy as np
import sympy as sp

from qsymb.gaussian import bures, circuit
from qsymb.gaussian.closed_metrics import infinite_fisher
from qsymb.gaussian.family import moment_jets
from qsymb.gaussian.spectrum import normal_modes
from qsymb.gaussian.state import GaussianState
from qsymb.transport.density.source import DifferencedSource
from qsymb.transport.means import fisher_mean, on_arrays


def fisher_matrix(photons: Any, rows: Any, means: Any, covs: Any, kind: str) -> np.ndarray:
    """Return the Fisher matrix from the normal modes a_j, and tangents in units of ħ/2 = 1.

    With m the kind's mean, ds² = Σ 2|d⟨a_j⟩|²/m(N_j, N_j + 1)
    + Σ |d⟨a_j† a_k⟩|²/m(N_j(N_k + 1), N_k(N_j + 1))
    + Σ |d⟨a_j a_k⟩|²/m(N_j N_k, (N_j + 1)(N_k + 1)).
    """
    n, above, total = photons, photons + 1, np.zeros((len(means),) * 2)
    terms = [
        (means @ rows.T, n, above),
        (rows @ covs @ rows.T.conj() / 2, np.outer(n, above), np.outer(above, n)),
        (rows @ covs @ rows.T / 2, np.outer(n, n), np.outer(above, above)),
    ]
    noise = 1e-8 * max(abs(term[0]).max() for term in terms)
    for changes, a, b in terms:
        weights = on_arrays(fisher_mean(kind), a, b)
        if (abs(changes[:, (weights == 0) & (a + b > 0)]) > noise).any():
            raise infinite_fisher(kind)
        kept = changes[:, weights > 0]
        total += (kept / weights[weights > 0] @ kept.T.conj()).real
    return total


class StateSource(DifferencedSource):
    """The Wasserstein metric of a family of states or, given a `kind`, a Fisher metric."""

    tolerance = 1e-9

    def __init__(
        self,
        state: GaussianState,
        parameters: tuple[sp.Symbol, ...],
        positive: Any,
        kind: str | None = None,
    ) -> None:
        super().__init__(state, parameters, positive)
        self.kind = kind

    def around(self, points: np.ndarray) -> np.ndarray:
        state, p = self.subject, len(self.parameters)
        mean, excess, cov, hbar = moment_jets(state, self.parameters, points)
        if self.kind is None:
            return mean[:, 1:] @ mean[:, 1:].mT + bures.information(cov[:, 0], cov[:, 1:])
        weak = not any(step.name in circuit.GIVEN for step in state.steps)
        matrices = [
            fisher_matrix(
                *normal_modes(c[0] * 2 / hbar, e[0] if weak else None),
                m[1:] * np.sqrt(2 / hbar),
                e[1:],
                self.kind,
            )
            for m, e, c in zip(mean, excess, cov, strict=True)
        ]
        return np.reshape(matrices, (-1, p, p))

    def matrices(self, points: np.ndarray) -> np.ndarray:
        per_point = (1 + len(self.parameters)) * (2 * self.subject.modes) ** 2
        chunks = np.array_split(points, max(1, min(len(points), len(points) * per_point // 10**6)))
        return np.concatenate([self.around(chunk) for chunk in chunks])
