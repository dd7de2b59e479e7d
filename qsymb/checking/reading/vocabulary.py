"""The names of letters and functions, and the one spelling to which each name is reduced."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

import sympy as sp

_LOWER = """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho
    varsigma sigma tau upsilon phi chi psi omega"""
LETTERS = {chr(ord("α") + k): name for k, name in enumerate(_LOWER.split())}
LETTERS |= {c.upper(): name.title() for c, name in LETTERS.items() if name != "varsigma"}
LETTERS |= {"ϕ": "phi", "ϵ": "epsilon", "ϑ": "vartheta", "ϱ": "varrho", "µ": "mu"}
LETTERS |= {"ħ": "hbar", "ℏ": "hbar", "ℓ": "ell", "∞": "oo", "∆": "Delta"}
LETTER_NAMES = {*LETTERS.values(), "varphi", "varepsilon", "varkappa", "varpi"}

# SymPy's own suffixes, so that Symbol("nbar") and \bar{n} are one name.
DECORATIONS = {
    "bar": "bar", "overline": "bar", "hat": "hat", "widehat": "hat", "tilde": "tilde",
    "widetilde": "tilde", "check": "check", "widecheck": "check", "vec": "vec",
    "mathcal": "cal", "mathscr": "scr", "mathfrak": "frak", "mathbf": "bold",
    "boldsymbol": "bold", "bm": "bold", "dot": "dot", "ddot": "ddot", "dddot": "dddot",
}  # fmt: skip
UPRIGHT = ("operatorname", "mathrm", "text", "textrm", "mathit", "mathsf", "mathop", "mbox")

_CIRCULAR = ["sin", "cos", "tan", "cot", "sec", "csc"]
TRIGONOMETRIC = _CIRCULAR + [name + "h" for name in _CIRCULAR]

FUNCTIONS: dict[str, Callable[..., Any]] = {name: getattr(sp, name) for name in TRIGONOMETRIC}
FUNCTIONS |= {
    prefix + name: getattr(sp, "a" + name)
    for name in TRIGONOMETRIC
    for prefix in (("a", "arc", "ar", "arg") if name.endswith("h") else ("a", "arc"))
}
_AS_IN_SYMPY = """exp log sqrt cbrt Abs sign floor ceiling re im arg conjugate Max Min erf erfc erfi
    atan2 polylog factorial factorial2 binomial loggamma digamma polygamma LambertW Heaviside Ei Si
    Ci besselj besseli bessely besselk elliptic_k elliptic_e laguerre hermite legendre"""
FUNCTIONS |= {name: getattr(sp, name) for name in _AS_IN_SYMPY.split()}
FUNCTIONS |= {
    "ln": sp.log, "abs": sp.Abs, "sgn": sp.sign, "ceil": sp.ceiling, "Re": sp.re, "Im": sp.im,
    "conj": sp.conjugate, "max": sp.Max, "min": sp.Min, "arctan2": sp.atan2, "binom": sp.binomial,
    "log2": lambda x: sp.log(x, 2), "log10": lambda x: sp.log(x, 10),
    "log1p": lambda x: sp.log(1 + x), "expm1": lambda x: sp.exp(x) - 1,
    "Li2": lambda x: sp.polylog(2, x), "Rational": lambda p, q: p / q,
}  # fmt: skip

# These bind a variable, or take or give matrices, so they are not applied like the others.
BINDERS = {
    "diff": "diff", "Derivative": "diff", "integrate": "int", "Integral": "int", "Sum": "sum",
    "summation": "sum", "Product": "prod",
}  # fmt: skip
MATRIX_FUNCTIONS = {"tr", "Tr", "trace", "det", "diag", "eye", "Matrix"}
FUNCTION_NAMES = {*FUNCTIONS, *BINDERS, *MATRIX_FUNCTIONS, "Li", "Eq", "Piecewise"}

_WRAPPER = re.compile(rf"\\(?:{'|'.join(UPRIGHT)}|rm|it)(?![A-Za-z])")
_DECORATED = re.compile(
    rf"\\({'|'.join(DECORATIONS)})(?![A-Za-z])\s*(?:\{{\s*(\\?[^\W_]+)\s*\}}|(\\[A-Za-z]+|\w))"
)


def spelling(name: str) -> str:
    r"""Return a name in plain letters.

    >>> spelling(r"\theta_{\mathrm{in}}"), spelling("θ₁"), spelling(r"\bar{n}")
    ('theta_in', 'theta_1', 'nbar')
    """
    name = _WRAPPER.sub("", name)
    name = re.sub(r"\\bf\s+(\w)", r"\1bold", name)
    for _ in range(2):
        name = _DECORATED.sub(lambda m: (m[2] or m[3]) + DECORATIONS[m[1]], name)
    name = re.sub("[₀-₉]+", lambda m: "_" + unicodedata.normalize("NFKC", m[0]), name)
    name = "".join(LETTERS.get(character, character) for character in name)
    return re.sub(r"\\[,;!]|[\\{}\s]", "", name).replace("lamda", "lambda")


def key(name: str) -> str:
    """Return what all spellings of a name share: `x_1` is `x1`, but `p_i` is not `pi`."""
    return re.sub(r"(?<!\d)_(?=\d)", "", spelling(name))
