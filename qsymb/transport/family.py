"""A symbolic state as a numeric family, and the numeric metrics of models."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from qsymb import codegen
from qsymb.algebra import Element
from qsymb.scalars import smooth

if TYPE_CHECKING:
    from qsymb.transport.model import Model


class SymbolicFamily:
    """ρ(θ) and its exact derivatives as arrays; with `vectors`, only their diagonals."""

    def __init__(self, state: Element, parameters: tuple[sp.Symbol, ...], vectors: bool) -> None:
        self.state, self.parameters, self.vectors = state, parameters, vectors
        self.n_parameters = len(parameters)
        self._keys = np.array(list(state.coefficients), dtype=int)
        self._compiled: dict[int, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return SymbolicFamily, (self.state, self.parameters, self.vectors)

    def state_at(self, point: np.ndarray) -> np.ndarray:
        return self.jets(point[None], 0)[0][0]

    def jets(self, points: np.ndarray, order: int) -> list[np.ndarray]:
        """Return ρ and its derivatives up to `order` at points of shape (n, p)."""
        if order not in self._compiled:
            parts = [[x.real, x.imag] for x in self.state.coefficients.values()]
            self._compiled[order] = codegen.jets(self.parameters, smooth(parts), order)
        jets = self._compiled[order](points)
        arrays = [self.state.algebra.pack(self._keys, jet @ [1, 1j]) for jet in jets]
        return [a.diagonal(0, -2, -1).real for a in arrays] if self.vectors else arrays


class ModelSource:
    """The numbers of a model's metric, which wait until its constants have values."""

    def __init__(self, model: Model, kind: str | None) -> None:
        self.model, self.kind = model, kind
        self.constants = model.constants(with_calculus=kind is None)

    @cached_property
    def _source(self) -> Any:
        return self.model.numeric_source(self.kind)

    def subs(self, values: Mapping[sp.Symbol, Any]) -> ModelSource:
        return ModelSource(self.model.subs(values), self.kind)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("model", "kind", "constants"):
            raise AttributeError(name)
        return getattr(self._source, name)
