"""The table of functions: each one's derivative, real domain and spelling in each target."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from flint import arb

from qsymb.codegen.graph import identities, smooth, special
from qsymb.codegen.graph.identities import is_whole
from qsymb.codegen.graph.nodes import Node, Operand, ancestry, rewrite
from qsymb.codegen.graph.special import of_moderate_order
from qsymb.codegen.graph.ties import with_exact_ties
from qsymb.core import InvalidInput

# These libraries' own versions lose up to three digits. XLA's sinh and cosh round x + log ½, JAX's
# log1p and atanh are off next to 1 − √2, and TensorFlow's erfinv rounds 1 + x.
MENDED_IN_TENSORFLOW = {
    "sinh": "(lambda x: (tf.math.expm1(x) - tf.math.expm1(-x))/2)",
    "cosh": "(lambda x: (tf.exp(x) + tf.exp(-x))/2)",
    "erfinv": (
        "(lambda x: (y := tf.math.erfinv(x)) + (x - tf.math.erf(y))*tf.exp(y*y)*0.886226925452758)"
    ),
}
MENDED_IN_JAX = {
    "sinh": "(lambda x: (jnp.expm1(x) - jnp.expm1(-x))/2)",
    "cosh": "(lambda x: (jnp.exp(x) + jnp.exp(-x))/2)",
    "log1p": "(lambda x: jnp.where(x < -0.3, jnp.log(1 + jnp.minimum(x, -0.3)), jnp.log1p(x)))",
    "atanh": "(lambda x: jnp.sign(x)*jnp.log1p(2*jnp.abs(x)/(1 - jnp.abs(x)))/2)",
}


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
    `trusted(*operands)` does, and everywhere if there is none. The figures are measured, with room
    to spare, in NumPy, SciPy, glibc, the vector code, TensorFlow and XLA.

    `bends(*operands)` gives for each operand the length over which the derivative changes. Without
    it, the least of all lengths that could be that one is taken.
    """

    partials: Callable[..., tuple[Any, ...]]
    ball: Callable[..., Any] | None
    numpy: str | None = None
    c: str | None = None
    tensorflow: str | None = None
    margin: Callable[..., Node] | None = None
    expand: Callable[..., Node | None] | None = None
    roundings: int = 0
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


def _nowhere(*operands: Node) -> Node:
    return operands[0].graph.false


def _elementary(
    name: str,
    slope: Callable[[Node, Node], Operand],
    roundings: int,
    margin: Callable[[Node], Node] | None = None,
    definition: Callable[[Node], Node] | None = None,
    bends: Callable[[Node], tuple[Node]] | None = _gently,
) -> Function:
    """Return a function of one variable that has the same name nearly everywhere."""
    numpy = f"arc{name[1:]}" if name.startswith("a") else name
    return Function(
        lambda value, x: (slope(value, x),),
        None if definition else getattr(arb, name),
        f"np.{numpy}",
        name,
        MENDED_IN_TENSORFLOW.get(name, f"tf.math.{name}"),
        margin,
        roundings=roundings,
        definition=(lambda _, x: definition(x)) if definition else None,
        jax=MENDED_IN_JAX.get(name, f"jnp.{numpy}"),
        bends=(lambda x: (abs(margin(x)),)) if margin else bends,
    )


def _special(
    slope: Callable[..., Node | None], ball: Callable[..., arb], scipy: str | None, **facts: Any
) -> Function:
    """Return a special function that is differentiated in its last operand alone.

    Floats are trusted nowhere, unless the `facts` say how many roundings they cost.
    """
    return Function(
        lambda value, *args: (*[None] * (len(args) - 1), slope(value, *args)),
        ball,
        scipy and f"scipy.special.{scipy}",
        **(facts if "roundings" in facts else {**facts, "roundings": 1, "trusted": _nowhere}),
    )


def _in_all_libraries(name: str) -> dict[str, str]:
    return {"c": name, "tensorflow": f"tf.math.{name}", "jax": f"jax.lax.{name}"}


def _bessel(kind: str, lower: int, upper: int, roundings: int, backward: int) -> Function:
    name = f"bessel{kind}"

    def trusted(n: Node, x: Node) -> Node:
        # SciPy's J loses three digits at other orders, and each kind gives 0 long before underflow.
        orders = (
            is_whole(n) & (abs(n) <= 8) if kind == "j" else (is_whole(n) | (n > 0)) & (abs(n) <= 32)
        )
        return orders & (abs(x) < 1e4) & (abs(n.call(name, x)) > 1e-30)

    return _special(
        lambda _, n, x: (lower * (n - 1).call(name, x) + upper * (n + 1).call(name, x)) / 2,
        of_moderate_order(lambda n, x: getattr(x, f"bessel_{kind}")(n)),
        f"{kind}v",
        margin=(lambda n, x: x) if kind in "yk" else lambda n, x: _power_margin(x, n),
        roundings=roundings,
        backward=backward,
        trusted=trusted,
    )


