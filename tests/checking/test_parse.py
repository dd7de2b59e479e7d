import pytest
import sympy as sp
from sympy import E, I, Matrix, Rational, atanh, cos, exp, log, pi, sin, sqrt

import qsymb as qs
from qsymb import InvalidInput, ParseError, TooLarge, parse

a, b, k, n, p, r, t, x, y, N, theta, gamma = sp.symbols("a b k n p r t x y N theta gamma")
f, u = sp.Function("f"), sp.Function("u")
S = sp.Symbol


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"\frac{\operatorname{artanh}(\theta)}{\theta}", atanh(theta) / theta),
        (r"e^{-2\theta}", exp(-2 * theta)),
        (r"\log x", log(x)),
        (r"\operatorname{Li}_2(x)", sp.polylog(2, x)),
        (r"\theta(1-\theta)", theta * (1 - theta)),
        (r"\gamma(1-p)", gamma * (1 - p)),
        (r"\pi(2N+1)", pi * (2 * N + 1)),
        (r"2\frac{1}{2}", 1),
        (r"$\tfrac12\left(1+x\right).$", (1 + x) / 2),
        (r"\[ \frac1x \Big[ a \bigl( b + x \bigr) \Big] \]", a * (b + x) / x),
        (r"\begin{split} &a + \\ &\quad b \\ &- x. \end{split}", a + b - x),
        (
            r"\begin{pmatrix} 1 & -x \\[2pt] a b & 2 \\ \end{pmatrix}.",
            Matrix([[1, -x], [a * b, 2]]),
        ),
        (r"\left(\begin{array}[]{cc} 1 & 0 \\ 0 & x \end{array}\right)", sp.diag(1, x)),
        (r"\begin{vmatrix} a & b \\ x & y \end{vmatrix}", a * y - b * x),
        (r"x I + \begin{bmatrix} 0 & 1 \\ 0 & 0 \end{bmatrix}^T", Matrix([[x, 0], [1, x]])),
        (r"\mathrm{e}^{\mathrm{i}\pi x}", exp(I * pi * x)),
        (r"\sin 2x \cos^2 y", sin(2 * x) * cos(y) ** 2),
        (r"\sin\theta\, e^{ix}", sin(theta) * exp(I * x)),
        (r"\tanh^{-1} x + \log_2 y", atanh(x) + log(y, 2)),
        (r"\sqrt[3]{x} \sqrt2", sp.cbrt(x) * sqrt(2)),
        (r"{a \over b}", a / b),
        (r"\bar{n}(\bar n+1)", S("nbar") * (S("nbar") + 1)),
        (r"\theta_{1}^2 + \theta^2_1 + x_\mathrm{in}", 2 * S("theta_1") ** 2 + S("x_in")),
        (r"p_i + x_i", S("p_i") + S("x_i")),
        (r"|x| + \left|y - |x|\right|", abs(x) + abs(y - abs(x))),
        (r"n! \binom{n}{k}", sp.factorial(n) * sp.binomial(n, k)),
        (r"\frac{d}{dx} x \sin x", sp.Derivative(x * sin(x), x)),
        (r"\frac{\partial^2 f}{\partial x \partial y}", f(x, y).diff(x, y)),
        (r"\ddot u + u \dot{u}^2", u(t).diff(t, 2) + u(t) * u(t).diff(t) ** 2),
        (r"f'(u(t))", f(u(t)).diff(u(t))),
        (r"\int_0^1 x + 1 \,dx + 2", sp.Integral(x + 1, (x, 0, 1)) + 2),
        (r"\int_0^y \frac{x\,dx}{1+x}", sp.Integral(x / (1 + x), (x, 0, y))),
        (r"\int_0^\infty \mathrm{d}x\, e^{-x}", sp.Integral(exp(-x), (x, 0, sp.oo))),
        (r"\sum_{i=1}^{n} i^2 + a", sp.Sum(S("i") ** 2, (S("i"), 1, n)) + a),
        (r"\sum_{k=1}^{2} k x_{k+1}", S("x_2") + 2 * S("x_3")),
        (
            r"\begin{cases} x, & \text{if } x > 0 \\ 0 & \text{otherwise} \end{cases}",
            sp.Piecewise((x, x > 0), (0, True)),
        ),
        ("θ/(1−θ²)", theta / (1 - theta**2)),
        ("√(1-r^2)", sqrt(1 - r**2)),
        ("sinh^2(r)", sp.sinh(r) ** 2),
        ("x1 x2", S("x1") * S("x2")),
        ("theta1+theta0", S("theta1") + S("theta0")),
        ("beta^2", S("beta") ** 2),
        ("N+1", N + 1),
        ("lambda*rate", S("lambda") * S("rate")),
        ("a^2 + 2ab + b^2", a**2 + 2 * a * b + b**2),
        ("½·x⁻¹ + θ₁", 1 / (2 * x) + S("theta_1")),
        ("-x^2 + 2^-y^2", -(x**2) + 2 ** -(y**2)),
        ("e^-x_1", exp(-S("x_1"))),
        ("0.1 + 1e-30", Rational(1, 10) + Rational(1, 10**30)),
        ("du/dx", u(x).diff(x)),
        ("[[1, x], [y, 2]]", Matrix([[1, x], [y, 2]])),
        (r"ArcTanh[\[Theta]]/\[Theta]", atanh(theta) / theta),
        ("E^-t*x", exp(-t) * x),
        ("x^-2*y", y / x**2),
        ("{{1,0},{0,1}}", sp.eye(2)),
        ("1.5*^-3", Rational(3, 2000)),
        ("1/2 Log[2, x] (* a remark *)", log(x, 2) / 2),
        ("ArcTan[x, y] + e", sp.atan2(y, x) + S("e")),
        ("{a, b}.{{0, 1}, {2, 0}}.{x, y}", a * y + 2 * b * x),
        (r"Subscript[\[CapitalSigma], 1] u''[t]", S("Sigma_1") * u(t).diff(t, 2)),
        ("Integrate[x y, {x, 0, 1}, {y, 0, x}]", sp.Integral(x * y, (y, 0, x), (x, 0, 1))),
    ],
)
def test_reads_as_a_person_does(text, expected):
    assert parse(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "1/2x", "a/b c", r"\hbar/2\pi", "e^2x", "x^1/2", "x^a b^c!", r"\sin x y", r"\sin\theta/2",
        "√2x", r"\ln(1+x)^2", r"\log^{-1} x", r"x^23 + \pi", r"\pi x_12", r"x^{a}^{b}", "2ab",
        "sinx", "f(1-x)", r"\Gamma(N+1)", "|2|x|-1|", "||x||", "2 3", "2½", "2e-1", r"\theta^{0}",
        r"{a+b}\pi", "x'", r"\frac{d}{dx}(x) x", r"\sum_{k=0}^n k + k", r"a \\ b", r"a \quad b",
        "x = y (4.7)", "Q_1 Q_2", r"\sigma_x \sigma_y", "A B - B A", r"\sigma A \sigma^{-1}",
        r"\frac{d}{dt} x^2", r"\zeta^{-1}(x)", "e + E", "Sin[x] 1e3", r"\Delta t",
    ],
)  # fmt: skip
def test_names_both_readings_where_a_person_would_hesitate(text):
    with pytest.raises(ParseError, match=r"Ambiguous: this could be .+ or "):
        parse(text)


