"""C exports and their ball machine, against exact fractions, mpmath and dense matrices."""

import ctypes
import math
import os
import random
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import cache

import mpmath as mp
import numpy as np
import pytest
import sympy as sp

import qsymb as qs
from qsymb.codegen.tables.algebraic import reciprocal
from qsymb.codegen.tables.assembler import Assembler
from qsymb.codegen.tables.interpreter import BallMachine
from qsymb.codegen.tables.library import FUNCTIONS
from qsymb.codegen.targets import c_statements
from qsymb.codegen.targets.c import table_function
from tests.codegen import precise
from tests.codegen.test_library import CASES, as_tuple
from tests.transport.families import DOWN, UP, Family, X, Z, lindblad

x, y, z, t, phi = sp.symbols("x y z t phi")
STRICT = "-Wall -Wextra -Werror -Werror=vla -pedantic -Wstack-usage=32768"
C99, CPP, NATIVE = "gcc -x c -std=c99", "g++ -x c++ -std=c++11", "gcc -x c -O2 -march=native"
# Without a 128-bit type, and stopping at any undefined behaviour.
PORTABLE = f"{C99} -U__SIZEOF_INT128__ -fsanitize=undefined -fsanitize-undefined-trap-on-error"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Compiles source with warnings as errors, and returns `call(name, point, n_outputs)`."""
    if not (shutil.which("gcc") and shutil.which("g++")) and not os.environ.get("CI"):
        pytest.skip("There is no C and C++ compiler.")

    @cache
    def compiled(source, compiler=C99):
        path = tmp_path_factory.mktemp("c") / "code.so"
        command = f"{compiler} {STRICT} -shared -fPIC - -lm -o".split()
        subprocess.run([*command, path], input=source.encode(), check=True)
        library = ctypes.CDLL(path)

        def call(name, point, n_outputs=1):
            point, out = np.array(point, float), np.empty(n_outputs)
            getattr(library, name)(point.ctypes, out.ctypes)
            return out

        call.library = library
        return call

    return compiled


# The ball machine.

N_DOUBLES = 14


def doubles(number):
    """A fraction as a sum of doubles, to about 740 bits."""
    parts = []
    for _ in range(N_DOUBLES):
        parts.append(float(number - sum(map(Fraction, parts))))
    return parts


def judged(name, n_operands, compute):
    """A C function of (bits, a scale, doubles that sum to the true value, operands).

    It gives the sign of (result·2^scale − true value), and the size of the scaled radius.
    """
    asm = Assembler(2 + N_DOUBLES + n_operands, 2, reciprocal)
    bits, scale, *rest = asm.args.items
    asm.set_bits(bits)
    result = compute(*rest[N_DOUBLES:]).copy()
    asm.set_bits(2048)
    scaled = result * scale.power2()
    asm.outputs[0] = (scaled - sum(rest[:N_DOUBLES])).sign()
    asm.outputs[1] = (scaled - scaled.mid()).size()
    return table_function(asm.table(), f"void {name}")


def radius_bits(call, name, bits, operands, true):
    """Checks that a ball holds a fraction, and returns about log₂ of its relative radius."""
    scale = true.denominator.bit_length() - true.numerator.bit_length() if true else 0
    side, size = call(name, [bits, scale, *doubles(true * Fraction(2) ** scale), *operands], 2)
    assert side == 0 or math.isnan(side), (name, bits, operands)
    return size


FORMULAS = {
    "sum4": lambda a, b, c, d: (a + b) - (c + d),
    "chain": lambda a, b, c, d: ((a + b) * (c - d) - a * c) * (a * b * c * d + 1),
    "powers": lambda a, b, c, d: (a * a * a - b) * (c * c * c * c + d) * (a + d),
}


@pytest.mark.parametrize("compiler", [NATIVE, PORTABLE])
def test_arithmetic_holds_the_exact_result(build, compiler):
    """Few bits, full limbs and exponents near a limb's edge provoke carries and cancellation."""
    call = build("".join(judged(name, 4, f) for name, f in FORMULAS.items()), compiler)
    rng = random.Random(0)

    def draw():
        digits = rng.choice([0, 1, 1, 3, 2**53 - 1, 2**52 + 1, rng.getrandbits(53)])
        exponent = 64 * rng.randint(-3, 2) + rng.choice([0, 0, -1, 1, 11, 12, rng.randrange(64)])
        return math.ldexp(rng.choice([-1, 1]) * digits, exponent)

    for _ in range(700):
        point, bits = [draw() for _ in range(4)], rng.choice([64, 128, 129, 130, 256, 320])
        point[2] = rng.choice([point[0], point[2]])
        exact = list(map(Fraction, point))
        for name, formula in FORMULAS.items():
            size = radius_bits(call, name, bits, point, formula(*exact))
            if name == "sum4" and exact[1] == exact[3] == 0 != formula(*exact):
                assert size < 4 - bits