def _gaussian(exponent: Node) -> Node:
    return 2 / exponent.graph.make("pi").call("sqrt") * exponent.call("exp")


def _incomplete(s: Node, x: Node) -> Node:
    return x.call("pow", s - 1) * (-x).call("exp")


def _digamma(x: Node) -> Node:
    return x.graph.zero.call("polygamma", x)


def _unit_margin(x: Node) -> Node:
    return 1 - abs(x)


def _power_margin(base: Node, exponent: Node) -> Node:
    if base in base.graph.nonnegative:
        return base
    return is_whole(exponent).select(1, base)


def _spelled_out(
    partials: Callable[..., tuple[Operand, ...]],
    in_floats: Callable[..., Node],
    in_balls: Callable[..., Node],
    **facts: Any,
) -> Function:
    """Return a function that every arithmetic makes of comparisons and simpler functions."""
    return Function(
        partials,
        None,
        expand=lambda _, *operands: in_floats(*operands),
        definition=lambda _, *operands: in_balls(*operands),
        **facts,
    )


FUNCTIONS: dict[str, Function] = {
    "sqrt": _elementary("sqrt", lambda v, x: 0.5 / v, 1, lambda x: x),
    "exp": _elementary("exp", lambda v, x: v, 3),
    "expm1": _elementary("expm1", lambda v, x: x.call("exp"), 6),
    "log": _elementary("log", lambda v, x: 1 / x, 3, lambda x: x),
    "log1p": _elementary("log1p", lambda v, x: 1 / (1 + x), 5, lambda x: 1 + x),
    "sin": _elementary("sin", lambda v, x: x.call("cos"), 4, bends=_by_radians),
    "cos": _elementary("cos", lambda v, x: -x.call("sin"), 4, bends=_by_radians),
    "tan": _elementary("tan", lambda v, x: 1 + v * v, 6, None, identities.tan, bends=None),
    "sinh": _elementary("sinh", lambda v, x: x.call("cosh"), 6, None, identities.sinh),
    "cosh": _elementary("cosh", lambda v, x: x.call("sinh"), 4, None, identities.cosh),
    "tanh": _elementary("tanh", lambda v, x: (1 / x.call("cosh")) ** 2, 10, None, identities.tanh),
    "asin": _elementary(
        "asin", lambda v, x: 1 / identities.cosine_of_arcsine(x), 4, _unit_margin, identities.asin
    ),
    "acos": _elementary(
        "acos", lambda v, x: -1 / identities.cosine_of_arcsine(x), 4, _unit_margin, identities.acos
    ),
    "atan": _elementary("atan", lambda v, x: 1 / (1 + x * x), 6),
    "asinh": _elementary(
        "asinh", lambda v, x: 1 / (1 + x * x).call("sqrt"), 6, None, identities.asinh
    ),
    "acosh": _elementary(
        "acosh",
        lambda v, x: 1 / ((x - 1) * (x + 1)).call("sqrt"),
        6,
        lambda x: x - 1,
        identities.acosh,
    ),
    "atanh": _elementary(
        "atanh", lambda v, x: 1 / ((1 - x) * (1 + x)), 6, _unit_margin, identities.atanh
    ),
    "floor": _elementary("floor", lambda v, x: 0, 0),
    "abs": Function(
        lambda v, x: (identities.sign(x),), abs, "np.abs", "fabs", "tf.abs", jax="jnp.abs"
    ),
    "sign": _spelled_out(lambda v, x: (0,), identities.sign, identities.sign),
    # A number as computed, with no error: for choosing between two forms of the same value.
    "estimate": Function(lambda v, x: (0,), arb.mid, expand=lambda _, x: x),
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
        # TensorFlow's error is a third of a rounding for each unit of the exponent.
        roundings=48,
        trusted=lambda a, b: abs(b) <= 128,
        bends=lambda a, b: (abs(a) / (1 + abs(b)), 1 / (1 + abs(a.call("log")))),
    ),
    "atan2": _spelled_out(
        lambda v, y, x: (x / (x * x + y * y), -y / (x * x + y * y)),
        identities.atan2_by_quadrant,
        identities.atan2,
        roundings=10,
        # On the left, the cut is where y changes sign.
        bends=lambda y, x: (abs(y) + (x > 0).select(x, 0), abs(x) + abs(y)),
    ),
    "erf": _special(
        lambda v, x: _gaussian(-x * x),
        arb.erf,
        "erf",
        **_in_all_libraries("erf"),
        roundings=8,
        bends=_gently,
    ),
    "erfc": _special(
        lambda v, x: -_gaussian(-x * x),
        arb.erfc,
        "erfc",
        **_in_all_libraries("erfc"),
        roundings=32,
        backward=2,
        bends=_gently,
    ),
    "erfi": _special(lambda v, x: _gaussian(x * x), arb.erfi, "erfi", roundings=512, backward=4),
    "erfinv": _special(
        lambda v, x: 1 / _gaussian(-v * v),
        arb.erfinv,
        "erfinv",
        tensorflow=MENDED_IN_TENSORFLOW["erfinv"],
        jax="jax.lax.erf_inv",
        margin=_unit_margin,
        roundings=16,
        backward=8,
    ),
    "gamma": _special(lambda v, x: v * _digamma(x), arb.gamma, "gamma", c="tgamma", roundings=32),
    "rgamma": _special(
        lambda v, x: -v * _digamma(x),
        arb.rgamma,
        None,
        expand=special.reciprocal_gamma,
        roundings=33,
    ),
    "loggamma": _special(
        lambda v, x: _digamma(x),
        arb.lgamma,
        "loggamma",
        **_in_all_libraries("lgamma"),
        margin=lambda x: x,
        roundings=256,
        backward=64,
    ),
    "polygamma": _special(
        lambda v, n, x: (n + 1).call("polygamma", x),
        of_moderate_order(special.polygamma_ball),
        "polygamma",
        tensorflow="tf.math.polygamma",
        expand=special.polygamma_in_floats,
        roundings=48,
        backward=24,
        trusted=lambda n, x: x > 0 if special.has_float_polygamma(n) else x.graph.false,
    ),
    "uppergamma": _special(
        lambda v, s, x: -_incomplete(s, x),
        of_moderate_order(lambda s, x: x.gamma_upper(s)),
        None,
        margin=lambda s, x: _power_margin(x, s),
    ),
    "lowergamma": _special(
        lambda v, s, x: _incomplete(s, x),
        of_moderate_order(lambda s, x: x.gamma_lower(s)),
        None,
        margin=lambda s, x: _power_margin(x, s),
    ),
    "besselj": _bessel("j", 1, -1, 128, 16),
    "bessely": _bessel("y", 1, -1, 128, 16),
    "besseli": _bessel("i", 1, 1, 64, 4),
    "besselk": _bessel("k", -1, -1, 1536, 4),
    "Ei": _special(lambda v, x: x.call("exp") / x, arb.ei, "expi", roundings=256, backward=32),
    "Si": _special(lambda v, x: x.call("sin") / x, arb.si, None),
    "Ci": _special(lambda v, x: x.call("cos") / x, arb.ci, None, margin=lambda x: x),
    "expint": _special(
        lambda v, n, x: -(n - 1).call("expint", x),
        of_moderate_order(lambda n, x: x.expint(n)),
        None,
        margin=lambda n, x: (is_whole(n) & (n <= 0)).select(1, x),
    ),
    "LambertW": _special(
        lambda v, x: (-v).call("exp") / (1 + v),
        arb.lambertw,
        None,
        margin=lambda x: x + x.graph.node(-1).call("exp"),
    ),
    "zeta": _special(lambda v, s: None, arb.zeta, "zeta", roundings=32, trusted=lambda s: s > 1),
    "elliptic_k": _special(
        lambda v, m: (m.call("elliptic_e") / (1 - m) - v) / (2 * m),
        lambda m: special.elliptic_ball("elliptic_k", m),
        "ellipk",
        margin=lambda m: 1 - m,
        roundings=16,
        bends=lambda m: (abs(1 - m),),
    ),
    "elliptic_e": _special(
        lambda v, m: (v - m.call("elliptic_k")) / (2 * m),
        lambda m: special.elliptic_ball("elliptic_e", m),
        "ellipe",
        margin=lambda m: 1 - m,
        roundings=16,
        bends=lambda m: (abs(1 - m),),
    ),
    "hyp1f1": _special(
        lambda v, a, b, x: a / b * (a + 1).call("hyp1f1", b + 1, x),
        of_moderate_order(special.hyp1f1_ball),
        "hyp1f1",
    ),
    "hyp2f1": _special(
        lambda v, a, b, c, x: a * b / c * special.hyp2f1(a + 1, b + 1, c + 1, x),
        of_moderate_order(special.hyp2f1_ball),
        "hyp2f1",
        margin=special.hyp2f1_margin,
    ),
    "polylog": _special(
        lambda v, s, x: special.polylog(s - 1, x) / x,
        special.polylog_ball,
        None,
        margin=lambda s, x: (is_whole(s) & (s <= 0)).select(1, 1 - x),
    ),
    "dilog": Function(
        lambda v, x: (1 / (1 - x).call("logmean", 1, detail=(0, 0)),),
        lambda x: special.polylog_ball(arb(2), x),
        margin=lambda x: 1 - x,
        expand=smooth.dilog,
        roundings=32,
        bends=lambda x: (abs(1 - x),),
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
    "entiretail": Function(
        special.entire_tail_partials,
        special.entire_tail_ball,
        expand=special.entire_tail,
        roundings=32,
        trusted=lambda u: abs(u) <= 1,
        bends=_by_radians,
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
