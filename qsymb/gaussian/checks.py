"""Reading and checking the arguments of states and gates.

Values keep their floats here: whether those mean decimals depends on the rest of the circuit.
"""

import cmath
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from qsymb.core import EPSILON, InvalidInput, as_array, as_count, as_exact_matrix, as_expr, is_exact
from qsymb.gaussian.exact import to_arrays
from qsymb.gaussian.moments import NUMPY, doubled_spectrum, symplectic_form
from qsymb.scalars import to_scalar

TOLERANCE = 1e-10
MAX_ROUNDING = 1e-3


def read_number(value: Any, name: str, real: bool = True) -> Any:
    """Return a Python float or complex, or else a SymPy expression."""
    if isinstance(value, float) and cmath.isfinite(value):
        return float(value)
    expr = as_expr(value, name)
    if expr.has(sp.oo, -sp.oo):
        raise InvalidInput(f"{name} is {value}, which is not finite.")
    if real and not expr.is_Rational and not is_real(expr):
        raise InvalidInput(f"{name} must be real, not {value}.")
    if expr.free_symbols:
        return value
    if is_exact(value):
        return expr
    return complex(value).real if real else complex(value)


def is_real(expr: sp.Expr) -> bool:
    """Say whether an expression can be taken as real, as its symbols are."""
    if not expr.free_symbols:
        return not expr.evalf(chop=True).as_real_imag()[1]
    return not expr.has(sp.I) or not split_complex(expr)[1]


def split_complex(value: Any) -> tuple[Any, Any]:
    """Return the real and imaginary parts of an expression or matrix in real symbols."""
    if isinstance(value, sp.MatrixBase):
        parts = [split_complex(entry) for entry in value]
        return tuple(sp.ImmutableMatrix(*value.shape, part) for part in zip(*parts, strict=True))
    if value.is_Rational:
        return value, sp.S.Zero
    scalar = to_scalar(value)
    return scalar.real.expr, scalar.imag.expr


def read_array(value: Any, name: str, dtype: type = float) -> Any:
    """Return a private NumPy array, or a SymPy matrix for exact entries."""
    if not is_exact(value):
        return as_array(value, name, dtype).copy()
    matrix = as_exact_matrix(value, name)
    if dtype is float and not all(entry.is_Rational or is_real(entry) for entry in matrix):
        raise InvalidInput(f"{name} must be real, but it has an imaginary part.")
    return matrix


def read_modes(modes: Any, count: int, name: str = "modes") -> tuple[int, ...]:
    """Return one mode or several distinct ones as a tuple."""
    if isinstance(modes, (set, frozenset)):
        modes = sorted(modes)
    found = tuple(as_count(mode, name) for mode in (modes if np.iterable(modes) else [modes]))
    if not found:
        raise InvalidInput(f"{name} is empty; name at least one mode.")
    if max(found) >= count:
        raise InvalidInput(
            f"mode {max(found)} is out of range: this state has modes 0 to {count - 1}."
        )
    if len(set(found)) < len(found):
        raise InvalidInput(f"{name} must be distinct, not {list(found)}.")
    return found


def check_range(value: Any, name: str, upper: float | None = None) -> None:
    """Refuse a value that is known to be negative or above `upper`."""
    if isinstance(value, float):
        outside = value < 0 or (upper is not None and value > upper)
    else:
        outside = value.is_negative or (upper is not None and (value - upper).is_positive)
    if outside:
        wanted = "must not be negative" if upper is None else f"must lie in [0, {upper}]"
        raise InvalidInput(f"{name} {wanted}, but it is {value}.")


def read_hbar(hbar: Any) -> Any:
    """Return ħ, which is positive."""
    hbar = read_number(hbar, "hbar")
    if hbar <= 0 if isinstance(hbar, float) else hbar.is_nonpositive:
        raise InvalidInput(f"hbar must be positive, not {hbar}.")
    return hbar


def probe(value: Any) -> np.ndarray:
    """Return an array's values, at an unremarkable point if it has symbols."""
    if isinstance(value, np.ndarray):
        return value
    # Small, distinct and positive, so that roots such as √(1 − η) stay real.
    symbols = sorted(value.free_symbols | value.atoms(sp.core.function.AppliedUndef), key=str)
    point = {symbol: sp.Float(0.3 / (k + 2**0.5)) for k, symbol in enumerate(symbols)}
    return np.array(value.xreplace(point).evalf(), dtype=complex)


def check_preserves(matrix: Any, size: int, form: np.ndarray, name: str, kind: str) -> None:
    """Refuse a matrix M of the wrong size or with M·form·M† ≠ form."""
    if matrix.shape != (size, size):
        raise InvalidInput(
            f"{name} must have shape {(size, size)} to act on these modes, not {matrix.shape}."
        )
    values = probe(matrix)
    lengths = np.linalg.norm(values, axis=1)
    defect = abs(values @ form @ values.conj().T - form)
    if (defect <= TOLERANCE + 64 * EPSILON * np.outer(lengths, lengths)).all():
        return
    if isinstance(matrix, sp.MatrixBase) and matrix.free_symbols:
        # The probe may lie outside the domain of a root, where conjugation differs.
        real, imag, exact_form = to_arrays([*split_complex(matrix), form.astype(int)])
        even = real @ exact_form @ real.T + imag @ exact_form @ imag.T - exact_form
        odd = imag @ exact_form @ real.T - real @ exact_form @ imag.T
        if not any(map(bool, [*even.flat, *odd.flat])):
            return
    raise InvalidInput(f"{name} is not {kind}: it is off by {defect.max():.3g}.")