def test_each_instruction_agrees_with_the_interpreter_in_python(build):
    asm = Assembler(2, 13)
    a, b = asm.args.items
    asm.set_bits(4096)
    total, wide = a + b, a.widen(b)
    results = [total, a * b, a - b, total.floor() - a, (-total).floor(), total.sign(), wide.mid()]
    results += [a.widen(b * 0.75).sign(), a.choose(b, 7), a.floor().power2(), (a * b * 0).size()]
    results += [a.floor().power2().sign(), (total * total.inverse() + 0.5).floor()]
    for n, result in enumerate(results):
        asm.outputs[n] = result
    table = asm.table()
    call, python = build(table_function(table, "void f"), PORTABLE), BallMachine(**vars(table))
    sizes = [0, 5e-324, 3e-310, 2**-537, 2**-64, 2**-53, 0.5, 1, 1 + 2**-52, 1074, 2**64, 1.7e308]
    values = [sign * size for size in sizes for sign in (1.0, -1.0)] + [math.inf, math.nan]
    for point in ((first, second) for first in values for second in values):
        np.testing.assert_array_equal(call("f", point, 13), python(point), str(point))


def test_the_library_holds_mpmaths_values(build):
    names = {key: f"f{n}_" for n, key in enumerate(CASES)}
    source = ""
    for (function, detail), (_, points) in CASES.items():
        compute = lambda *operands, f=function, d=detail: FUNCTIONS[f](d, *operands)  # noqa: E731
        source += judged(names[function, detail], len(as_tuple(points[0])), compute)
    call = build(source, PORTABLE)
    for key, (reference, points) in CASES.items():
        for point in map(as_tuple, points):
            with mp.workprec(480):
                sign, digits, exponent, _ = mp.mpf(reference(*map(mp.mpf, point)))._mpf_
            # Next to 1, or beyond any fraction, the reference cannot tell.
            if abs(exponent) < 10**4 and int(digits).bit_length() > 400:
                true = (-1) ** sign * int(digits) * Fraction(2) ** exponent
                for bits in (128, 256):
                    assert radius_bits(call, names[key], bits, point, true) < 68 - bits, point


# Exports.

RADII = {
    "shifted": ((t - 8) / (1 + (t - 8) ** 2), [8 + 1e-7, 8.5]),
    "inverse": (1 / t, [1e8]),
    "decay": (sp.exp(-t / 100) / 2, [1773]),
}


@cache
def qubit(name):
    state = (1 + RADII[name][0] * (sp.cos(phi) * X + sp.sin(phi) * Z)) / 2
    family = Family(state, [t, phi], *lindblad([UP, DOWN], sp.diag(1, 4) / 5))
    return family, family.model().wasserstein_metric().export("c", "f", "curvature")


def dense_curvature(family, point):
    state = precise.state_function(family.state.to_matrix(), family.parameters, {})
    metric = precise.wasserstein(state, family.dense, family.mean)
    return precise.quantities(metric, point, [0, 0], digits=200)["curvature"]


@pytest.mark.parametrize("name", RADII)
def test_curvature_where_polar_coordinates_degenerate(build, name):
    """The reference has its jump operators in doubles, which costs it 1e-17/radius."""
    family, source = qubit(name)
    call = build(source, NATIVE if name == "decay" else C99)
    for point in ((radial, 1) for radial in RADII[name][1]):
        assert call("f", point)[0] == pytest.approx(dense_curvature(family, point), rel=1e-8)


VALUES = [
    (sp.Mod(x, 3), {3: 0, 1e17: 1}),
    (sp.sign(x / 3 - 1), {3: 0}),
    (sp.floor(sp.log(x, 10)), {1000: 3}),
    (sp.binomial(x, 2), {0: 0, 200: 19900}),
    (sp.exp(x) / (1 + sp.exp(x)), {800: 1}),
    (1 / sp.gamma(x), {-1: 0}),
    (sp.arg(-2 - sp.I * x), {0: math.pi}),
    ((sp.erf(x) - 2 * x / sp.sqrt(sp.pi)) / x**3, {1e-9: -2 / 3 / math.sqrt(math.pi)}),
    ((sp.gamma(1 + x) - 1) / x, {1e-20: -np.euler_gamma, 0: -np.euler_gamma}),
    (sp.gamma(x / 3), {-3 + 2**-40: -3 * 2**40 + np.euler_gamma - 1}),
    (sp.exp(-x) + sp.exp(-2 * x), {math.inf: 0}),
]


