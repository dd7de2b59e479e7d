"""A tape in TensorFlow operations, which XLA compiles to a few loops, however long the program.

A number w of n digits is the sum of w[1 + k]·B^(w[0] − k), as in the C of `wide_source`.
Entries are gathered, not sliced: XLA compiles again for each new value that a slice's start has.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from qsymb.codegen.tape import DIGIT_BITS, RUNS, SETTINGS, Table, Tape

BASE = 2.0**DIGIT_BITS
# The powers of the base that are doubles go this far each way.
REACH = 44
POWERS = BASE ** np.arange(-REACH, REACH + 1)
# Suspect points go in groups of one size, since XLA compiles again for each shape.
GROUP = 32


def _real(x: Any) -> Any:
    return tf.constant(x, tf.float64)


def _power(exponent: Any) -> Any:
    return tf.gather(POWERS, tf.cast(tf.clip_by_value(exponent, -REACH, REACH), tf.int32) + REACH)


def _shifted(digits: Any, by: Any, length: int) -> Any:
    """Return `length` digits that start `by` places before the first of these."""
    places = np.arange(1, length + 1, dtype=np.int32) - tf.cast(tf.minimum(by, length), tf.int32)
    return tf.gather(tf.pad(digits, [[1, 1]]), tf.clip_by_value(places, 0, digits.shape[0] + 1))


def _carry(n: int, power: Any, digits: Any) -> Any:
    # Two rounds leave a digit only just over half the base, which does no harm.
    for _ in range(2):
        carries = tf.round(digits / BASE)
        digits += tf.pad(carries[1:], [[0, 1]]) - carries * BASE
    count = digits.shape[0]
    first = tf.reduce_min(tf.where(digits != 0, _real(np.arange(count)), _real(count)))
    power = tf.where(first == count, _real(-1e9), power - first)
    is_nan = tf.reduce_any(tf.math.is_nan(digits))
    return tf.where(
        is_nan, _real([1e12] + [np.nan] * n), _joined(power, _shifted(digits, -first, n))
    )


def _joined(power: Any, digits: Any) -> Any:
    return tf.concat([[power], digits], 0)


def _widen(n: int, x: Any, power: Any = 0) -> Any:
    scale = tf.floor(tf.math.log(tf.abs(x)) / math.log(BASE))
    scale = tf.where(tf.math.is_finite(scale), tf.clip_by_value(scale, -REACH, REACH), _real(0))
    wholes = tf.round(x * _power(-scale) * BASE ** np.arange(-2.0, 5))
    return _carry(n, power + scale + 2, wholes - tf.pad(wholes[:-1], [[1, 0]]) * BASE)


def _narrow(w: Any, power: Any) -> Any:
    half = tf.floor(power / 2)
    return (
        tf.reduce_sum(w[..., 1:5] * BASE ** -np.arange(4.0), -1)
        * _power(half)
        * _power(power - half)
    )


def _multiply_add(a: Any, b: Any, c: Any) -> Any:
    n = a.shape[0] - 1
    # Rows that are one too short slide each copy of a one place further than the last.
    copies = tf.reshape(tf.tile(tf.pad(a[1:], [[0, n + 1]]), [n])[:-n], [n, 2 * n])
    product = tf.reduce_sum(b[1:, None] * copies[:, : n + 1], 0)
    power = tf.maximum(a[0] + b[0], c[0]) + 2
    total = _shifted(product, power - a[0] - b[0], n + 3) + _shifted(c[1:], power - c[0], n + 3)
    return _carry(n, power, total)


def _inverse_root(a: Any, zero: Any, bias: Any) -> Any:
    """Take Newton's steps y += y·(1 − a·y²)/2 from a first guess in floats."""
    n, half = a.shape[0] - 1, tf.floor(a[0] / 2)
    slope = _multiply_add(a, _joined(bias[0], -bias[1:]), zero)

    def step(y: Any) -> list[Any]:
        return [_multiply_add(y, _multiply_add(slope, _multiply_add(y, y, zero), bias), y)]

    guess = _widen(n, tf.math.rsqrt(_narrow(a, a[0] - 2 * half)), -half)
    steps = (n - 1).bit_length() - 1
    return tf.while_loop(lambda _: True, step, [guess], maximum_iterations=steps)[0]


def _play(table: Sequence[Any], registers: Any, *instructions: Callable[..., Any]) -> Any:
    _, rows, results = table

    def step(k: Any, registers: Any) -> tuple[Any, Any]:
        instruction, target, *places = tf.unstack(tf.gather(rows, k))
        operands = [tf.gather(registers, place) for place in places]
        value = tf.switch_case(instruction, [partial(f, *operands) for f in instructions])
        return k + 1, tf.tensor_scatter_nd_update(registers, [[target]], [value])

    return tf.gather(
        tf.while_loop(lambda k, _: k < rows.shape[0], step, (0, registers))[1], results
    )


