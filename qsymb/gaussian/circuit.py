"""The recipe of a state, and its evaluation in floats or exactly.

A state remembers its steps and evaluates them when asked. So a gate costs only its own rows and
columns, floats can still be read as decimals when a symbol turns up later, and what unitary gates
conserve is known without rounding.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from qsymb.core import InvalidInput, as_array, as_exact_matrix, as_expr
from qsymb.gaussian import checks, gates
from qsymb.gaussian.exact import Signs, to_arrays
from qsymb.gaussian.moments import symplectic_form

MAX_SQUEEZING = 150

ARGUMENTS = {
    "squeeze": ("r", "phi"),
    "two_mode_squeeze": ("r", "phi"),
    "rotate": ("phi",),
    "beamsplit": ("theta", "phi"),
    "displace": ("alpha",),
    "attenuate": ("eta", "mean_photons"),
    "thermal": ("mean_photons",),
    "reduce": (),
}
SOURCES = ("prepare", "thermal")
LOSSES = ("attenuate", "reduce")
# Steps that bring matrices whose excess has no more digits than they have.
GIVEN = ("prepare", "transform")


class Step(NamedTuple):
    """A gate on `modes`, a source that appends them, or a `reduce` that keeps only them."""

    name: str
    modes: tuple[int, ...]
    arguments: tuple[Any, ...]

    @property
    def quadratures(self) -> list[int]:
        return [2 * mode + k for mode in self.modes for k in (0, 1)]


class Moments(NamedTuple):
    """The mean, the covariance, and the excess cov/(ħ/2) − I, as arrays."""

    mean: np.ndarray
    cov: np.ndarray
    excess: np.ndarray
    hbar: Any


def checked_step(name: str, modes: tuple[int, ...], arguments: Sequence[Any], hbar: Any) -> Step:
    """Return a step whose arguments are known to be valid."""
    size = len(modes)
    values: tuple[Any, ...]
    if name == "prepare":
        values = checks.read_moments(*arguments)
        checks.check_physical(values[1], hbar)
    elif name == "interfere":
        values = (checks.read_array(arguments[0], "unitary", complex),)
        checks.check_preserves(values[0], size, np.eye(size), "unitary", "unitary")
    elif name == "transform":
        values = (checks.read_array(arguments[0], "symplectic"),)
        kind = "symplectic in the order x₁, p₁, x₂, p₂, …"
        checks.check_preserves(values[0], 2 * size, symplectic_form(size), "the matrix", kind)
    else:
        labels = ARGUMENTS[name]
        values = tuple(map(_read_argument, labels, arguments, strict=True))
    return Step(name, modes, values)


def _read_argument(label: str, value: Any) -> Any:
    value = checks.read_number(value, label, real=label != "alpha")
    if label in ("eta", "mean_photons"):
        checks.check_range(value, label, 1 if label == "eta" else None)
    elif label == "r" and isinstance(value, float) and abs(value) > MAX_SQUEEZING:
        raise InvalidInput(f"r = {value} overflows floats; the limit is {MAX_SQUEEZING}.")
    return value


class Action(NamedTuple):
    """A step as arrays: mean → matrix·mean + shift, and the terms added to excess and cov."""

    matrix: Any
    shift: Any
    excess: Any
    cov: Any


def action_of(step: Step, hbar: Any, exact: bool) -> Action:
    xp: Any = sp if exact else math
    dtype = object if exact else float
    values = [_converted(value, exact) for value in step.arguments]
    size = 2 * len(step.modes)
    if step.name == "reduce":
        return Action(None, None, None, None)
    if step.name == "thermal":
        heat = np.eye(size, dtype=dtype) * 2 * values[0]
        cov = (heat + np.eye(size, dtype=dtype)) * hbar / 2
        return Action(None, np.zeros(size, dtype), heat, cov)
    if step.name == "prepare":
        mean, cov = (np.array(value, dtype) for value in values)
        excess = (cov - np.eye(size, dtype=dtype) * hbar / 2) * 2 / hbar
        return Action(None, mean.ravel(), excess, cov)
    if step.name == "transform":
        matrix = np.array(values[0], dtype)
        return Action(matrix, None, matrix @ matrix.T - np.eye(size, dtype=dtype), None)
    if step.name in ("interfere", "displace"):
        values = [*checks.split_complex(values[0])] if exact else [values[0].real, values[0].imag]
    if step.name == "interfere":
        blocks: np.ndarray = np.array(gates.real_form(*(np.array(part, dtype) for part in values)))
        return Action(blocks.transpose(2, 0, 3, 1).reshape(size, size), None, None, None)
    gate = getattr(gates, step.name)(xp, *values)
    return Action(
        np.array(gate.matrix, dtype),
        None if gate.shift is None else np.array(gate.shift, dtype) * xp.sqrt(2 * hbar),
        None if gate.excess is None else np.array(gate.excess, dtype),
        None if gate.noise is None else np.eye(size, dtype=dtype) * (gate.noise * hbar / 2),
    )


def _converted(value: Any, exact: bool) -> Any:
    if isinstance(value, (np.ndarray, sp.MatrixBase)):
        if exact:
            return as_exact_matrix(value, "the state")
        if isinstance(value, np.ndarray):
            return value
        array = as_array(value, "the state", complex)
        return array if array.imag.any() else array.real
    if exact:
        return as_expr(value, "the state")
    if isinstance(value, sp.Expr):
        number = value.p / value.q if value.is_Rational else complex(value)
        return number if number.imag else number.real
    return value


def _run(
    steps: Sequence[Step], actions: Any, mean: np.ndarray, layers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Advance the mean, and `layers`: the excess and, if it is there too, the covariance."""
    size = len(mean)
    room, end = size, size
    for step in steps:
        if step.name in SOURCES or step.name == "reduce":
            end = 2 * len(step.modes) + (end if step.name in SOURCES else 0)
            room = max(room, end)
    whole_mean, whole = np.zeros(room, mean.dtype), np.zeros((len(layers), room, room), mean.dtype)
    whole_mean[:size], whole[:, :size, :size] = mean, layers
    mean, layers = whole_mean[:size], whole[:, :size, :size]
    for step, action in zip(steps, actions, strict=True):
        own = step.quadratures
        index: Any = slice(own[0], own[0] + 2) if len(own) == 2 else np.array(own)
        if step.name == "reduce":
            size = len(own)
            whole_mean[:size], whole[:, :size, :size] = mean[own], layers[:, own][:, :, own]
            mean, layers = whole_mean[:size], whole[:, :size, :size]
            continue
        if step.name in SOURCES:
            size += len(own)
            mean, layers = whole_mean[:size], whole[:, :size, :size]
            mean[index] = 0
            rows = np.zeros((len(layers), len(own), size), mean.dtype)
            block = rows[:, :, index]
        else:
            mean[index] = action.matrix @ mean[index]
            rows = action.matrix @ layers[:, index]
            block = rows[:, :, index] @ action.matrix.T
        if action.shift is not None:
            mean[index] += action.shift
        for layer, term in zip(block, (action.excess, action.cov), strict=False):
            if term is not None:
                layer += term
        rows[:, :, index] = (block + block.mT) / 2
        layers[:, index], layers[:, :, index] = rows, rows.mT
    return mean, layers


