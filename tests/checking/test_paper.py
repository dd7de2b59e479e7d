"""Each displayed formula of Becker and Li's Section 4 is read rightly or refused."""

from pathlib import Path

import pytest
import sympy as sp
from sympy import Function, Matrix, Symbol, log

from qsymb import ParseError, parse
from tests import reference

LINES = Path(__file__).with_name("section_4.tex").read_text("utf-8").splitlines()[2:]
theta, t, G = Symbol("theta"), Symbol("t"), Function("G_W")
path, ratio = Function("theta")(t), log((1 + theta) / (1 - theta))
speed, slope = path.diff(t), G(path).diff(path)
READINGS = {
    7: [
        (Symbol("Sigma_0"), Matrix([[26, 1], [1, 1]])),
        (Symbol("Sigma_1"), Matrix([[1, 1], [1, 2]])),
    ],
    8: [(Symbol("mu_0"), Matrix([-1, -1])), (Symbol("mu_1"), Matrix([2, 7]))],
    12: [(Symbol("Sigma_i"), 0), (Symbol("Sigma_i") + sp.I * Symbol("nu"), 0)],
    17: [(G(theta), sp.atanh(theta) / theta)],
    20: [
        (
            speed**2 * slope - 2 * sp.Derivative(speed * G(path), t),
            -(speed**2) * slope - 2 * path.diff(t, 2) * G(path),
            0,
        )
    ],
    27: [(G(theta), 1)],
    29: [
        (
            log(Function("rho")(theta)),
            Matrix([[log(1 - theta**2), ratio], [ratio, log(1 - theta**2)]]) / 2,
        )
    ],
    30: [(Function("R")(theta), (log(1 - theta**2) + theta * ratio) / 2)],
    31: [(speed, -path)],
    32: [
        (Symbol(f"Q_{j}"), Matrix(q.astype(int))) for j, q in enumerate(reference.generators(2), 1)
    ],
}


@pytest.mark.parametrize("number", range(len(LINES)))
def test_read_rightly_or_refused(number):
    if number not in READINGS:
        with pytest.raises(ParseError):
            parse(LINES[number])
        return
    read = parse(LINES[number])
    statements = read if isinstance(read, list) else [read]
    assert [getattr(s, "sides", None) or s.args for s in statements] == READINGS[number]