@pytest.mark.parametrize("n", range(len(VALUES)), ids=[str(expr) for expr, _ in VALUES])
def test_values_that_doubles_get_wrong(build, n):
    """All of these exports share one translation unit."""
    call = build(values_source())
    for point, right in VALUES[n][1].items():
        assert call(f"value{n}", [point])[0] == pytest.approx(right, rel=1e-12, abs=0)


@cache
def values_source():
    return "".join(qs.export([x], expr, "c", f"value{n}") for n, (expr, _) in enumerate(VALUES))


def test_fused_products_do_not_leave_the_domain(build):
    call = build(qs.export([x, y, z], sp.sqrt(x * y - z**2), "c", "f"), NATIVE)
    assert all(call("f", [value] * 3) == 0 for value in np.linspace(0.1, 7, 50))


def test_an_export_is_also_cpp(build):
    wrapper = 'extern "C" void g(const double *x, double *out) { f(x, out); }\n'
    source = qubit("inverse")[1]
    assert build(source + wrapper, CPP)("g", [1e8, 1]) == build(source)("f", [1e8, 1])


def test_threads_share_nothing(build):
    call, points = build(qubit("inverse")[1]), [(10.0**k, 1) for k in range(1, 60, 3)] * 3
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda point: call("f", point), points))
    np.testing.assert_array_equal(found, [call("f", point) for point in points])


@pytest.mark.parametrize("on_stack", [0, 10**6])
def test_a_function_in_parts_gives_the_same_numbers(build, monkeypatch, on_stack):
    family, whole = qubit("inverse")
    monkeypatch.setattr(c_statements, "MOST_STATEMENTS", 0)
    monkeypatch.setattr(c_statements, "PART_STATEMENTS", 17)
    monkeypatch.setattr(c_statements, "MOST_DOUBLES_ON_STACK", on_stack)
    in_parts = family.model().wasserstein_metric().export("c", "f", "curvature")
    for point in [(1.01, 0.1), (2, 1), (30, 2), (1e8, 1)]:
        assert build(in_parts)("f", point) == build(whole)("f", point)


def test_a_long_program_needs_little_stack(build):
    terms = [(k * x - y) / (k + x * y) for k in range(2, 400)]
    call = build(qs.export([x, y], [sp.Add(*terms), sp.Add(*(u**2 for u in terms))], "c", "f"))
    before = threading.stack_size(2**17)
    try:
        with ThreadPoolExecutor(1) as pool:
            found = pool.submit(call, "f", [0.5, 3], 2).result()
    finally:
        threading.stack_size(before)
    k = np.arange(2, 400)
    np.testing.assert_allclose(found, [sum(((k / 2 - 3) / (k + 1.5)) ** n) for n in (1, 2)], 1e-12)


def test_the_output_may_overwrite_the_arguments(build):
    f = build(qs.export([x, y], [x * x - y, x], "c", "f")).library.f
    for first, second in [(3, 2), (0.1, 0.1 * 0.1)]:
        both = np.array([first, second], float)
        f(both.ctypes, both.ctypes)
        assert list(both) == [float(Fraction(first) ** 2 - Fraction(second)), first]


def test_the_formula_comes_first_and_alone_where_it_cannot_fail():
    source = qs.export([x, y, z], sp.sqrt(x * y - z**2), "c", "f")
    assert "sqrt(" in source[: source.index("qsymb_check_f")]
    assert "static" not in qs.export([x, y], [x, -y, 2], "c", "f")


@pytest.mark.parametrize("name", ["gamma", "y0", "j1f", "class", "free", "NAN", "qsymb_run"])
def test_a_reserved_name_is_refused(name):
    with pytest.raises(qs.InvalidInput, match="already uses"):
        qs.export([x], x, "c", name)


@pytest.mark.parametrize("compiler", ["gcc -x c -std=gnu11", CPP])
def test_any_symbol_names_compile(build, compiler):
    names = ["sqrt", "new", "M_PI", "linux", "x", "out", "t1", "w", "I", "EXIT_SUCCESS"]
    names += ["qsymb_redone_r", "*/ oops /*", "a\\\n??/", "φ", "r"]
    symbols = [sp.Symbol(name) for name in names]
    source = qs.export(symbols, sp.sqrt(sum(symbols) - 1), "c", "r")
    linkage = 'extern "C"' * (compiler == CPP)
    source += f"{linkage} void g(const double *x, double *out) {{ r(x, out); }}\n"
    assert source.isascii()
    assert build(source, compiler)("g", [3] + [1] * 14) == 4


def test_a_function_that_c_lacks_is_named():
    with pytest.raises(qs.InvalidInput, match="C export has no function besselj"):
        qs.export([x], sp.besselj(0, x), "c", "f")
