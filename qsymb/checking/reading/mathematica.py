"""Turning the syntax tree of Mathematica input into values."""

import re
from itertools import pairwise
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from qsymb.checking.reading import values
from qsymb.checking.reading.scope import Scope
from qsymb.checking.reading.source import check_depth, is_token, is_tree, start_of, syntax_tree
from qsymb.checking.reading.vocabulary import LETTER_NAMES, TRIGONOMETRIC
from qsymb.core import InvalidInput

_SAME = "Exp Sqrt Abs Sign Floor Ceiling Re Im Arg Conjugate Erf Erfc Erfi Factorial Gamma Zeta"
_UNARY = {name: getattr(sp, name.lower(), None) or getattr(sp, name) for name in _SAME.split()}
_UNARY |= {name.title(): getattr(sp, name) for name in TRIGONOMETRIC}
_UNARY |= {"Arc" + name.title(): getattr(sp, "a" + name) for name in TRIGONOMETRIC}
_UNARY |= {
    "Log": sp.log, "Log2": lambda x: sp.log(x, 2), "Log10": lambda x: sp.log(x, 10),
    "Factorial2": sp.factorial2, "LogGamma": sp.loggamma, "PolyGamma": sp.digamma,
    "ProductLog": sp.LambertW, "ExpIntegralEi": sp.Ei, "SinIntegral": sp.Si, "CosIntegral": sp.Ci,
    "EllipticK": sp.elliptic_k, "EllipticE": sp.elliptic_e,
}  # fmt: skip
_BINARY = {
    "Log": lambda base, x: sp.log(x, base), "ArcTan": lambda x, y: sp.atan2(y, x),
    "PolyLog": sp.polylog, "Binomial": sp.binomial, "PolyGamma": sp.polygamma,
    "BesselJ": sp.besselj, "BesselI": sp.besseli, "BesselY": sp.bessely, "BesselK": sp.besselk,
    "LaguerreL": sp.laguerre, "HermiteH": sp.hermite, "LegendreP": sp.legendre,
    "Rational": lambda p, q: p / q,
}  # fmt: skip
_ON_MATRICES: dict[str, Any] = {
    "Det": values.determinant, "Tr": values.trace, "Transpose": lambda m: m.T,
    "ConjugateTranspose": values.adjoint, "Inverse": values.reciprocal,
    "MatrixExp": lambda m: values.apply(sp.exp, [m]), "Conjugate": lambda m: m.conjugate(),
    "MatrixLog": lambda m: values.apply(sp.log, [m]), "MatrixPower": values.power,
    "DiagonalMatrix": lambda m: values.diagonal(list(m)), "KroneckerProduct": values.kronecker,
}  # fmt: skip
_BINDERS = {"D": "diff", "Integrate": "int", "Sum": "sum", "Product": "prod"}
_CONSTANTS = {
    "E": sp.E, "I": sp.I, "Pi": sp.pi, "pi": sp.pi, "Infinity": sp.oo, "infinity": sp.oo,
    "EulerGamma": sp.EulerGamma, "Catalan": sp.Catalan, "exponentialE": sp.E,
    "imaginaryI": sp.I, "True": sp.true, "Degree": sp.pi / 180, "GoldenRatio": sp.GoldenRatio,
}  # fmt: skip
HEADS = {*_UNARY, *_BINARY, *_ON_MATRICES, *_BINDERS, "Max", "Min", "Subscript", "Piecewise"}
_ENTRYWISE = "Mathematica does this entry by entry. Use . or MatrixPower, or write the entries."


