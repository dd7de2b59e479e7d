import _thread
import math
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
import thewalrus.reference
from hypothesis import given
from hypothesis import strategies as st

from qsymb.core import InvalidInput, TooLarge
from qsymb.photons import hafnian, kernels, recurrence, tables, threads
from qsymb.photons.pairing import pairs_of
from tests.photons.reference import matching_sum, seeds, symmetric

repeats = st.lists(st.integers(0, 5), min_size=1, max_size=5)
fractions = np.frompyfunc(Fraction, 1, 1)


def close(value, rel=1e-12):
    return pytest.approx(value, rel=rel, abs=0)


def double_factorial(n):
    return math.prod(range(n, 0, -2))


@given(seeds, st.integers(0, 14), st.booleans(), st.sampled_from([float, complex, int]))
def test_equals_the_sum_over_matchings(seed, size, loop, dtype):
    matrix = symmetric(seed, size, dtype)
    value = hafnian(matrix, loop)
    assert type(value) is dtype
    assert value == close(matching_sum(matrix, loop), 0 if dtype is int else 1e-10)


@given(seeds, repeats, st.booleans(), st.sampled_from([float, complex, int]))
def test_repeats_equal_the_sum_over_matchings(seed, counts, loop, dtype):
    matrix = symmetric(seed, len(counts), dtype)
    expected = matching_sum(matrix, loop, counts)
    assert hafnian(matrix, loop, counts) == close(expected, 0 if dtype is int else 1e-10)


@given(seeds, st.integers(1, 8), st.booleans())
def test_agrees_with_the_walrus(seed, size, loop):
    matrix = symmetric(seed, size)
    assert hafnian(matrix, loop) == close(thewalrus.reference.hafnian(matrix, loop), 1e-10)


@given(seeds, st.sampled_from([1, 10, 60, 150]), st.booleans())
def test_non_negative_entries_keep_twelve_digits_at_any_scaling(seed, decades, loop):
    rng = np.random.default_rng(seed)
    scales = 10 ** rng.uniform(0, decades, 5)
    scales = np.concatenate([scales, 1 / scales])
    matrix = 10 ** symmetric(seed, 10, float) * np.outer(scales, scales)
    if loop:
        np.fill_diagonal(matrix, scales)
    assert hafnian(matrix, loop) == close(float(matching_sum(fractions(matrix), loop)))


def test_badly_scaled_matrices():
    spiked = np.ones((8, 8))
    spiked[0, 1] = spiked[1, 0] = 1e6
    assert hafnian(spiked) == 15_000_090
    assert hafnian(1e-9 * np.ones((8, 8))) == close(1.05e-34)
    # No scaling of rows and columns brings two triangles and their bridge into range.
    triangles = np.kron(np.eye(2), np.full((3, 3), 1e200))
    assert hafnian(triangles) == 0
    triangles[0, 3] = triangles[3, 0] = 1e-200
    assert hafnian(triangles) == close(1e200)
    with pytest.raises(TooLarge, match="1e400"):
        hafnian(np.full((4, 4), 0.7e200))


def test_many_repeats():
    assert hafnian([[1e-3]], repeats=[2000]) == close(
        float(double_factorial(1999) * Fraction(1e-3) ** 1000)
    )
    # Here the recurrence in floats alone loses most digits.
    matrix = np.array([[-3, 5, 4], [5, 2, -6], [4, -6, -7]]) / 64
    exact = hafnian((matrix * 64).astype(int), repeats=[120, 100, 80])
    assert hafnian(matrix, repeats=[120, 100, 80]) == close(exact / 64**150, 1e-10)


def test_empty_and_odd_sizes():
    assert hafnian(np.zeros((0, 0))) == hafnian([]) == hafnian(sp.zeros(0, 0)) == 1
    assert hafnian(np.ones((3, 3))) == hafnian(np.ones((101, 101))) == 0
    assert hafnian(np.ones((3, 3)), loop=True) == 4


def test_large_integer_hafnians_are_exact():
    assert hafnian(np.ones((34, 34), bool)) == double_factorial(33) > 2**62
    signs = np.resize([3, -1, 2], 24)
    assert hafnian(np.outer(signs, signs)) == double_factorial(23) * math.prod(signs.tolist())
    assert hafnian(np.ones((25, 25), int), loop=True) == 95_680_443_760_576  # involutions of 25
    assert hafnian([[0, 10**30], [10**30, 0]], repeats=[3, 3]) == 6 * 10**90


