"""The table of functions: each one's derivative, real domain and spelling in each target."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from flint import arb

from qsymb.codegen.graph import identities, smooth
from qsymb.codegen.graph.nodes import Node, ancestry, rewrite
from qsymb.codegen.graph.ties import with_exact_ties
from qsymb.core import InvalidInput


@dataclass(frozen=True)
class Function:
    """A function of the graph. A target that lacks it has None.

    `partials(value, *operands)` gives one derivative for each operand, or None where there is no
    formula. `margin(*operands)` is negative where the function is not real. `expand(detail,
    *operands)` writes it in simpler functions, for all floating-point targets.
    `definition(detail, *operands)` is an identity for arithmetic with more digits; a function
    without one has a `ball` form.

    The error of every floating-point target is at most `roundings` units of 2⁻⁵³ of the value, plus
    the effect of `backward` such units in the last operand. That holds where the condition
    `trusted(*operands)` does, and everywhere if there is none.

    `bends(*operands)` gives for each operand the length over which the derivative changes. Without
    it, the least of all lengths that could be that one is taken.
    """

    partials: Callable[..., tuple[Any, ...]]
    ball: Callable[..., Any] | None
    numpy: str | None = None
    c: str | None = None
    tensorflow: str | None = None
    margin: Callable[..., Node] | None = None
    expand: Callable[..., Node] | None = None
    roundings: int = 4
    definition: Callable[..., Node] | None = None
    jax: str | None = None
    trusted: Callable[..., Node] | None = None
    backward: int = 0
    bends: Callable[..., tuple[Node, ...]] | None = None


def _gently(x: Node) -> tuple[Node]:
    """These bend no faster than this wherever their value is within the range of floats."""
    return (1 + abs(x),)


def _by_radians(x: Node) -> tuple[Node]:
    return (x.graph.one,)


def _elementary(
    name: str,
    slope: Callable[..., Any],
    margin: Any = None,
    definition: Any = None,
    bends: Any = _gently,
) -> Function:
    """Return a function of one variable that has the same name nearly everywhere."""
    numpy = f"arc{name[1:]}" if name.startswith("a") else name
    return Function(
        lambda value, x: (slope(value, x),),
        None if definition else getattr(arb, name),
        f"np.{numpy}",
        name,
        f"tf.math.{name}",
        margin,
        roundings=1 if name == "sqrt" else 2,
        definition=definition and (lambda _, x: definition(x)),
        jax=f"jnp.{numpy}",
        bends=(lambda x: (abs(margin(x)),)) if margin else bends,
    )


def _special(
    slope: Callable[..., Any],
    ball: Callable[..., Any],
    scipy: str | None,
    c: str | None = None,
    tensorflow: str | None = None,
    margin: Any = None,
    jax: str | None = None,
    bends: Any = None,
) -> Function:
    """Return a special function that is differentiated in its last operand alone."""
    return Function(
        lambda value, *args: (*[None] * (len(args) - 1), slope(value, *args)),
        ball,
        scipy and f"scipy.special.{scipy}",
        c,
        tensorflow and f"tf.math.{tensorflow}",
        margin,
        roundings=200,
        jax=jax or (tensorflow and f"jax.lax.{tensorflow}"),
        bends=bends,
    )


def _bessel(kind: str, scipy: str, lower: int, upper: int) -> Function:
    name = f"bessel{kind}"
    return _special(
        lambda _, n, x: (lower * (n - 1).call(name, x) + upper * (n + 1).call(name, x)) / 2,
        lambda n, x: getattr(x, f"bessel_{kind}")(n),
        scipy,
        margin=(lambda n, x: x) if kind in "yk" else None,
    )


def _spelled_out(
    partials: Callable[..., tuple[Any, ...]],
    in_floats: Callable[..., Node],
    in_balls: Callable[..., Node],
) -> Function:
    """Return a function that every arithmetic makes of comparisons and simpler functions."""
    return Function(
        partials,
        None,
        expand=lambda _, *operands: in_floats(*operands),
        roundings=0,
        definition=lambda _, *operands: in_balls(*operands),
    )


def _gaussian(exponent: Node) -> Node:
    return 2 / exponent.graph.make("pi").call("sqrt") * exponent.call("exp")


def _incomplete(s: Node, x: Node) -> Node:
    return x.call("pow", s - 1) * (-x).call("exp")


def _polygamma(order: int, x: Node) -> Node:
    return x.graph.node(order).call("polygamma", x)


def _polygamma_ball(order: arb, x: arb) -> arb:
    if order == 0:
        return x.digamma()
    return (-1) ** (order + 1) * (order + 1).gamma() * (order + 1).zeta(x)


def _unit_margin(x: Node) -> Node:
    return 1 - abs(x)


def _power_margin(base: Node, exponent: Node) -> Node:
    if base in base.graph.nonnegative:
        return base
    return identities.is_whole(exponent).select(1, base)


def _reciprocal_gamma(_: None, x: Node) -> Node:
    return ((x <= 0) & identities.is_whole(x)).select(0, 1 / x.call("gamma"))


def _elliptic(name: str, m: arb) -> arb:
    value = getattr(m + 0j, name)()
    return value.real if m <= 1 else arb.nan()


def polylog(order: Node, x: Node) -> Node:
    """Return Li_order(x), in elementary functions or the dilogarithm where that is possible."""
    if order.op == "number" and order.detail in (0, 1, 2):
        return [x / (1 - x), -(-x).call("log1p"), x.call("dilog")][int(order.detail)]
    return order.call("polylog", x)


FUNCTIONS: dict[str, Function] = {
    "sqrt": _elementary("sqrt", lambda v, x: 0.5 / v, lambda x: x),
    "exp": _elementary("exp", lambda v, x: v),
    "expm1": _elementary("expm1", lambda v, x: x.call("exp")),
    "log": _elementary("log", lambda v, x: 1 / x, lambda x: x),
    "log1p": _elementary("log1p", lambda v, x: 1 / (1 + x), lambda x: 1 + x),
    "sin": _elementary("sin", lambda v, x: x.call("cos"), bends=_by_radians),
    "cos": _elementary("cos", lambda v, x: -x.call("sin"), bends=_by_radians),
    "tan": _elementary("tan", lambda v, x: 1 + v * v, definition=identities.tan, bends=None),
    "sinh": _elementary("sinh", lambda v, x: x.call("cosh"), definition=identities.sinh),
    "cosh": _elementary("cosh", lambda v, x: x.call("sinh"), definition=identities.cosh),
    "tanh": _elementary("tanh", lambda v, x: (1 / x.call("cosh")) ** 2, definition=identities.tanh),
    "asin": _elementary(
        "asin", lambda v, x: 1 / identities.cosine_of_arcsine(x), _unit_margin, identities.asin
    ),
    "acos": _elementary(
        "acos", lambda v, x: -1 / identities.cosine_of_arcsine(x), _unit_margin, identities.acos
    ),
    "atan": _elementary("atan", lambda v, x: 1 / (1 + x * x)),
    "asinh": _elementary(
        "asinh", lambda v, x: 1 / (1 + x * x).call("sqrt"), definition=identities.asinh
    ),
    "acosh": _elementary(
        "acosh",
        lambda v, x: 1 / ((x - 1) * (x + 1)).call("sqrt"),
        lambda x: x - 1,
        identities.acosh,
    ),
    "atanh": _elementary(
        "atanh", lambda v, x: 1 / ((1 - x) * (1 + x)), _unit_margin, identities.atanh
    ),
    "floor": _elementary("floor", lambda v, x: 0),
    "abs": Function(
        lambda v, x: (identities.sign(x),),
        abs,
        "np.abs",
        "fabs",
        "tf.abs",
        roundings=0,
        jax="jnp.abs",
    ),
    "sign": _spelled_out(lambda v, x: (0,), identities.sign, identities.sign),
    # A number as computed, with no error: for choosing between two forms of the same value.
    "estimate": Function(lambda v, x: (0,), arb.mid, expand=lambda _, x: x, roundings=0),
    "max": _spelled_out(
        lambda v, a, b: ((a < b).select(0, 1), (a < b).select(1, 0)),
        identities.larger,
        identities.maximum,
    ),
    "pow": Function(
        lambda v, a, b: (b * a.call("pow", b - 1), v * a.call("log")),
        lambda a, b: a**b,
        "np.power",
        "pow",
        "tf.pow",
        margin=_power_margin,
        jax="jnp.power",
        bends=lambda a, b: (abs(a) / (1 + abs(b)), 1 / (1 + abs(a.call("log")))),
    ),
    "atan2": Function(
        lambda v, y, x: (x / (x * x + y * y), -y / (x * x + y * y)),
        None,
        expand=lambda _, y, x: identities.atan2_by_quadrant(y, x),
        definition=lambda _, y, x: identities.atan2(y, x),
        roundings=8,
        # On the left, the cut is where y changes sign.
        bends=lambda y, x: (abs(y) + (x > 0).select(x, 0), abs(x) + abs(y)),
    ),
    "erf": _special(lambda v, x: _gaussian(-x * x), arb.erf, "erf", "erf", "erf", bends=_gently),
    "erfc": _special(
        lambda v, x: -_gaussian(-x * x), arb.erfc, "erfc", "erfc", "erfc", bends=_gently
    ),
    "erfi": _special(lambda v, x: _gaussian(x * x), arb.erfi, "erfi"),
    "erfinv": _special(
        lambda v, x: 1 / _gaussian(-v * v),
        arb.erfinv,
        "erfinv",
        None,
        "erfinv",
        _unit_margin,
        "jax.lax.erf_inv",
    ),
    "gamma": _special(lambda v, x: v * _polygamma(0, x), arb.gamma, "gamma", "tgamma"),
    "rgamma": Function(
        lambda v, x: (-v * _polygamma(0, x),), arb.rgamma, expand=_reciprocal_gamma, roundings=200
    ),
    "loggamma": _special(
        lambda v, x: _polygamma(0, x), arb.lgamma, "loggamma", "lgamma", "lgamma", lambda x: x
    ),
    "polygamma": _special(
        lambda v, n, x: (n + 1).call("polygamma", x),
        _polygamma_ball,
        "polygamma",
        tensorflow="polygamma",
    ),
    "uppergamma": _special(lambda v, s, x: -_incomplete(s, x), lambda s, x: x.gamma_upper(s), None),
    "lowergamma": _special(lambda v, s, x: _incomplete(s, x), lambda s, x: x.gamma_lower(s), None),
    "besselj": _bessel("j", "jv", 1, -1),
    "bessely": _bessel("y", "yv", 1, -1),
    "besseli": _bessel("i", "iv", 1, 1),
    "besselk": _bessel("k", "kv", -1, -1),
    "Ei": _special(lambda v, x: x.call("exp") / x, arb.ei, "expi"),
    "Si": _special(lambda v, x: x.call("sin") / x, arb.si, None),
    "Ci": _special(lambda v, x: x.call("cos") / x, arb.ci, None, margin=lambda x: x),
    "expint": _special(lambda v, n, x: -(n - 1).call("expint", x), lambda n, x: x.expint(n), None),
    "LambertW": _special(lambda v, x: (-v).call("exp") / (1 + v), arb.lambertw, None),
    "zeta": _special(lambda v, s: None, arb.zeta, "zeta"),
    "elliptic_k": _special(
        lambda v, m: (m.call("elliptic_e") / (1 - m) - v) / (2 * m),
        lambda m: _elliptic("elliptic_k", m),
        "ellipk",
        margin=lambda m: 1 - m,
    ),
    "elliptic_e": _special(
        lambda v, m: (v - m.call("elliptic_k")) / (2 * m),
        lambda m: _elliptic("elliptic_e", m),
        "ellipe",
        margin=lambda m: 1 - m,
    ),
    "hyp1f1": _special(
        lambda v, a, b, x: a / b * (a + 1).call("hyp1f1", b + 1, x),
        lambda a, b, x: x.hypgeom_1f1(a, b),
        "hyp1f1",
    ),
    "hyp2f1": _special(
        lambda v, a, b, c, x: a * b / c * (a + 1).call("hyp2f1", b + 1, c + 1, x),
        lambda a, b, c, x: x.hypgeom_2f1(a, b, c),
        "hyp2f1",
    ),
    "polylog": _special(
        lambda v, s, x: polylog(s - 1, x) / x,
        lambda s, x: s.zeta() if x == 1 and s > 1 else x.polylog(s),
        None,
    ),
    "dilog": Function(
        lambda v, x: (1 / (1 - x).call("logmean", 1, detail=(0, 0)),),
        lambda x: arb(2).zeta() if x == 1 else x.polylog(2),
        margin=lambda x: 1 - x,
        expand=smooth.dilog,
        bends=lambda x: (abs(1 - x),),
        roundings=16,
    ),
    "logmean": Function(
        smooth.log_mean_partials,
        None,
        margin=lambda a, b: (b < 0).select(-a, (a < 0).select(-b, a)),
        expand=smooth.log_mean,
        definition=smooth.log_mean_exactly,
        roundings=8,
    ),
    "exptail": Function(lambda v, x: (None,), smooth.exp_tail_ball),
    "atanhtail": Function(
        smooth.atanh_tail_partials,
        smooth.atanh_tail_ball,
        margin=lambda u: 1 - u,
        expand=smooth.atanh_tail,
        roundings=8,
    ),
}


def in_primitives(outputs: Sequence[Node]) -> list[Node]:
    """Return the outputs for arithmetic with more digits: by `definition`s, and with exact ties."""

    def defined(names: Collection[str], nodes: Sequence[Node]) -> list[Node]:
        def rule(node: Node, *args: Node) -> Node | None:
            definition = FUNCTIONS[node.op].definition if node.op in names else None
            return definition and definition(node.detail, *args)

        return rewrite(nodes, rule)

    # Only functions that jump have ties in their definitions.
    return defined(FUNCTIONS, with_exact_ties(defined(("sign", "atan2"), outputs)))


def lacking(outputs: Sequence[Node], target: str) -> list[str]:
    """Return the functions of a program that "numpy", "c", "tensorflow" or "jax" lacks."""
    used = {node.op for node in ancestry(outputs)} & FUNCTIONS.keys()
    return sorted(name for name in used if getattr(FUNCTIONS[name], target) is None)


def require(outputs: Sequence[Node], target: str, user: str) -> None:
    """Refuse a program with a function that the target does not have."""
    if missing := lacking(outputs, target):
        raise InvalidInput(
            f"{user} has no function {', '.join(missing)}. Use the numpy or mpmath backend."
        )
