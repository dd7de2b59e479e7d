"""Arithmetic on what a formula can denote: scalars, matrices, elements and tuples of these.

SymPy evaluates as it builds, so each operation first checks that the result stays small.
"""

import math
import operator
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from typing import Any

import sympy as sp

from qsymb import algebra as algebras
from qsymb.checking.programs import magnitude
from qsymb.core import InvalidInput, check_size

MAX_DIGITS = 1000
MAX_EXPONENT = 10_000
MAX_OPERATOR_POWER = 32
MAX_MATRIX = 64
MAX_FACTORIAL = 400
MAX_NODES = 50_000
MAX_INVERSE = 8
MAX_DETERMINANT = 6
_REMEDY = "Use a symbol in its place."
_COUNTING = (
    sp.factorial, sp.factorial2, sp.binomial, sp.gamma, sp.loggamma, sp.digamma, sp.polygamma,
    sp.polylog, sp.laguerre, sp.hermite, sp.legendre, sp.zeta,
)  # fmt: skip


@dataclass(frozen=True)
class Chain:
    """The equations `sides[0] = sides[1] = ...`, where SymPy's `Eq` cannot hold them."""

    sides: tuple[Any, ...]

    def __repr__(self) -> str:
        return " = ".join(map(str, self.sides))


def is_element(value: Any) -> bool:
    return isinstance(value, algebras.Element)


def is_matrix(value: Any) -> bool:
    return isinstance(value, sp.MatrixBase)


def is_scalar(value: Any) -> bool:
    return isinstance(value, sp.Expr) and not value.is_Matrix


def scalar(value: Any) -> sp.Expr:
    if not is_scalar(value):
        raise InvalidInput("A scalar is needed here.")
    return value


def number(mantissa: str, exponent: str = "") -> sp.Rational:
    """Return a decimal exactly."""
    check_size("A number", max(len(mantissa), len(exponent)), MAX_DIGITS, "digits", _REMEDY)
    check_size("A number", min(abs(int(exponent or 0)), 1e18), MAX_DIGITS, "digits", _REMEDY)
    whole, _, decimals = mantissa.partition(".")
    return sp.Integer(int(whole + decimals)) * sp.Integer(10) ** (
        int(exponent or 0) - len(decimals)
    )


def _digits(value: sp.Expr) -> float:
    """Return the length of the longest number that SymPy might raise along with `value`."""
    if value.is_Rational:
        return math.log10(max(abs(value.p), value.q))
    return max(map(_digits, value.args), default=0) if not value.is_Add else 0


def _checked(value: Any) -> Any:
    if not is_scalar(value):
        return value
    if value is sp.nan or sp.zoo in (value, *value.args) or isinstance(value, sp.AccumBounds):
        raise InvalidInput("This has no value: it divides by zero, or the like.")
    for term in sp.Add.make_args(value):
        check_size("A number", _digits(term.as_coeff_Mul()[0]), MAX_DIGITS, "digits", _REMEDY)
    return value


def _moderate(value: Any) -> Any:
    """Refuse a constant such as exp(exp(exp(9))), on which SymPy would try its `evalf`."""
    if is_scalar(value) and not value.is_Atom and value.is_number:
        check_size("A number", magnitude(value), MAX_DIGITS, "digits", _REMEDY)
    return _checked(value)


def _alike(values: list[Any]) -> list[Any]:
    """Beside an element, a matrix is one too."""
    algebra = next((value.algebra for value in values if is_element(value)), None)
    return [algebra(v) if algebra is not None and is_matrix(v) else v for v in values]


def add(terms: list[Any]) -> Any:
    if len(terms) == 1:
        return terms[0]
    if all(map(is_scalar, terms)):
        return _checked(sp.Add(*terms))
    if all(isinstance(term, tuple) for term in terms) and len(set(map(len, terms))) == 1:
        return tuple(add(list(parts)) for parts in zip(*terms, strict=True))
    terms = _alike(terms)
    if any(isinstance(term, tuple) for term in terms) or (
        any(map(is_matrix, terms)) and not all(map(is_matrix, terms))
    ):
        raise InvalidInput("These terms differ in shape, so they cannot be added.")
    return reduce(operator.add, terms)