def test_symbolic_entries():
    matrix = sp.Matrix(6, 6, lambda i, j: sp.Symbol(f"a{min(i, j)}{max(i, j)}"))
    assert sp.expand(hafnian(matrix, loop=True) - matching_sum(matrix, loop=True)) == 0
    x = sp.Symbol("x")
    assert hafnian([[0, 0.5 * x], [x / 2, 0]]) == x / 2
    assert hafnian([[0, Fraction(1, 3)], [Fraction(1, 3), 0]]) == sp.Rational(1, 3)


@given(seeds, st.booleans())
def test_generic_recurrence_broadcasts_over_matrices_and_repeats(seed, loop):
    matrices = np.array([symmetric(seed + k, 3) for k in range(2)])
    counts = np.random.default_rng(seed).integers(0, 4, (6, 3))
    loops = matrices.diagonal(axis1=1, axis2=2) if loop else None
    expected = [[matching_sum(matrix, loop, row) for row in counts] for matrix in matrices]
    np.testing.assert_allclose(recurrence.hafnians(matrices, counts, loops), expected, rtol=1e-10)


@pytest.mark.parametrize("counts", [[1] * 34, [2] * 20 + [1], [30, 30, 31, 31, 9, 9, 5, 5]])
@pytest.mark.parametrize("loops", [0, 1])
def test_tables_do_not_depend_on_the_number_of_threads(monkeypatch, counts, loops):
    matrix, results = symmetric(0, len(counts)) / 9, []
    for count in (1, 2, 5):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        results.append(tables.fill_table(matrix, matrix[0, : loops * 99], pairs_of(counts))[0])
    assert np.array_equal(results[0], results[1]) and np.array_equal(results[0], results[2])


def test_a_large_hafnian_of_rank_one():
    vector = symmetric(1, 34)[0]
    assert hafnian(np.outer(vector, vector)) == close(double_factorial(33) * vector.prod())


def test_threads_may_call_at_once():
    matrices = [symmetric(seed, size) for seed in range(4) for size in (12, 24, 32)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(hafnian, matrices)) == list(map(hafnian, matrices))


def test_ctrl_c_stops_a_long_job(monkeypatch):
    chunks, sweep = [], kernels.sweep

    def interrupted(*arguments):
        chunks.append(sweep(*arguments))
        if len(chunks) == 1:
            _thread.interrupt_main()

    hafnian(np.ones((2, 2)))
    monkeypatch.setattr(kernels, "sweep", interrupted)
    with pytest.raises(KeyboardInterrupt):
        hafnian(np.ones((44, 44)))
    assert len(chunks) < 10


def test_input_forms_agree():
    matrix = symmetric(2, 6, float)
    frozen = matrix.copy()
    frozen.flags.writeable = False
    for form in (matrix.tolist(), sp.Matrix(matrix), frozen, np.asfortranarray(matrix)):
        assert hafnian(form) == close(hafnian(matrix))
    assert hafnian(matrix, repeats=[1.0] * 6) == hafnian(matrix)


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (np.ones((2, 3)), {}, "square"),
        ([[1, 2], [2]], {}, "matrix"),
        ([[1.0, 2], [3, 4]], {}, "symmetric"),
        ([[1, 2], [3, 4]], {}, "symmetric"),
        ([[0, 1e-20], [2e-20, 0]], {}, "symmetric"),
        ([[0, 1j], [-1j, 0]], {}, "symmetric"),
        ([[0, sp.Symbol("x")], [sp.Symbol("y"), 0]], {}, "symmetric"),
        (np.array([[0, np.nan], [np.nan, 0]]), {}, "finite"),
        ([[np.inf]], {}, "finite"),
        ([[0, sp.oo], [sp.oo, 0]], {}, "finite"),
        ("ab", {}, "text"),
        (np.eye(2), {"repeats": [1]}, "2 counts"),
        (np.eye(2), {"repeats": [1, -1]}, "negative"),
        (np.eye(2), {"repeats": [1, 1.5]}, "whole"),
        (np.eye(2), {"repeats": [[1, 1]]}, "flat"),
        (np.eye(2), {"loop": [1, 1]}, "True or False"),
    ],
)
def test_bad_input(matrix, options, message):
    with pytest.raises(InvalidInput, match=message):
        hafnian(matrix, **options)


@pytest.mark.parametrize("matrix", [np.ones((56, 56)), np.ones((2500, 2500)), sp.ones(40, 40)])
def test_too_large(matrix):
    with pytest.raises(TooLarge, match="multiplications"):
        hafnian(matrix)


def test_a_huge_integer_hafnian_is_refused_before_any_table_is_filled(monkeypatch):
    monkeypatch.delattr(tables, "fill_table")
    with pytest.raises(TooLarge, match="Give floats"):
        hafnian(np.ones((54, 54), int))