class MathematicaReader:
    """Reads one text. `statements()` gives its value, in a list."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self.source = scope, scope.source
        self.depth = 0

    def statements(self) -> list[Any]:
        return [self.value(syntax_tree(self.source, "mathematica", self.source.text))]

    def value(self, node: Any) -> Any:
        self.depth += 1
        check_depth(self.depth // 3)
        with self.source.at(start_of(node)):
            if is_token(node, "NUMBER"):
                mantissa, _, exponent = node.partition("*^")
                result = values.number(mantissa.partition("`")[0], exponent)
            elif is_token(node, "NAME"):
                result = self._symbol(self._name(node), node.start_pos)
            else:
                result = getattr(self, f"_{node.data}")(*node.children)
        self.depth -= 1
        return result

    def _subscripted(self, nodes: Any) -> str:
        stem, *indices = map(self._name, nodes)
        if not indices or any(index in self.scope.bound for index in indices):
            raise InvalidInput("A subscript must be a fixed name or number.")
        return f"{stem}_{','.join(indices)}"

    def _name(self, node: Any) -> str:
        if is_tree(node, "call") and node.children[0] == "Subscript":
            return self._subscripted(node.children[1:])
        if not is_token(node, "NAME", "NUMBER"):
            self.source.fail(start_of(node), "A name is needed here.")

        def letter(match: re.Match[str]) -> str:
            name = match[1][0].lower() + match[1][1:]
            name = name.removeprefix("capital").replace("curly", "var").replace("hBar", "hbar")
            name = name.lower() if name.startswith("var") else name
            if name not in LETTER_NAMES and name not in _CONSTANTS:
                self.source.fail(node.start_pos, f"The character {match[0]} is not known.")
            return name

        return re.sub(r"\\\[(\w+)\]", letter, node)

    def _symbol(self, name: str, position: int) -> Any:
        found = self.scope.find(name, position)
        if isinstance(found, sp.FunctionClass) or (found is None and name in HEADS - {"D"}):
            raise InvalidInput(f"The function {name} needs its argument in square brackets.")
        if found is not None:
            return found
        if name in ("Indeterminate", "ComplexInfinity", "Null", "False"):
            raise InvalidInput(f"{name} is not a value.")
        element = self.scope.operator(name)
        return (
            element
            if element is not None
            else _CONSTANTS.get(name) or self.scope.symbol(name, position)
        )

    def _conjunction(self, *children: Any) -> Any:
        return sp.And(*[self.value(child) for child in children[::2]])

    def _relation(self, *children: Any) -> Any:
        return values.related(
            [self.value(c) for c in children[::2]], list(map(str, children[1::2]))
        )

    def _sum(self, first: Any, *rest: Any) -> Any:
        terms = [self._signed(sign, term) for sign, term in zip(rest[::2], rest[1::2], strict=True)]
        return values.add([self.value(first), *terms])

    def _signed(self, sign: Any, node: Any) -> Any:
        return self.value(node) if sign == "+" else values.negative(self.value(node))

    def _product(self, *children: Any) -> Any:
        for before, node in pairwise(children):
            if not is_token(before, "TIMES") and "\n" in self._space_before(node):
                self.source.hesitate(start_of(node), "a factor", "a new formula", "Write the *.")
            if is_token(before, "NUMBER") and re.match(
                r"[eE]\d*\b|\.", self.source.text[before.end_pos :]
            ):
                self.source.hesitate(before.start_pos, "one number", "a product", "Write *^ or *.")
        factors = [self.value(child) for child in children if not is_token(child, "TIMES")]
        if sum(map(values.is_matrix, factors)) > 1:
            raise InvalidInput(_ENTRYWISE)
        return values.multiply(factors)

    def _space_before(self, node: Any) -> str:
        before = self.source.text[: start_of(node)]
        return before[len(before.rstrip("( \t\r\n")) :]

    def _quotient(self, first: Any, *rest: Any) -> Any:
        divisors = [values.reciprocal(values.scalar(self.value(node))) for node in rest[1::2]]
        return values.multiply([self.value(first), *divisors])

    def _dot(self, *children: Any) -> Any:
        factors = [self.value(child) for child in children[::2]]
        if "." in children[1::2] and any(map(values.is_scalar, factors)):
            raise InvalidInput("A dot product needs matrices or elements.")
        if "**" in children[1::2] and self.scope.algebra is None:
            self.source.hesitate(children[1].start_pos, "a power", "a product of operators")
        starts_with_list = values.is_matrix(factors[0]) and factors[0].cols == 1
        if not starts_with_list:
            return values.multiply(factors)
        product = values.multiply([factors[0].T, *factors[1:]])
        return product[0] if product.shape == (1, 1) else product.T

    def _power(self, base: Any, _: Any, exponent: Any) -> Any:
        operands = self.value(base), self.value(exponent)
        if any(map(values.is_matrix, operands)):
            raise InvalidInput(_ENTRYWISE)
        return values.power(*operands)

    def _factorial(self, node: Any, mark: Any) -> Any:
        return values.apply(sp.factorial if mark == "!" else sp.factorial2, [self.value(node)])

    def _prime(self, node: Any, _: Any) -> Any:
        raise InvalidInput("A derivative with a prime needs its argument, as in f'[t].")

    def _list(self, _: Any, *children: Any) -> Any:
        return values.listed([self.value(child) for child in children])

    def _items(self, node: Any) -> Any:
        """Return a list as a tuple, which may hold more than scalars."""
        return (
            tuple(map(self._items, node.children[1:]))
            if is_tree(node, "list")
            else self.value(node)
        )

    def _call(self, head: Any, *nodes: Any) -> Any:
        if head == "Subscript":
            return self._symbol(self._subscripted(nodes), head.start_pos)
        order = 0
        while is_tree(head, "prime"):
            head, order = head.children[0], order + 1
        inner: Any = head.children[0] if is_tree(head, "call") else None
        if is_tree(inner, "call") and inner.children[0] == "Derivative":
            if len(inner.children) != 2 or len(head.children) != 2:
                raise InvalidInput("Derivative is read for functions of one variable only.")
            head, order = head.children[1], self.value(inner.children[1])
        name = self._name(head)
        found = self.scope.find(name, start_of(head))
        is_function = isinstance(found, (sp.FunctionClass, AppliedUndef))
        if (
            not order
            and not is_function
            and (
                name in HEADS
                or re.fullmatch("[A-Z][A-Za-z]{2,}", head if isinstance(head, str) else "")
            )
        ):
            return self._built_in(name, nodes)
        if found is not None and not is_function:
            raise InvalidInput(f"{name} is given as a symbol, not as a function.")
        function = _UNARY.get(name) if head in _UNARY else self.scope.function(name, start_of(head))
        return values.at_point(function, [self.value(node) for node in nodes], order)

    def _built_in(self, name: str, nodes: tuple[Any, ...]) -> Any:
        if name in _BINDERS:
            firsts = [n.children[1] if is_tree(n, "list") else n for n in nodes[1:]]
            names = {self._name(first): start_of(first) for first in firsts}
            with self.scope.binding({n: self.scope.symbol(n, at) for n, at in names.items()}):
                ranges = [self._items(node) for node in nodes[1:]]
                return values.bound(
                    _BINDERS[name], self.value(nodes[0]), ranges[:: 1 if name == "D" else -1]
                )
        if name == "Piecewise" and is_tree(nodes[0], "list") and len(nodes) < 3:
            default = self.value(nodes[1]) if nodes[1:] else sp.S.Zero
            return values.piecewise([*self._items(nodes[0]), (default, sp.true)])
        arguments = [self.value(node) for node in nodes]
        if name in ("Hold", "HoldForm", "MatrixForm") and len(arguments) == 1:
            return arguments[0]
        if name == "IdentityMatrix" and len(arguments) == 1:
            return values.identity(arguments[0])
        if values.is_matrix(arguments[0]):
            if name not in _ON_MATRICES:
                raise InvalidInput(_ENTRYWISE)
            return _ON_MATRICES[name](*arguments)
        table = {1: _UNARY, 2: _BINARY}.get(len(arguments), {}) | {"Max": sp.Max, "Min": sp.Min}
        if name not in table:
            raise InvalidInput(f"{name} with these arguments is not a known function.")
        return values.apply(table[name], arguments)
