import pickle
from concurrent.futures import ThreadPoolExecutor

import flint
import numpy as np
import pytest
import sympy as sp

import qsymb as qs
from qsymb import InvalidInput, verify, verify_solution
from tests.checking import claims
from tests.checking.formulas import value

x, y, t, theta = sp.symbols("x y t theta")
f, u = sp.Function("f"), sp.Function("u")


@pytest.mark.parametrize(("left", "right", "where"), claims.TRUE)
def test_true_claims_of_the_field_are_proved(left, right, where):
    assert verify(left, right, where).status == "proved"


@pytest.mark.parametrize(("left", "right", "where"), claims.FALSE)
def test_false_claims_are_refuted_at_a_point_of_the_domain(left, right, where):
    verdict = verify(left, right, where)
    assert verdict.status == "refuted" and not verdict
    conditions = qs.parse(f"{where or '0 < 1'}, 0 < 1")
    assert sp.And(*conditions).subs(verdict.counterexample) is sp.true
    assert all(number.is_Rational for number in verdict.counterexample.values())
    assert verdict.values[0] != verdict.values[1]


@pytest.mark.parametrize(
    ("claim", "where", "status"),
    [
        ("sqrt(x^2) = x", "0 < x < 1", "proved"),
        ("sqrt(x^2) = x", "-1 < x < 1", "refuted"),
        ("sqrt(x^2) = x", "-1e-40 < x < 1", "refuted"),
        ("sqrt(x^2) = |x|", None, "proved"),
        ("|x - 10^9| = 10^9 - x", None, "refuted"),
        ("x + 1e-30 = x", None, "refuted"),
        ("x + 1e-900 = x", None, "refuted"),
        ("sin(x) + exp(-10^3) = sin(x)", None, "refuted"),
        ("exp(pi*sqrt(163)) = 262537412640768744", None, "refuted"),
        ("1/3 = 0.3333333333333333", None, "refuted"),
        ("sign(x) = 1", "x > 0", "proved"),
        ("sign(x) = 1", "x >= 0", "refuted"),
        ("sign(3x - 1)^2 = 1", None, "refuted"),
        ("x sign(x) = |x|", None, "proved"),
        ("floor(x) = 0", "0 < x < 1", "agrees"),
        ("floor(x) = 0", "0 < x <= 1", "refuted"),
        ("floor(x/1000) = 0", "0 < x < 1000.001", "refuted"),
        ("log(x y) = log(x) + log(y)", None, "refuted"),
        ("log(x y) = log(x) + log(y)", "x > 0", "proved"),
        ("|x y| = x y", "x y > 0", "proved"),
        ("|x - y| = x - y", "x > y", "proved"),
        ("|1 - x - y| = 1 - x - y", "x > 0, y > 0, x + y < 1", "proved"),
        ("|sqrt(x)| = sqrt(x)", None, "refuted"),
        ("conj(log(x)) = log(x)", None, "refuted"),
        ("(x^3)^(1/3) = x", "x > 0", "proved"),
        ("(x^3)^(1/3) = x", None, "refuted"),
        ("|x| = x", "x^2 > 1", "refuted"),
        ("|x| = x", "x != 0", "refuted"),
        ("p^2 + 2 p q + q^2 = 1", "p + q = 1", "proved"),
        ("x + y = 150", "(x - 100)^2 + (y - 50)^2 < 1e-4", "refuted"),
        ("|x - y| = y - x", "x > 0, x < y, y < x + 1e-6", "proved"),
        ("max(0, 1e-6 - (x - 0.3)^2 - (y - 2)^2) = 0", None, "refuted"),
        ("asin(sin(x)) = x", "-1.5 < x < 1.571", "refuted"),
        ("pi/4 = 4 atan(1/5) - atan(1/239)", None, "proved"),
        ("x/(x + |x|) = 1/2", None, "undecided"),
        ("1/(sin(x)^2 + cos(x)^2 - 1) = 1/(sin(x)^2 + cos(x)^2 - 1)", None, "undecided"),
        ("Li2(x) + Li2(-x) = Li2(x^2)/2", "-1 < x < 1", "agrees"),
        ("Li2(x) + Li2(1 - x) = pi^2/6 - log(x) log(1 - x)", "0 < x < 1", "agrees"),
        (r"(n+1)! = (n+1) n!", "n > 0", "proved"),
        (r"\sum_{k=1}^{n} k^2 = \frac{n(n+1)(2n+1)}{6}", None, "proved"),
        (r"\sum_{k=1}^{n} k^2 = \frac{n^2(n+1)}{2}", None, "refuted"),
        (r"\sum_{k=0}^{n} x^k = \frac{1-x^{n+1}}{1-x}", "x > 0", "proved"),
        (r"\sum_{k=0}^{n-1} e^{2\pi i k/n} = 0", None, "refuted"),
        (r"\sum_{k=0}^{\infty} e^{-b k} = \frac{1}{1-e^{-b}}", "b > 0", "proved"),
        (r"\sum_{k=0}^{n} \binom{n}{k} = 2^n", None, "agrees"),
        (r"\sum_{k=0}^{\infty} x^k = \frac{1}{1-x}", "|x| < 1", "proved"),
        (r"\sum_{k=0}^{\infty} x^k = \frac{1}{1-x}", None, "undecided"),
        (
            r"\sum_{k=0}^{\infty} \frac{x^{2k+1}}{2k+1} = \operatorname{artanh} x",
            "|x| < 1",
            "agrees",
        ),
        (
            r"\sum_{k=0}^{\infty} \frac{x^{2k}}{2k+1} = \operatorname{artanh} x",
            "|x| < 1",
            "refuted",
        ),
        (r"\sum_{k=1}^{\infty} \frac{1}{k^2} = \frac{\pi^2}{6}", None, "proved"),
        (r"\int_0^x \frac{ds}{1-s^2} = \operatorname{artanh} x", "|x| < 1", "proved"),
        (r"\int_{-1}^{1} \frac{dx}{x^2} = -2", None, "undecided"),
        (r"\int_0^\infty e^{-a x}\,dx = 1/a", None, "undecided"),
        (r"\int_0^1 e^{-x^2} dx = \frac{\sqrt\pi}{2} \operatorname{erf}(1)", None, "agrees"),
        (r"\int_0^1 e^{-x^2} dx = \frac{3}{4}", None, "refuted"),
        (r"\int_0^1 \sqrt{1-x^2}\, dx = \frac{\pi}{4}", None, "agrees"),
        (r"\int_{-1}^1 |x|\, dx = 1", None, "undecided"),
        (r"\frac{d}{dx} |x|^3 = 3 x |x|", None, "proved"),
        (r"\frac{d}{dt} (f(t)^2) = 2 f(t) f'(t)", None, "proved"),
        (r"\frac{d}{dt} (f(t)^2) = f(t) f'(t)", None, "refuted"),
        (r"\zeta(2) = \frac{\pi^2}{6}", None, "undecided"),
        (r"g(x) := x^2, \quad g(a+1) - g(a) = 2a + 1", None, "proved"),
        ("g(x) := a*x^2, g'(a) = 2*a^2", None, "proved"),
        ("g(x) := a*x^2, g'(a) = 3*a^2", None, "refuted"),
        (r"g(x) := \int_0^x t\, dt, \quad g(t) = \frac{t^2}{2}", None, "proved"),
        (r"g(x) := \frac{d}{dx} x^3, \quad g(t) = 3 t^2", None, "proved"),
    ],
)
def test_status(claim, where, status):
    assert verify(claim, where=where).status == status


