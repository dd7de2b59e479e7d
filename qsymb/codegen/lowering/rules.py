"""SymPy's functions of real arguments, in the functions of the graph."""

import operator
from collections.abc import Callable
from functools import reduce
from math import factorial, prod

from qsymb.codegen.graph.functions import FUNCTIONS
from qsymb.codegen.graph.identities import is_whole, sign
from qsymb.codegen.graph.nodes import Node, ancestry
from qsymb.codegen.graph.special import hyp2f1, polylog

MAX_MULTIPLIED_POWER = 1024
MAX_MULTIPLIED_BINOMIAL = 64


def _log(x: Node) -> Node:
    if x.op == "add" and x.graph.one in x.args:
        return x.args[x.args[0] is x.graph.one].call("log1p")
    if x.op == "sub" and x.args[0] is x.graph.one:
        return (-x.args[1]).call("log1p")
    return x.call("log")


def _power(base: Node, exponent: Node) -> Node:
    if exponent.op == "number":
        n, root = exponent.detail.as_integer_ratio()
        if root == 1 and abs(n) <= MAX_MULTIPLIED_POWER:
            return base**n
        # Higher powers have a finite derivative at 0, which a product with the root has not.
        if root == 2 and -MAX_MULTIPLIED_POWER <= n <= 1:
            return base.call("sqrt") ** n
    return base.call("pow", exponent)


def _log_mean(a: Node, b: Node) -> Node:
    if a is b:
        return a
    return a.call("logmean", b, detail=(0, 0)) if a.index < b.index else _log_mean(b, a)


def _maximum(*args: Node) -> Node:
    return reduce(lambda a, b: a.call("max", b), args)


def _imaginary_part(x: Node) -> Node:
    """Return 0, or NaN where x is not real."""
    if any(node.op in FUNCTIONS for node in ancestry([x])):
        return x.graph.make("mul", x.graph.zero, x)
    return x.graph.zero


def _log_gamma(x: Node) -> Node:
    """Return SymPy's loggamma, which is not real below 0. There C's would be log |Γ|."""
    return (x if x in x.graph.nonnegative else (x < 0).select(x.call("sqrt"), x)).call("loggamma")


def _binomial(n: Node, k: Node) -> Node:
    """Return Γ(n + 1)/(Γ(k + 1) Γ(n − k + 1)), and SymPy's value where the poles meet."""
    if k.op == "number" and k.detail in range(MAX_MULTIPLIED_BINOMIAL + 1):
        count = int(k.detail)
        return prod((n - j for j in range(count)), start=n.graph.one) / factorial(count)
    general = (n + 1).call("gamma") * (n - k + 1).call("rgamma")
    # C(n, k) = (−1)ᵏ C(k − n − 1, k), DLMF 1.2.6.
    parity = 1 - 2 * (k - 2 * (k / 2).call("floor"))
    negated = (k < 0).select(0, parity * (k - n).call("gamma") * (-n).call("rgamma"))
    below_zero = (is_whole(n) & is_whole(k)).select(negated, general)
    return (n < -0.5).select(below_zero, general) * (k + 1).call("rgamma")


def _arccotangent(x: Node) -> Node:
    return x.equals(0).select(x.graph.make("pi") / 2 - x.call("atan"), (1 / x).call("atan"))


# Those that are not in FUNCTIONS under their SymPy name.
REAL_RULES: dict[str, Callable[..., Node]] = {
    "Pow": _power,
    "log": _log,
    "Abs": abs,
    "sign": sign,
    "re": lambda x: x,
    "conjugate": lambda x: x,
    "im": _imaginary_part,
    "arg": lambda x: x.graph.zero.call("atan2", x),
    "UnevaluatedExpr": lambda x: x,
    "acot": _arccotangent,
    "sinc": lambda x: x.call("sin") / x,
    "ceiling": lambda x: -(-x).call("floor"),
    "frac": lambda x: x - x.call("floor"),
    "Mod": lambda a, b: a - b * (a / b).call("floor"),
    "Max": _maximum,
    "Min": lambda *args: -_maximum(*(-arg for arg in args)),
    "Heaviside": lambda x, middle: x.equals(0).select(middle, (1 + sign(x)) / 2),
    "KroneckerDelta": lambda a, b: a.equals(b).select(1, 0),
    "factorial": lambda n: (n + 1).call("gamma"),
    "loggamma": _log_gamma,
    "binomial": _binomial,
    "beta": lambda a, b: a.call("gamma") * b.call("gamma") * (a + b).call("rgamma"),
    "polylog": polylog,
    "hyp2f1": hyp2f1,
    "EntireTail": lambda step, offset, u: u.call(
        "entiretail", detail=(int(step.detail), int(offset.detail), 0)
    ),
    "LogMean": _log_mean,
    "AtanhTail": lambda k, u: u.call("atanhtail", detail=(int(k.detail), 0)),
    "StrictLessThan": operator.lt,
    "LessThan": operator.le,
    "StrictGreaterThan": lambda a, b: b < a,
    "GreaterThan": lambda a, b: b <= a,
    "Equality": Node.equals,
    "Unequality": lambda a, b: ~a.equals(b),
    "And": lambda *args: reduce(operator.and_, args),
    "Or": lambda *args: reduce(operator.or_, args),
    "Not": operator.invert,
    "ITE": lambda test, a, b: (test & a) | (~test & b),
}
# The functions 1/f(x), and the functions f(1/x), each with its f.
RECIPROCAL_OF = {
    "cot": "tan",
    "sec": "cos",
    "csc": "sin",
    "coth": "tanh",
    "sech": "cosh",
    "csch": "sinh",
}
OF_RECIPROCAL = {
    "asec": "acos",
    "acsc": "asin",
    "acoth": "atanh",
    "asech": "acosh",
    "acsch": "asinh",
}
