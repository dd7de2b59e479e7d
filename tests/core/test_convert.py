import subprocess
import sys

import numpy as np
import pytest
import sympy as sp

from qsymb import InvalidInput
from qsymb.core import as_array, as_exact_matrix, as_expr, as_symbols, is_exact

x = sp.Symbol("x")


def test_a_float_is_the_decimal_that_it_prints_as():
    assert as_expr(0.1 * x, "value") == x / 10
    assert as_expr(0.1 + 0.2, "value") == sp.Rational(30000000000000004, 10**17)
    assert as_exact_matrix(np.array([[0.5, 1j]]), "value") == sp.Matrix([[sp.S.Half, sp.I]])


def test_a_symbol_makes_work_exact_and_else_a_float_makes_it_numeric():
    assert is_exact(1, sp.sqrt(2)) and is_exact([[0.5, x]])
    assert not is_exact(np.eye(2, dtype=int)) and not is_exact(sp.Float(2))


@pytest.mark.parametrize("value", [[1, np.nan], [[1, 2], [3]], ["1"], [x], [None], [1j]])
def test_what_is_no_real_array_is_refused_by_name(value):
    with pytest.raises(InvalidInput, match="points"):
        as_array(value, "points")


def test_text_is_never_evaluated():
    with pytest.raises(InvalidInput, match="parse"):
        as_expr("1 + 1", "value")


@pytest.mark.parametrize("value", [[x, x], {x, sp.Symbol("y")}, ["x"], [x + 1]])
def test_parameters_are_distinct_symbols_in_an_order(value):
    with pytest.raises(InvalidInput, match="parameters"):
        as_symbols(value, "parameters")


def test_importing_loads_no_lazy_library():
    script = "import sys, qsymb; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "qsymb" in loaded.split()
    assert not {"numba", "matplotlib", "tqdm", "tensorflow", "dask"} & set(loaded.split())