def read_moments(mean: Any, cov: Any) -> tuple[Any, Any]:
    """Return a mean and a symmetric covariance of matching, even size."""
    mean, cov = read_array(mean, "mean"), read_array(cov, "cov")
    if len(cov.shape) != 2 or cov.shape[0] != cov.shape[1]:
        raise InvalidInput(f"cov must be a square matrix, but its shape is {cov.shape}.")
    size = cov.shape[0]
    if size % 2 or not size:
        raise InvalidInput(f"cov must have even size, an x and a p for each mode, not {size}.")
    if mean.shape not in [(size,), (size, 1), (1, size)]:
        raise InvalidInput(f"mean must have {size} entries to match cov, not shape {mean.shape}.")
    values = probe(cov)
    scale = np.sqrt(abs(values.diagonal()))
    skew = abs(values - values.T) > TOLERANCE * np.outer(scale, scale)
    if skew.any():
        i, j = np.argwhere(skew)[0].tolist()
        raise InvalidInput(
            f"cov must be symmetric, but cov[{i}, {j}] = {cov[i, j]} and cov[{j}, {i}] = "
            f"{cov[j, i]}."
        )
    mean = mean.reshape(size) if isinstance(mean, np.ndarray) else mean.reshape(size, 1)
    return mean, (cov + cov.T) / 2


def xxpp_order(size: int) -> np.ndarray:
    """Return the positions of x₁, x₂, …, p₁, p₂, … among x₁, p₁, x₂, p₂, …."""
    return np.arange(size).reshape(-1, 2).T.ravel()


def rounding(cov: np.ndarray) -> float:
    """Return the relative error that rounding `cov` can cause in a symplectic eigenvalue."""
    own, inverse = (m.diagonal().reshape(-1, 2).sum(1) for m in (cov, np.linalg.inv(cov)))
    return min(4 * EPSILON * abs(float(own @ inverse)), MAX_ROUNDING / 64)


def least_eigenvalue(cov: np.ndarray) -> float:
    """Return the least symplectic eigenvalue, or 0 for a matrix that is not positive definite."""
    try:
        return float(doubled_spectrum(NUMPY, cov)[-1])
    except np.linalg.LinAlgError:
        return 0.0


def is_physical(cov: np.ndarray, hbar: float) -> bool:
    """Say whether cov + i(ħ/2)ν ≥ 0, up to rounding."""
    shortfall = 1 - least_eigenvalue(cov) * 2 / hbar
    return shortfall <= TOLERANCE or (shortfall <= MAX_ROUNDING and shortfall <= 64 * rounding(cov))


def check_physical(cov: Any, hbar: Any) -> None:
    """Refuse a covariance that breaks the uncertainty principle whatever its symbols are."""
    if isinstance(hbar, sp.Expr) and hbar.free_symbols:
        cov, hbar = as_exact_matrix(cov, "cov") * 2 / hbar, 2
    if isinstance(cov, sp.MatrixBase) and cov.free_symbols:
        _check_each_mode(cov, as_expr(hbar, "hbar"))
        return
    values, unit = as_array(cov, "cov"), float(hbar)
    if is_physical(values, unit) or (is_exact(cov) and _is_exactly_physical(cov, unit)):
        return
    least = least_eigenvalue(values)
    if not least:
        raise InvalidInput(
            f"cov is not positive definite: its least eigenvalue is "
            f"{np.linalg.eigvalsh(values)[0]:.6g}."
        )
    message = f"cov is unphysical: it has a symplectic eigenvalue of {least:.12g}, "
    message += f"below ħ/2 = {unit / 2:g}."
    order = xxpp_order(len(values))
    if is_physical(values[np.ix_(order.argsort(), order.argsort())], unit):
        message += " It is physical in the order x₁, x₂, …, p₁, p₂, …: use GaussianState.from_xxpp."
    elif is_physical(values[np.ix_(order, order)], unit):
        message += " If you used from_xxpp, it is physical as x₁, p₁, x₂, p₂, …: use GaussianState."
    if other := next((h for h in (2, 1, 0.5) if is_physical(values, h)), None):
        message += f" It is physical with hbar={other}."
    raise InvalidInput(message)


def _is_exactly_physical(cov: sp.MatrixBase, hbar: float) -> bool:
    """Decide for a state that is too squeezed for floats."""
    digits = 30 + 2 * int(np.log10(1 + abs(probe(cov)).max() / hbar))
    context = mpmath.MPContext()
    context.dps = digits
    form = context.matrix(symplectic_form(cov.rows // 2).tolist()) * (1 - TOLERANCE) * hbar / 2
    matrix = context.matrix(cov.evalf(digits).tolist()) + 1j * form
    return bool(min(context.eighe(matrix, eigvals_only=True)) >= 0)


def _check_each_mode(cov: sp.MatrixBase, hbar: sp.Expr) -> None:
    for k in range(0, cov.rows, 2):
        area = cov[k, k] * cov[k + 1, k + 1] - cov[k, k + 1] ** 2
        if cov[k, k].is_nonpositive or (area - hbar**2 / 4 + TOLERANCE).is_negative:
            raise InvalidInput(
                f"cov is unphysical: mode {k // 2} has variance {cov[k, k]} and determinant "
                f"{area}, which must be positive and at least ħ²/4 = {hbar**2 / 4}."
            )