@pytest.mark.parametrize(
    "body",
    [r"\int_0^1 x t\, dt", r"\sum_{t=1}^{3} t x", r"\frac{d}{dt} (x t)", r"\frac{d}{dx} (x t)"],
)
@pytest.mark.parametrize("call", ["g(t)", "g'(t)"])
def test_a_definition_does_not_capture_its_argument(body, call):
    with pytest.raises(qs.ParseError, match="the t inside the definition of g"):
        verify(rf"g(x) := {body}, \quad {call} = 0")


@pytest.mark.parametrize(
    "claim", ["(a = 1 = 1) = 1", "(a > 0, 2) = (1, 2)", "g(x) := x > 0, g(a) = a"]
)
def test_a_relation_is_not_a_value(claim):
    with pytest.raises(qs.ParseError, match="inequality"):
        verify(claim)


def test_a_counterexample_is_simple_and_carries_both_values():
    verdict = verify(sp.exp(x), 1 + x)
    assert verdict.counterexample == {x: sp.S.Half}
    assert abs(verdict.values[0] - value(sp.exp(x), verdict.counterexample).real) < 1e-10
    assert verdict.values[1] == sp.Rational(3, 2)


def test_assumptions_are_part_of_the_domain():
    p, n, z = (
        sp.Symbol("p", positive=True),
        sp.Symbol("n", integer=True),
        sp.Symbol("z", complex=True),
    )
    assert verify("sqrt(p^2 + 2p + 1)", p + 1).status == "proved"
    assert verify("sin(pi*n)^2 + n", n).status == "proved"
    assert verify(sp.Integral(sp.cos(n * x), (x, 0, 2 * sp.pi)), 0).counterexample == {n: 0}
    assert verify(sp.Abs(z) ** 2, z * sp.conjugate(z)).status == "proved"
    assert not verify(sp.conjugate(z), z).counterexample[z].is_real