def run_floats(steps: Sequence[Step], hbar: Any, start: Moments | None = None) -> Moments:
    """Return the moments after `steps` in floats. Excess and cov each keep their own digits."""
    hbar = float(hbar)
    mean = start.mean if start else np.zeros(0)
    layers: Any = [start.excess, start.cov] if start else np.zeros((2, 0, 0))
    actions = (action_of(step, hbar, False) for step in steps)
    with np.errstate(over="ignore", invalid="ignore"):
        mean, layers = map(np.ascontiguousarray, _run(steps, actions, np.array(mean), layers))
    if not np.isfinite(layers).all():
        raise InvalidInput("the covariance overflows floats. Use less squeezing, or exact input.")
    mean.flags.writeable = layers.flags.writeable = False
    return Moments(mean, layers[1], layers[0], hbar)


def exact_actions(steps: Sequence[Step], hbar: Any) -> tuple[list[Action], Any]:
    """Return each step's action, and ħ, as scalars of one field."""
    hbar = as_expr(hbar, "hbar")
    actions = [action_of(step, hbar, True)._replace(cov=None) for step in steps]
    parts = [part for action in actions for part in action if part is not None]
    unit, *parts = to_arrays([hbar, *parts])
    supply = iter(parts)
    return [Action(*(p if p is None else next(supply) for p in a)) for a in actions], unit[()]


def run_exact(steps: Sequence[Step], hbar: Any) -> Moments:
    """Return the moments after `steps` as arrays of scalars."""
    actions, hbar = exact_actions(steps, hbar)
    mean, (excess,) = _run(steps, actions, np.zeros(0, object), np.zeros((1, 0, 0), object))
    mean, excess = mean + 0 * hbar, excess + 0 * hbar
    return Moments(mean, (excess + np.eye(len(mean), dtype=object)) * (hbar / 2), excess, hbar)


def split_at_last_loss(steps: Sequence[Step]) -> tuple[list[Step], list[Step], list[Step]]:
    """Return the steps up to the last loss, the later sources, and the later gates."""
    cut = max((k + 1 for k, step in enumerate(steps) if step.name in LOSSES), default=0)
    sources = [step for step in steps[cut:] if step.name in SOURCES]
    return list(steps[:cut]), sources, [step for step in steps[cut:] if step.name not in SOURCES]


def conserved_parts(steps: Sequence[Step]) -> list[list[Step]]:
    """Return recipes of states whose symplectic eigenvalues are together those after `steps`."""
    lossy, sources, _ = split_at_last_loss(steps)
    parts = [[step._replace(modes=tuple(range(len(step.modes))))] for step in sources]
    return [lossy, *parts] if lossy else parts


def ranges(steps: Sequence[Step]) -> list[tuple[sp.Expr, bool]]:
    """Return the symbolic arguments that cannot be negative, and whether they are at most 1."""
    return [
        (as_expr(value, label), label == "eta")
        for step in steps
        for label, value in zip(ARGUMENTS.get(step.name, ()), step.arguments, strict=False)
        if label in ("eta", "mean_photons") and getattr(value, "free_symbols", None)
    ]


def known_signs(steps: Sequence[Step], hbar: Any) -> Signs:
    """Return what the steps imply about their symbols' ranges."""
    known = {}
    for value, bounded in [(hbar, False), *ranges(steps)]:
        if isinstance(value, sp.Symbol):
            u = sp.Dummy(positive=True)
            known[value] = u / (1 + u) if bounded else u
    return known