@pytest.mark.parametrize(
    ("text", "position"),
    [
        ("a + (b - 1", 4), ("a + b) x", 5), (r"1 + \foo{x}", 4), ("x + 1 @ y", 6), ("x +", 3),
        (r"\left( x \right]", 0), (r"\frac{1}", 8), ("", 0), ("Sin[x", 5), ("1 + Foo[x]", 4),
        (r"a \pm b", 2), ("1/0", 1), (r"\int x\,dx", 0), ("{{1,2},{3,4}}^2", 0), ("1 + \frac12", 4),
        (r"x \text{ for all } y", 2), ("__import__('os').getcwd()", 12),
    ],
)  # fmt: skip
def test_an_error_points_at_the_place(text, position):
    with pytest.raises(ParseError) as caught:
        parse(text)
    assert (caught.value.text, caught.value.position) == (text, position)


@pytest.mark.parametrize(
    "text",
    [
        "9^9^9^9", "9**9**9", "e^e^e^e^e", "(10^9)!", "1e999999999", "(2x)^(10^9)", "x" + "+x" * 10**4,
        "exp(10^9 log(2))", "((9^99)^99)^99", "(" * 99 + "x" + ")" * 99, "x^" * 99 + "x", "9" * 5000,
        r"\sqrt" * 999 + " x", r"\sum_{k=1}^{10^9} x_k", "eye(10^6)", "Sin[x]" + "^x" * 999,
    ],
    ids=lambda text: text[:20],
)  # fmt: skip
def test_huge_input_is_refused(text):
    with pytest.raises(TooLarge):
        parse(text)


