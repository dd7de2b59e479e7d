"""The functions of the graph, written for the ball machine.

Each result is a ball that holds the true value. It is NaN where that is certainly not real or is
exactly at a pole, and unknown where the operands are too wide to tell.
"""

from collections.abc import Callable

from qsymb.codegen.tables import algebraic, elementary, special
from qsymb.codegen.tables.assembler import Value
from qsymb.codegen.tables.elementary import pi

__all__ = ["FUNCTIONS", "pi"]


def _plain(function: Callable[..., Value]) -> Callable[..., Value]:
    return lambda _, *operands: function(*operands)


# Each takes a node's `detail`, and then its operands.
FUNCTIONS: dict[str, Callable[..., Value]] = {
    "reciprocal": _plain(algebraic.reciprocal),
    "abs": _plain(algebraic.absolute),
    "floor": _plain(algebraic.floor),
    "sqrt": _plain(algebraic.sqrt),
    "exp": _plain(elementary.exp),
    "expm1": _plain(elementary.expm1),
    "log": _plain(elementary.log),
    "log1p": _plain(elementary.log1p),
    "sin": _plain(elementary.sin),
    "cos": _plain(elementary.cos),
    "atan": _plain(elementary.atan),
    "pow": _plain(elementary.power),
    "exptail": lambda detail, x: elementary.exp_tail(detail[0], x),
    "atanhtail": lambda detail, u: elementary.atanh_tail(detail[0], detail[1], u),
    "erf": _plain(special.erf),
    "erfc": _plain(special.erfc),
    "erfinv": _plain(special.erfinv),
    "gamma": _plain(special.gamma),
    "rgamma": _plain(special.rgamma),
    "loggamma": _plain(special.loggamma),
    "polygamma": _plain(special.polygamma),
    "dilog": _plain(special.dilog),
}