def multiply(factors: list[Any]) -> Any:
    if len(factors) == 1:
        return factors[0]
    scalars = [factor for factor in factors if is_scalar(factor)]
    length = sum(_digits(factor.as_coeff_Mul()[0]) for factor in scalars)
    check_size("A number", length / 2, MAX_DIGITS, "digits", _REMEDY)
    coefficient = _checked(sp.Mul(*scalars))
    others = _alike([factor for factor in factors if not is_scalar(factor)])
    if not others:
        return coefficient
    if any(isinstance(other, tuple) for other in others):
        if len(others) > 1:
            raise InvalidInput("A tuple can be multiplied by a scalar only.")
        return tuple(multiply([coefficient, part]) for part in others[0])
    check_size("A product", len(others), MAX_OPERATOR_POWER, "operators", "Split it up.")
    product = reduce(operator.mul, others)
    return product if coefficient == 1 else product * coefficient


def negative(value: Any) -> Any:
    return multiply([sp.S.NegativeOne, value])


def reciprocal(value: Any) -> Any:
    return power(value, sp.S.NegativeOne)


def power(base: Any, exponent: Any) -> Any:
    if base is sp.E:
        return apply(sp.exp, [exponent])
    exponent = scalar(exponent)
    size = float(min(abs(exponent), 1e18)) if exponent.is_Rational else 0.0
    if is_scalar(base):
        check_size("An exponent", size, MAX_EXPONENT, "units", _REMEDY)
        root = min(exponent.q, 1e18) if exponent.is_Rational and _digits(base) else 0
        check_size("A root", root, MAX_DIGITS, "units", _REMEDY)
        check_size("A number", _digits(base) * size, MAX_DIGITS, "digits", _REMEDY)
        return _moderate(base**exponent)
    if isinstance(base, tuple):
        raise InvalidInput("A tuple has no powers.")
    check_size("The power of an operator", size, MAX_OPERATOR_POWER, "factors", _REMEDY)
    if exponent is sp.S.Half:
        return apply(sp.sqrt, [base])
    return _on_operator(base, lambda element: element**exponent)


def _on_operator(value: Any, function: Any) -> Any:
    if is_element(value):
        return function(value)
    if not value.is_square:
        raise InvalidInput("A square matrix is needed here.")
    check_size("A function of a matrix", value.rows, MAX_INVERSE, "rows", "Compute it first.")
    return sp.ImmutableMatrix(function(algebras.MatrixAlgebra(value.rows)(value)).to_matrix())


def apply(function: Any, arguments: list[Any]) -> Any:
    """Return a scalar function's value; `exp`, `log` and `sqrt` also act on operators."""
    first = arguments[0]
    if len(arguments) == 1 and (is_matrix(first) or is_element(first)):
        if function in (sp.exp, sp.log, sp.sqrt):
            return _on_operator(first, operator.methodcaller(function.__name__))
        if function is sp.conjugate and is_matrix(first):
            return first.conjugate()
    arguments = [scalar(argument) for argument in arguments]
    if function in (sp.sqrt, sp.cbrt) and len(arguments) == 1:
        return power(first, sp.Rational(1, 2 if function is sp.sqrt else 3))
    if function in (sp.sqrt, sp.cbrt):
        raise InvalidInput("A root takes one argument.")
    if function in _COUNTING:
        limit = MAX_FACTORIAL if function in (sp.factorial, sp.gamma, sp.binomial) else 100
        largest = max((abs(a) for a in arguments if a.is_Rational), default=0)
        check_size("An argument", float(min(largest, 1e18)), limit, "units", _REMEDY)
    if function is sp.exp:
        for term in sp.Add.make_args(first):
            # SymPy turns exp(k log n) into n**k.
            if term.is_Mul and term.has(sp.log):
                length = max(_digits(number) for number in term.atoms(sp.Rational) | {sp.S.One})
                factor = float(min(abs(term.as_coeff_Mul()[0]), 1e18))
                check_size("A number", factor * length, MAX_DIGITS, "digits", _REMEDY)
    if function is sp.polylog and arguments[-1].free_symbols:
        # SymPy would call `simplify` to see whether the argument is 1.
        return sp.polylog(*arguments, evaluate=False)
    return _moderate(function(*arguments))