def test_symbols_that_share_a_name_are_one_but_dummies_are_not():
    assert verify(sp.sqrt(x**2), sp.Symbol("x", positive=True)).status == "proved"
    assert verify(sp.sqrt(x**2), x, where={sp.Symbol("x", real=True): (0, 1)}).status == "proved"
    assert verify(sp.Dummy("x"), sp.Dummy("x")).status == "refuted"


@pytest.mark.parametrize(
    "where",
    [
        {x: (0, 1)}, {"x": (0, None)}, {x: (0.0, np.inf)}, {x: ("0", "pi")}, {x: sp.Interval(0, 1)},
        x > 0, x > 0.5, (x > 3) | ((x > 0) & (x < 1)), [x > 0, {x: (-1, 1)}], r"x \in (0, 1]",
        ~((x < 0) | (x > 1)), sp.Contains(x, sp.Interval(0, 1)), sp.exp(x) > 2,
    ],
)  # fmt: skip
def test_forms_of_where(where):
    assert verify(sp.Abs(x), x, where)


@pytest.mark.parametrize(
    "where",
    [
        {x: (1, 0)},
        {x: (0, 0)},
        False,
        x**2 < 0,
        x**2 + y**2 < -1,
        (x + y > 1) & (x + y < 0),
        sp.sin(x) > 2,
    ],
)
def test_an_empty_domain_is_refused(where):
    with pytest.raises(InvalidInput, match="empty"):
        verify(x, x + 1, where)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((sp.eye(2), sp.eye(3)), "shape"),
        ((x, sp.eye(2)), "shape"),
        (("x + 1",), "no equation"),
        ((x == y,), "two arguments"),
        (("x < 1",), "Only equations"),
        ((x, x, "x + 1"), "where must be"),
        ((x, x, {x: 1}), "where must map"),
        ((x, y, sp.Eq(x**2 + y**2, 1)), "linear"),
        ((sp.Symbol("A", commutative=False), x), "not scalars"),
        ((qs.Clifford(1).one, qs.Clifford(2).one), "different algebras"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InvalidInput, match=message):
        verify(*arguments)


def test_a_constant_is_not_lost_beside_huge_terms():
    assert not verify("x^2 cosh(2000 (x + 9)) + 1", "x^2 (1 + 2 sinh(1000 (x + 9))^2)", "0 < x < 1")


def test_the_failing_step_of_a_chain():
    assert verify("(x+1)^2 = x^2 + 2x + 1 = x^2 + 2(x+1) = (x+1)^2 + 1").step == 2
    assert verify("G(x) = (x+1)^2 = x^2 + 2x + 1").status == "proved"
    assert verify("G(x) = (x+1)^2 = x^2 + 1", (x + 1) ** 2).step == 2
    assert verify("G(x) = x^2 + 1", (x + 1) ** 2).step == 1
    assert verify("x + x = 2x", x).status == "refuted"


MATRIX = sp.Matrix([[1, x], [0, 2]])


@pytest.mark.parametrize(
    ("claim", "reference", "hint"),
    [
        ("-sin(x)", sp.sin(x), "sign"),
        ("2 pi sin(x)", sp.sin(x), "factor 2*pi"),
        ("log(2x)", sp.log(x), "added constant log(2)"),
        ("exp(-I x)", sp.exp(sp.I * x), "conjugate"),
        ("0.333 x", x / 3, "decimal"),
        ("0.3333 x", x / 3, "decimal"),
        (MATRIX.T, MATRIX, "transpose"),
        (MATRIX.inv(), MATRIX, "inverse"),
        (MATRIX / 4, MATRIX, "factor 1/4"),
        ("n + 1", sp.Symbol("N") + 1, "has n, which the reference lacks"),
    ],
)
def test_hints(claim, reference, hint):
    assert hint in verify(claim, reference).hint


def test_no_hint_is_invented():
    assert verify("x^2", sp.sin(x)).hint is None
    assert verify("|x - 7|", 7 - x).hint is None


def test_matrices_in_any_form():
    assert verify(r"\begin{pmatrix}1 & x\\ 0 & 3\end{pmatrix}", MATRIX).entry == (1, 1)
    assert verify(np.array([[0.5, 0], [0, 0.5]]), sp.eye(2) / 2).status == "proved"
    assert verify(r"x I", [[x, 0], [0, x]]).status == "proved"
    assert verify("(x, y)", sp.Matrix([x, y])).status == "proved"
    assert verify(MATRIX - MATRIX, 0).status == "proved"