def _run(n: int, inputs: Any, table: Sequence[Any]) -> Any:
    zero, bias = _widen(n, _real(0)), _widen(n, _real(0.5))
    found = _play(
        table,
        tf.map_fn(partial(_widen, n), tf.concat([inputs, table[0]], 0)),
        _multiply_add,
        lambda a, b, c: tf.where(a[1] < 0, b, c),
        lambda a, *_: _inverse_root(a, zero, bias),
    )
    return _narrow(found, found[:, 0])


def _redo(inputs: Any, out: Any, table: Sequence[Any], agreement: float) -> Any:
    digits, settings = [run[0] for run in RUNS], _real([run[1:] for run in RUNS])
    half, unknown = len(RUNS) // 2, _real([np.nan] * table[2].shape[0])

    def agree(before: Any, now: Any) -> Any:
        return tf.reduce_sum(tf.abs(now - before)) <= agreement * tf.reduce_sum(tf.abs(now))

    def run(k: Any, _: Any, now: Any) -> tuple[Any, ...]:
        start = tf.concat([inputs, tf.gather(settings, k)], 0)
        # Each length is one more loop to compile, so the runs share two.
        short, long = (partial(_run, n, start, table) for n in digits[half - 1 :: half])
        return k + 1, now, tf.cond(k < half, short, long)

    _, before, now = tf.while_loop(
        lambda k, before, now: (k < len(RUNS)) & ~agree(before, now), run, (0, unknown, unknown)
    )
    pole = tf.where(tf.abs(now) > 2 * tf.abs(before), now * np.inf, _real(np.nan))
    return tf.where(tf.math.is_nan(now[:-1]), out, tf.where(agree(before, now), now, pole)[:-1])


@tf.function(jit_compile=True, autograph=False)
def _check(
    inputs: Any, out: Any, suspect: Any, doubt: Sequence[Any], wide: Sequence[Any], agreement: float
) -> Any:
    constants = tf.tile(tf.pad(doubt[0], [[SETTINGS, 0]])[:, None], [1, GROUP])
    verdicts = _play(
        doubt,
        tf.concat([tf.transpose(inputs), constants], 0),
        lambda a, b, c: a * b + c,
        lambda a, b, c: tf.where(a < 0, b, c),
        lambda a, *_: tf.math.rsqrt(a),
    )

    def one(row: Sequence[Any]) -> Any:
        return tf.cond(row[2], lambda: _redo(row[0], row[1], wide, agreement), lambda: row[1])

    rows = inputs, out, (verdicts[0] < 0) & (suspect > 0)
    return tf.map_fn(one, rows, fn_output_signature=tf.float64)


def _tensors(table: Table, n_inputs: int) -> list[Any]:
    """Return the constants, with a 0 for each register after them, the rows and the results."""
    constants = np.zeros(table.registers - n_inputs - SETTINGS)
    constants[: len(table.constants)] = table.constants
    return [
        _real(constants),
        *(tf.constant(np.array(a, np.int32)) for a in (table.rows, table.results)),
    ]


def redone(tape: Tape, arguments: Any, columns: Any) -> Any:
    """Return the outputs among the `float_columns`, with the doubtful points redone."""
    width, n_args = len(tape.wide.results) - 1, len(arguments)
    joined = tf.stop_gradient(tf.concat([columns, tf.stack(arguments, -1)], -1))
    flat = tf.reshape(joined, [-1, width + 1 + len(tape.specials) + n_args])
    count = tf.reduce_sum(tf.cast(flat[:, width], tf.int32))

    def all_checked() -> Any:
        tables = [_tensors(t, n_args + len(tape.specials)) for t in (tape.doubt, tape.wide)]
        padded = tf.pad(flat, [[0, GROUP], [0, 0]])
        order = tf.argsort(padded[:, width], direction="DESCENDING")

        def group(k: Any, out: Any) -> tuple[Any, Any]:
            places = tf.gather(order, k + tf.range(GROUP))
            rows = tf.gather(padded, places)
            inputs = tf.concat([rows[:, -n_args:], rows[:, width + 1 : -n_args]], 1)
            values = _check(inputs, rows[:, :width], rows[:, width], *tables, tape.agreement)
            return k + GROUP, tf.tensor_scatter_nd_update(out, places[:, None], values)

        return tf.while_loop(lambda k, _: k < count, group, (0, padded[:, :width]))[1][:-GROUP]

    out = tf.cond(count > 0, all_checked, lambda: flat[:, :width])
    return tf.reshape(out, tf.shape(columns[..., :width]))