def matrix(rows: list[list[Any]]) -> sp.ImmutableMatrix:
    if len(set(map(len, rows))) != 1:
        raise InvalidInput("The rows of this matrix differ in length.")
    return sp.ImmutableMatrix([[scalar(entry) for entry in row] for row in rows])


def listed(items: list[Any]) -> sp.ImmutableMatrix:
    """Return a list of scalars as a column, and a list of such lists as the matrix of its rows."""
    if all(is_matrix(item) and item.cols == 1 for item in items):
        return matrix([list(item) for item in items])
    return matrix([[item] for item in items])


def as_matrix(value: Any) -> Any:
    if isinstance(value, tuple):
        return matrix([list(value)])
    if not (is_element(value) or is_matrix(value)):
        raise InvalidInput("A matrix or an element is needed here, and names stand for scalars.")
    return sp.ImmutableMatrix(value.to_matrix()) if is_element(value) else value


def identity(size: Any) -> sp.ImmutableMatrix:
    size = operator.index(size)
    check_size("A matrix", min(size, 1e18), MAX_MATRIX, "rows", "Build it with SymPy.")
    return sp.ImmutableMatrix(sp.eye(size))


def kronecker(left: Any, right: Any) -> sp.ImmutableMatrix:
    left, right = as_matrix(left), as_matrix(right)
    size = max(left.rows * right.rows, left.cols * right.cols)
    check_size("A matrix", size, MAX_MATRIX, "rows", "Build it with SymPy.")
    return sp.ImmutableMatrix(sp.kronecker_product(left, right))


def trace(value: Any) -> sp.Expr:
    """Return the ordinary trace."""
    return as_matrix(value).trace()


def determinant(value: Any) -> sp.Expr:
    value = as_matrix(value)
    check_size("A determinant", value.rows, MAX_DETERMINANT, "rows", "Compute it first.")
    return _cofactors(value)


def _cofactors(value: Any) -> sp.Expr:
    if not value.is_square:
        raise InvalidInput("A square matrix is needed here.")
    if value.rows == 1:
        return value[0]
    minors = [_cofactors(value.minor_submatrix(0, k)) for k in range(value.cols)]
    return sp.Add(*[(-1) ** k * value[0, k] * minor for k, minor in enumerate(minors)])


def adjoint(value: Any) -> Any:
    if is_element(value):
        return value.dagger()
    return sp.conjugate(value) if is_scalar(value) else as_matrix(value).H


def derivative(value: Any, variables: list[tuple[Any, Any]]) -> Any:
    """Differentiate by (variable, order) pairs; a scalar's derivative stays unevaluated."""
    for variable, order in variables:
        if not (variable.is_Symbol and is_scalar(order) and order.is_Integer and order > 0):
            raise InvalidInput("A derivative needs a symbol and a positive whole order.")
        check_size("A derivative", float(min(order, 1e18)), 12, "steps", "Compute it first.")
    if is_scalar(value):
        return sp.Derivative(value, *variables)
    if isinstance(value, tuple):
        return tuple(derivative(part, variables) for part in value)
    return each(value, lambda entry: sp.Derivative(entry, *variables))


def at_point(function: Any, arguments: list[Any], order: Any) -> Any:
    """Return the value of a function, or of its derivative of this order."""
    if not order:
        return apply(function, arguments)
    if len(arguments) > 1:
        raise InvalidInput("A dot or a prime needs a function of one variable.")
    point = scalar(arguments[0])
    variable = sp.Dummy("u")
    # With f(x) := a x, f'(a) is not the derivative of f(a) by a.
    if point.is_Symbol and point not in scalar(function(variable)).free_symbols:
        variable = point
    result = derivative(scalar(function(variable)), [(variable, sp.S(order))])
    if variable is point or isinstance(function, sp.FunctionClass):
        return result.subs(variable, point)
    return sp.Subs(result, variable, point)


def each(value: Any, function: Any) -> Any:
    """Apply a linear operation to a scalar, or to each entry or coefficient."""
    if is_element(value):
        return value.map(function)
    return value.applyfunc(function) if is_matrix(value) else function(scalar(value))


