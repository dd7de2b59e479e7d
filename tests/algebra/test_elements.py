"""Elements against plain matrices."""

import pickle
from functools import reduce
from itertools import combinations, product

import numpy as np
import pytest
import qutip
import scipy.linalg
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from sympy import I, atanh, cosh, log, sinh

from qsymb import Clifford, InvalidInput, MatrixAlgebra, NoClosedForm, Pauli
from tests import reference

x, y, z, theta = sp.symbols("x y z theta")
POINT = {x: 0.3, y: -0.2, z: 0.15}
BLADES = [
    reduce(np.matmul, chosen, np.eye(8))
    for grade in range(4)
    for chosen in combinations(reference.generators(3), grade)
]
ALGEBRAS = [
    (Clifford(3), BLADES, 1 / 8),
    (Pauli(2), [reference.word(letters) for letters in product("IXYZ", repeat=2)], 1),
    (MatrixAlgebra(3), list(np.eye(9).reshape(9, 3, 3)), 1),
]
COEFFICIENTS = st.sampled_from(
    [1, -2, I, x, y, x * y, sp.exp(x), sp.sqrt(2 + y), 1 / (1 - z), I * z]
)
TERMS = st.lists(st.tuples(st.integers(0, 7), COEFFICIENTS), min_size=1, max_size=4)


def dense(element):
    return reference.evaluated(element.to_matrix(), POINT)


def build(case, terms):
    algebra, matrices, _ = case
    element = sum(c * algebra.basis[k] for k, c in terms)
    return element, sum(complex(sp.S(c).subs(POINT)) * matrices[k] for k, c in terms)


@given(st.sampled_from(ALGEBRAS), TERMS, TERMS)
def test_laws_agree_with_matrices(case, first, second):
    (a, left), (b, right) = build(case, first), build(case, second)
    np.testing.assert_allclose(dense(a * b - 2 * b), left @ right - 2 * right, atol=1e-13)
    np.testing.assert_allclose(dense(a.dagger()), left.conj().T, atol=1e-13)
    assert complex((a * b).trace().subs(POINT)) == pytest.approx(case[2] * np.trace(left @ right))
    assert (a * b).grading() == a.grading() * b.grading()
    assert (a * b).diff(x) == a.diff(x) * b + a * b.diff(x)
    assert case[0](a.to_matrix()) == a == pickle.loads(pickle.dumps(a))
    shifted = 9 + a
    np.testing.assert_allclose(dense(shifted.inverse()) @ dense(shifted), dense(a**0), atol=1e-13)


def examples():
    (q1, q2, q3), two = Clifford(3).generators, Pauli(2)
    return [
        1 + x * q1 + y * q2 + z * I * q1 * q2,
        2 + x * q1 + y * I * q2 * q3,
        1 + x * q1 * q2,
        1 + x * two["XX"] + y * two["ZZ"] + z * (two["ZI"] + two["IZ"]),
        MatrixAlgebra(3)([[1, x, 0], [x, 2, 0], [0, 0, 3]]),
        MatrixAlgebra(2)([[2, x], [0, 2]]),
        MatrixAlgebra(2)([[2.0, 0.5], [0.5, 1.0]]),
    ]


@pytest.mark.parametrize("element", examples(), ids=str)
def test_functions_agree_with_scipy(element):
    matrix = dense(element)
    for name in ("exp", "log", "sqrt"):
        expected = getattr(scipy.linalg, name + "m")(matrix)
        np.testing.assert_allclose(dense(getattr(element, name)()), expected, atol=1e-12)
    found = [complex(sp.S(v).subs(POINT)) for v, n in element.spectrum().items() for _ in range(n)]
    np.testing.assert_allclose(np.poly(found), np.poly(matrix), atol=1e-10)


def test_functions_of_one_generator_are_exact_and_short():
    (q,) = Clifford(1).generators
    rho = 1 + theta * q
    assert rho**-2 * rho**2 == 1
    assert rho.inverse() == (1 - theta * q) / (1 - theta**2)
    assert (theta * q).exp().terms() == {q**0: cosh(theta), q: sinh(theta)}
    assert rho.log().coefficient(q) == atanh(theta)
    assert rho.log().coefficient(1).subs(theta, 0.5) == pytest.approx(float(log(0.75) / 2))
    assert rho.spectrum() == {1 - theta: 1, 1 + theta: 1}
    assert str(rho) == "1 + theta*Q1" and sp.latex(rho) == r"1 + \theta \, Q_{1}"


def test_paulis_on_different_qubits_commute_and_come_back_reduced():
    two = Pauli(2)
    assert two["XI"] * two["IZ"] == two["IZ"] * two["XI"] == two["XZ"]
    assert (two["XY"] * two["YY"]).terms() == {two["ZI"]: I}


def test_any_commutative_expression_is_a_coefficient():
    (q,), f = Clifford(1).generators, sp.Function("f")
    assert (f(x) * q) ** 2 == f(x) ** 2
    assert (0.5 * x * q).coefficient(q) == x / 2
    assert (x * q).subs(x, 3).map(lambda c: c + 1) == 4 * q


def test_an_irreducible_cubic_never_gives_complex_radicals():
    matrix = MatrixAlgebra(3)([[1, x, y], [x, 2, z], [y, z, 4]])
    with pytest.raises(NoClosedForm):
        matrix.spectrum()


def test_a_qobj_is_a_matrix():
    assert Pauli(1)(qutip.sigmay()) == Pauli(1)["Y"]


def test_bad_input():
    with pytest.raises(InvalidInput, match=r"Clifford\(1\) and Clifford\(2\)"):
        Clifford(1).one + Clifford(2).one
    with pytest.raises(InvalidInput):
        (1 + Clifford(1).generators[0]).inverse()
    with pytest.raises(InvalidInput):
        Clifford(1)([[1, 0], [0, 0]])
    with pytest.raises(InvalidInput):
        Pauli(2)["X"]