def test_elements_are_read_in_their_algebra():
    q1, q2 = qs.Clifford(2).generators
    assert verify("Q_1 Q_2 + Q_2 Q_1", 0 * q1).status == "proved"
    assert verify("1 + x Q_2 Q_1", 1 + x * q1 * q2).entry == q1 * q2
    assert (
        verify(r"e^{\theta Q_1} = \cosh\theta + Q_1 \sinh\theta", algebra=q1.algebra).status
        == "proved"
    )
    assert verify(r"\sqrt{x^2} Q_1", x * q1).status == "refuted"
    assert verify(q1.to_matrix(), q1).status == "proved"
    assert verify(r"\sigma_x \sigma_y = i \sigma_z", algebra=qs.Pauli(1)).status == "proved"


def test_a_metric_brings_its_domain_and_takes_a_scalar_claim():
    metric = qs.Metric(sp.Matrix([[sp.atanh(theta) / theta]]), [theta], theta**2 < 1)
    claim = r"\frac{1}{2\theta}\log\frac{1+\theta}{1-\theta}"
    assert verify(claim, metric).status == "proved"
    assert verify(metric, claim).status == "proved"
    assert verify(claim, metric.matrix).status == "refuted"
    assert verify(r"\operatorname{artanh}(\theta)/|\theta|", metric, theta > 0).status == "proved"


def test_an_equation_is_checked_against_a_solved_one():
    reference = sp.Eq(u(t).diff(t, 2), -(u(t).diff(t) ** 2) / u(t))
    assert verify(r"u \ddot u + \dot u^2 = 0", reference).status == "proved"
    assert verify(r"\frac{d}{dt}(u \dot u) = 0", reference).status == "proved"
    assert verify(r"2 u \ddot u + \dot u^2 = 0", reference).status == "refuted"


def test_solutions():
    oscillator = [u(t).diff(t) - f(t), sp.Eq(f(t).diff(t), -u(t)), sp.Eq(u(0), 0)]
    assert verify_solution(oscillator, {u(t): sp.sin(t), f: sp.cos(t)}).status == "proved"
    assert verify_solution(oscillator, {u: sp.sin(t), f: -sp.cos(t)}).step == 1
    assert verify_solution(oscillator, {u: sp.cos(t), f: -sp.sin(t)}).step == 3
    assert verify_solution(["y''(x) = -y(x)", "y'(0) = a"], {"y": "a sin(x)"}).status == "proved"
    assert (
        verify_solution(r"\dot p = p(1-p)", {"p(t)": "1/(1 + c e^{-t})"}, "c > 0").status
        == "proved"
    )
    root = sp.Eq(u(t).diff(t), 2 * sp.sqrt(u(t)))
    assert verify_solution(root, {u(t): t**2}, {t: (0, 1)}).status == "proved"
    assert verify_solution(root, {u(t): t**2}).counterexample[t] < 0


def test_a_solution_must_name_a_function_of_the_equations():
    with pytest.raises(InvalidInput, match="functions are: u"):
        verify_solution(u(t).diff(t), {f(t): t})
    with pytest.raises(InvalidInput, match="in terms of"):
        verify_solution(u(t).diff(t), {u(t): u(t) + 1})


def test_geodesics_of_the_half_plane():
    metric = qs.Metric(sp.eye(2) / y**2, [x, y], y > 0)
    assert metric.verify_geodesic([sp.tanh(t), 1 / sp.cosh(t)], t).status == "proved"
    assert metric.verify_geodesic([sp.cos(t), sp.sin(t)], t).status == "refuted"


def test_time_running_out_is_undecided():
    assert (
        verify("Li2(x) + Li2(-x) = Li2(x^2)/2", where="|x| < 1", seconds=1e-9).status == "undecided"
    )


def test_a_verdict_pickles_prints_and_keeps_text_as_text():
    verdict = verify(sp.Symbol("<i>"), 1)
    assert pickle.loads(pickle.dumps(verdict)) == verdict
    assert "<i>" in repr(verdict) and "<i>" not in verdict._repr_html_()


def test_threads_agree_and_precision_is_restored():
    before = flint.ctx.prec
    with ThreadPoolExecutor(4) as pool:
        verdicts = list(
            pool.map(lambda claim: verify(*claim, seconds=60), claims.TRUE[:8] + claims.FALSE[:8])
        )
    assert [verdict.status for verdict in verdicts] == ["proved"] * 8 + ["refuted"] * 8
    assert flint.ctx.prec == before