def integral(value: Any, variable: Any, lower: Any, upper: Any) -> Any:
    return each(value, lambda entry: sp.Integral(entry, (variable, scalar(lower), scalar(upper))))


def bound(kind: str, value: Any, ranges: list[Any]) -> Any:
    """Return what diff, integrate, Sum or Product gives for these arguments after the first."""
    if kind == "diff":
        variables: list[tuple[Any, Any]] = []
        for item in ranges:
            if variables and is_scalar(item) and item.is_Integer:
                variables[-1] = (variables[-1][0], item)
            else:
                variables.append(item if isinstance(item, tuple) else (item, sp.S.One))
        if not variables:
            raise InvalidInput("A derivative needs its variable.")
        return derivative(value, [(scalar(variable), order) for variable, order in variables])
    is_range = [isinstance(r, tuple) and len(r) == 3 and all(map(is_scalar, r)) for r in ranges]
    if not ranges or not all(is_range) or not all(limits[0].is_Symbol for limits in ranges):
        raise InvalidInput("This needs a variable with its lower and upper limit.")
    operation = {"int": sp.Integral, "sum": sp.Sum, "prod": sp.Product}[kind]
    return each(scalar(value) if kind == "prod" else value, lambda entry: operation(entry, *ranges))


def piecewise(cases: list[Any]) -> sp.Expr:
    for case in cases:
        is_pair = isinstance(case, (list, tuple)) and len(case) == 2
        if not is_pair or not isinstance(case[1], sp.logic.boolalg.Boolean) or is_scalar(case[1]):
            raise InvalidInput("Each case needs a value and a condition.")
    return _checked(sp.Piecewise(*[(scalar(value), test) for value, test in cases]))


def diagonal(entries: list[Any]) -> sp.ImmutableMatrix:
    check_size("A matrix", len(entries), MAX_MATRIX, "rows", "Build it with SymPy.")
    return sp.ImmutableMatrix(sp.diag(*map(scalar, entries)))


def expressions(value: Any) -> list[Any]:
    """Return the SymPy objects inside a value."""
    if isinstance(value, (Chain, tuple, list)):
        parts = value.sides if isinstance(value, Chain) else value
        return [e for part in parts for e in expressions(part)]
    if is_element(value):
        return [*value.terms().values()]
    return [value] if isinstance(value, (sp.Basic, sp.MatrixBase, sp.NDimArray)) else []


def symbols_of(value: Any) -> set[Any]:
    return set().union(*(expr.free_symbols for expr in expressions(value)))


def binders(value: Any) -> set[Any]:
    """Return the integrals, sums, products and derivatives within a value."""
    kinds = sp.Integral, sp.Sum, sp.Product, sp.Derivative
    return set().union(*(expr.atoms(*kinds) for expr in expressions(value)))


def bounded(value: Any) -> Any:
    """Refuse an expression that repeated definitions have made huge."""
    nodes = sum(1 for _ in islice(sp.preorder_traversal(value), MAX_NODES + 1))
    check_size("A defined formula", nodes, MAX_NODES, "nodes", "Split it up.")
    return value


def _holds_relation(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_holds_relation, value))
    return isinstance(value, (Chain, sp.Rel, sp.And))


def related(sides: list[Any], relations: list[str]) -> Any:
    """Return an equation, a chain of equations, or the conjunction of inequalities."""
    if not relations:
        return sides[0]
    if any(map(_holds_relation, sides)):
        raise InvalidInput("An equation or inequality cannot be one side of another.")
    if set(relations) <= {"=", ":=", "=="}:
        plain = len(sides) == 2 and (all(map(is_scalar, sides)) or all(map(is_matrix, sides)))
        return sp.Eq(*sides, evaluate=False) if plain else Chain(tuple(sides))
    if ":=" in relations:
        raise InvalidInput("A definition cannot hold an inequality.")
    steps = zip(sides, sides[1:], relations, strict=False)
    return sp.And(*[sp.Rel(scalar(a), scalar(b), "==" if r == "=" else r) for a, b, r in steps])
