import sympy as sp
from hypothesis import assume, event, given
from hypothesis import strategies as st

from qsymb import ParseError, TooLarge, parse, verify
from qsymb.checking.balls import Clock, OutOfTime
from qsymb.checking.domain import Domain
from tests.checking import formulas
from tests.checking.formulas import BOX, SYMBOLS, value, x, y

POINT = {symbol: sp.Rational(3 + 2 * k, 17) for k, symbol in enumerate(SYMBOLS)}
PIECES = [
    r"x",
    r"y",
    r"e",
    r"i",
    r"d",
    r"t",
    r"f",
    r"Q_1",
    r"N",
    r"\theta",
    r"θ",
    r"0",
    r"1",
    r"2",
    r"9",
    r"1.5",
    r"1e9",
    r"+",
    r"-",
    r"*",
    r"/",
    r"^",
    r"**",
    r"_",
    r"!",
    r"'",
    r",",
    r"=",
    r"<",
    r":=",
    r"&",
    r"\\",
    r".",
    r"|",
    r"(",
    r")",
    r"[",
    r"]",
    r"{",
    r"}",
    r"\{",
    r"\}",
    r"\left(",
    r"\right)",
    r"\left|",
    r"\right|",
    r"\frac",
    r"\sqrt",
    r"\sin",
    r"\log",
    r"exp",
    r"sqrt",
    r"gamma",
    r"\sum_{k=0}^{3}",
    r"\int_0^1",
    r"dx",
    r"\partial",
    r"\dot",
    r"\bar",
    r"\mathrm",
    r"\text",
    r"\begin{pmatrix}",
    r"\end{pmatrix}",
    r"\begin{cases}",
    r"\end{cases}",
    r"\infty",
    r"\otimes",
    r"\quad",
    r"\over",
    r"²",
    r"√",
    r"$",
    r"Sin[",
    r"Log[",
    r"D[",
    r"{{",
    r"}}",
    r"\[Theta]",
    r"*^",
    r"Matrix",
    r"Sum",
    r"diff",
]


def assert_inverts(printer, expr):
    read = parse(printer(expr), SYMBOLS)
    event("identical" if read == expr else "rearranged")
    if read != expr:
        ours, theirs = value(read, POINT), value(expr, POINT)
        assume(ours is not None or theirs is not None)
        assert abs(ours - theirs) <= 1e-30 * (1 + abs(theirs))


@given(formulas.EXPRESSIONS)
def test_parse_inverts_the_latex_printer(expr):
    assert_inverts(sp.latex, expr)


@given(formulas.EXPRESSIONS)
def test_parse_inverts_the_string_printer(expr):
    assert_inverts(str, expr)


@given(formulas.EXPRESSIONS)
def test_parse_inverts_the_mathematica_printer(expr):
    assert_inverts(sp.mathematica_code, expr)


@given(st.lists(st.sampled_from([*PIECES, " "]), max_size=12).map("".join) | st.text(max_size=12))
def test_any_text_is_read_or_refused(text):
    try:
        assert parse(text) is not None
    except ParseError as error:
        assert error.text == text and 0 <= error.position <= len(text)
    except TooLarge as error:
        assert "limit" in str(error)


@given(formulas.IDENTITIES)
def test_a_true_identity_is_never_refuted(sides):
    verdict = verify(*sides, where=BOX)
    event(verdict.status)
    assert verdict.status != "refuted"


@given(formulas.IDENTITIES, formulas.ERRORS)
def test_a_perturbed_identity_is_never_accepted(sides, error):
    verdict = verify(sides[0] + error, sides[1], where=BOX)
    event(verdict.status)
    assert not verdict
    if verdict.status == "refuted":
        point = verdict.counterexample
        assert all(lower < point[symbol] < upper for symbol, (lower, upper) in BOX.items())
        assert error.subs(point) != 0


@given(st.sampled_from(formulas.TEMPTING), formulas.PLAIN, formulas.PLAIN, *[formulas.RANGES] * 2)
def test_the_prover_alone_respects_signs_and_branch_cuts(law, u, v, across, up):
    assume(u != 0 and v != 0 and u * v != 1 and u**2 != 1)
    left, right = law(u, v) if u.is_real is not False and v.is_real is not False else (x, x)
    assume(formulas.is_finite(left) and formulas.is_finite(right))
    condition = (across[0] < x) & (x < across[1]) & (up[0] < y) & (y < up[1])
    try:
        is_proved = Domain(condition, [x, y], set(), Clock(2)).proves(left, right)
    except OutOfTime:
        is_proved = False
    event(f"proved: {is_proved}")
    for j, k in [(1, 1), (1, 100), (100, 1), (100, 100), (37, 61), (70, 23)] * is_proved:
        point = {
            x: across[0] + sp.Rational(j, 101) * (across[1] - across[0]),
            y: up[0] + sp.Rational(k, 103) * (up[1] - up[0]),
        }
        ours, theirs = value(left, point), value(right, point)
        assert None in (ours, theirs) or abs(ours - theirs) <= 1e-20 * (1 + abs(theirs))