def test_names_bind_to_given_symbols():
    e, angle, label = S("e"), S(r"\theta_{1}", real=True), S("theta^0")
    assert parse("e^x + E", [e]) == e**x + E
    assert {parse(text, [angle]) for text in (r"\theta_1", "θ₁", "theta1")} == {angle}
    assert parse(r"\theta^{0}", [label]) == label
    assert parse(r"\phi - 2\varphi", [S("ϕ"), S("φ")]) == S("ϕ") - 2 * S("φ")
    assert parse("xy + f(1-x)", [x, y, f]) == x * y + f(1 - x)
    assert parse("f(1-x)", [S("f")]) == S("f") * (1 - x)
    assert parse("u' + u", [u(x)]) == u(x).diff(x) + u(x)
    with pytest.raises(ParseError, match="Ambiguous"):
        parse("x", [sp.Dummy("x"), sp.Dummy("x")])
    with pytest.raises(InvalidInput, match="symbols must be"):
        parse("x", ["x"])


def test_equations_chains_and_statements():
    assert parse("x = x") == sp.Eq(x, x, evaluate=False)
    assert parse(r"a &= b \\ &= x").sides == (a, b, x)
    assert parse(r"a &= b \\ -x &= y") == [sp.Eq(a, b), sp.Eq(-x, y)]
    assert parse(r"a = b \quad x = y") == [sp.Eq(a, b), sp.Eq(x, y)]
    assert parse("0 < x <= 1") == (sp.Lt(0, x)) & (x <= 1)


def test_the_notation_can_be_named():
    assert parse("1/2 x", syntax="mathematica") == x / 2
    assert parse("ab", syntax="latex") == a * b


def test_elements():
    clifford, pauli = qs.Clifford(2), qs.Pauli(2)
    q1, q2 = clifford.generators
    assert parse("Q_1 Q_2 + Q_2 Q_1", algebra=clifford) == 0
    assert parse(r"[Q_1, Q_2] + \{Q_1, Q_1\}", algebra=clifford) == 2 * q1 * q2 + 2
    assert parse(r"\sum_{j=1}^2 x_j Q_j", algebra=clifford) == S("x_1") * q1 + S("x_2") * q2
    assert parse(r"\tau(3 + Q_1) \Gamma(Q_2)", algebra=clifford) == -3 * q2
    assert (
        parse(r"XZ + \sigma_y \otimes I + Z_2", algebra=pauli)
        == pauli["XZ"] + pauli["YI"] + pauli["IZ"]
    )
    element = 1 + I * x * q1 * q2 + exp(-t) * q2 / 2
    assert (
        parse(str(element), algebra=clifford)
        == parse(sp.latex(element), algebra=clifford)
        == element
    )
    with pytest.raises(ParseError, match="Q_1 to Q_2"):
        parse("Q_3", algebra=clifford)
