"""What each name in a formula stands for."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from qsymb import algebra as algebras
from qsymb.checking.reading import values
from qsymb.checking.reading.source import Source
from qsymb.checking.reading.vocabulary import key, spelling
from qsymb.core import InvalidInput, check_size

MAX_STEPS = 50_000
_PAULI = {"X": [[0, 1], [1, 0]], "Y": [[0, -sp.I], [sp.I, 0]], "Z": [[1, 0], [0, -1]]}
_SIGMAS = {f"sigma_{axis.lower()}": axis for axis in _PAULI}
_SIGMAS |= {f"sigma{k}": axis for k, axis in enumerate(_PAULI, 1)}


def name_of(item: Any) -> str:
    """Return the name of a symbol, a function or an applied function."""
    if isinstance(item, sp.Symbol):
        return item.name
    if isinstance(item, AppliedUndef) and all(argument.is_Symbol for argument in item.args):
        return item.func.__name__
    if isinstance(item, sp.FunctionClass):
        return item.__name__
    raise InvalidInput(f"symbols must be SymPy symbols or functions, but one is {item!r}.")


class Scope:
    """The user's names, the algebra's, those bound by a sum, and those that the text invents."""

    def __init__(self, source: Source, symbols: Any, algebra: Any, size: int | None) -> None:
        self.source, self.algebra, self.size = source, algebra, size
        self.given: dict[str, list[Any]] = {}
        for item in dict.fromkeys(symbols):
            name = name_of(item)
            twins = {name_of(other) for other in symbols} >= {"φ", "ϕ"}
            self.given.setdefault(key(name.replace("φ", "varphi") if twins else name), []).append(
                item
            )
        if sp.gamma in symbols:
            self.given.setdefault("Gamma", [sp.gamma])
        self.bound: dict[str, Any] = {}
        self.indices: set[str] = set()
        self.spellings: dict[str, str] = {}
        self.steps = 0

    def words(self) -> set[str]:
        """Return the ways in which the given names, and the algebra's, may be typed."""
        names = {name_of(item) for items in self.given.values() for item in items}
        names |= set(self.given)
        if isinstance(self.algebra, algebras.Clifford):
            names |= {"Q", *(f"Q{k + 1}" for k in range(len(self.algebra.generators)))}
        elif isinstance(self.algebra, algebras.Pauli):
            names |= set(re.findall(f"[IXYZ]{{{self.qubits}}}", self.source.text)) - {"I"}
        return names

    @property
    def qubits(self) -> int:
        return int(self.algebra.dimension).bit_length() - 1

    def spend(self) -> None:
        """Count a step of reading, since sums and definitions repeat parts of the text."""
        self.steps += 1
        check_size("Reading", self.steps, MAX_STEPS, "steps", "Shorten its sums.")

    @contextmanager
    def binding(self, names: dict[str, Any], are_indices: bool = False) -> Iterator[None]:
        outer = self.bound, self.indices
        self.bound = self.bound | {key(name): value for name, value in names.items()}
        self.indices = self.indices | {key(name) for name in names if are_indices}
        try:
            yield
        finally:
            self.bound, self.indices = outer

    def find(self, name: str, position: int) -> Any:
        """Return the bound value or the user's symbol or function of this name, or None."""
        wanted = key(name)
        if wanted in self.bound:
            return self.bound[wanted]
        found = self.given.get(wanted) or self._variant(wanted)
        if len(found) > 1:
            found = [item for item in found if name_of(item) == name] or found
        if len(found) > 1:
            first, second = (sp.srepr(item) for item in found[:2])
            self.source.hesitate(position, first, second, "Give only one of them in `symbols`.")
        return found[0] if found else None

    def _variant(self, wanted: str) -> list[Any]:
        r"""Let \varphi stand for a given phi, and the reverse, unless the text has both."""
        match = re.match("(var)?(phi|epsilon|theta|rho)", wanted)
        text = self.source.text
        if not match or (re.search(f"(?<!var){match[2]}", text) and f"var{match[2]}" in text):
            return []
        if {"φ", "ϕ"} <= set(text) or {"ε", "ϵ"} <= set(text):
            return []
        return self.given.get(wanted[3:] if match[1] else "var" + wanted, [])

    def title(self, name: str) -> str:
        """Return the first spelling that the text used for this name."""
        return self.spellings.setdefault(
            key(name), re.sub(r"_(.*[-+,].*)", r"_{\1}", spelling(name))
        )

    def symbol(self, name: str, position: int) -> Any:
        found = self.find(name, position)
        return sp.Symbol(self.title(name)) if found is None else found

    def function(self, name: str, position: int) -> Any:
        found = self.find(name, position)
        if found is None:
            return sp.Function(self.title(name))
        return found.func if isinstance(found, AppliedUndef) else found

    def operator(self, name: str) -> Any:
        """Return the generator or Pauli matrix of this name, or None."""
        name, algebra = key(name), self.algebra
        if isinstance(algebra, algebras.Clifford) and (match := re.fullmatch(r"Q(\d*)", name)):
            count = len(algebra.generators)
            if (match[1] or ("1" if count == 1 else "")) not in map(str, range(1, count + 1)):
                raise InvalidInput(f"The generators of {algebra} are Q_1 to Q_{count}.")
            return algebra.generators[int(match[1] or 1) - 1]
        letter = _SIGMAS.get(name)
        if isinstance(algebra, algebras.Pauli):
            if re.fullmatch(f"[IXYZ]{{{self.qubits}}}", name) and name != "I":
                return algebra[name]
            if match := re.fullmatch(r"([XYZ])(\d+)", name):
                if not 1 <= int(match[2]) <= self.qubits:
                    raise InvalidInput(f"The qubits of {algebra} count from 1 to {self.qubits}.")
                return algebra[("I" * (int(match[2]) - 1) + match[1]).ljust(self.qubits, "I")]
            letter = letter or (name if name in _PAULI else None)
        if letter and (algebra is not None or re.search(r"⊗|\\otimes", self.source.text)):
            return self.lifted(sp.ImmutableMatrix(_PAULI[letter]))
        return None

    def identity(self, size: int | None) -> Any:
        if size is None and self.algebra is not None:
            return self.algebra.one
        if not (size or self.size):
            raise InvalidInput("The size of this identity is not known. Write I_2, or eye(2).")
        return values.identity(size or self.size)

    def lifted(self, value: Any) -> Any:
        """Return a matrix of the algebra's size as an element."""
        if self.algebra is None or not values.is_matrix(value):
            return value
        if value.shape != (self.algebra.dimension,) * 2:
            return value
        return self.algebra(value)
