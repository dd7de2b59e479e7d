"""The ball machine of `tables/table.py` as one loop that XLA compiles, however long the table.

Each point has a lane with its own row. A step runs the earliest row that any lane is at, so lanes
that part at a jump meet again. Entries are gathered, not sliced: XLA would compile again for each
new value of a slice's start.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from qsymb.codegen.accuracy.settling import MOST_BITS
from qsymb.codegen.tables.table import GUARD_BITS, LEAST_BITS, Op, Row, Table
from qsymb.codegen.targets import tensorflow_balls as balls
from qsymb.codegen.targets.tensorflow_balls import Ball, Raw


class Tier(NamedTuple):
    """XLA's shapes are fixed: a loop takes `lanes` points, and drops any that need more `bits`."""

    lanes: int
    bits: int


NARROW, WIDE = Tier(32, 384), Tier(1, MOST_BITS + GUARD_BITS)
# For this many points or fewer, the narrow loop is not worth compiling.
FEW_POINTS = 8
# The states of a point. They are floats, for which XLA has a quick `top_k`.
DONE, DROPPED, WAITING = 0.0, 1.0, 2.0
# Lengths are rounded up to a power of 2 and at least these, so that tables share compiled code.
LEAST_ROWS, LEAST_REGISTERS = 4096, 256
# For each instruction, the field of a rearranged row to which an index is added.
INDEXED = np.zeros((len(Op), 6), np.int32)
INDEXED[Op.LOAD, 2] = INDEXED[Op.STORE, 4] = 1


def _rearranged(row: Row, table: Table) -> tuple[int, ...]:
    """Return (op, a, b, c, d, target), with the place of a number or of a row in `target`.

    A move is from b to d. The arguments come first among the numbers, and a row reads each.
    """
    op, d, a, b, c = row
    match op:
        case Op.CONSTANT:
            return op, 0, 0, 0, d, table.n_args + a
        case Op.JUMP:
            return op, a, 0, 0, 0, table.n_args + b
        case Op.STORE:
            return op, a, d, 0, b, 0
    return op, a, b, c, d, 0


def _padded(array: np.ndarray, least: int = LEAST_REGISTERS) -> np.ndarray:
    length = max(least, 1 << (len(array) - 1).bit_length())
    return np.pad(array, [(0, length - len(array))] + [(0, 0)] * (array.ndim - 1))


def _switch[Result](op: tf.Tensor, cases: Mapping[tuple[Op, ...], Callable[[], Result]]) -> Result:
    """Run the case that has the instruction, or else the last."""
    places = np.full(len(Op), len(cases) - 1, np.int32)
    for place, ops in enumerate(cases):
        places[list(ops)] = place
    return tf.switch_case(tf.gather(places, op), list(cases.values()))


def _is(op: tf.Tensor, wanted: Op) -> tf.Tensor:
    return op == int(wanted)


def _number(op: tf.Tensor, a: Ball, constant: tf.Tensor) -> Raw:
    found = balls.inverse(a, of_root=_is(op, Op.INVERSE_ROOT))
    for other, parts in [
        (Op.CONSTANT, balls.from_double(constant)),
        (Op.SIGN, balls.sign(a)),
        (Op.SIZE, balls.size(a)),
        (Op.POWER2, balls.power2(a)),
    ]:
        found = balls.Number(*map(partial(tf.where, _is(op, other)), parts, found, strict=True))
    return balls.number(found, like=a)


class _Fetched(NamedTuple):
    """An instruction with its registers a, b, c and d, and the lanes that are to run it."""

    row: tf.Tensor
    fields: tf.Tensor
    operands: tf.Tensor
    is_active: tf.Tensor


def _fetch(code: tf.Tensor, rows: tf.Tensor, registers: tf.Tensor) -> _Fetched:
    row = tf.reduce_min(rows)
    fields = tf.gather(code, row)
    op, a = fields[0], fields[1]
    # Lanes that load or store at different places take turns.
    moves = tf.gather(INDEXED, op)
    index = tf.cast(balls.whole(Ball.of(tf.gather(registers, a))), tf.int32)
    offsets = tf.where(_is(op, Op.LOAD) | _is(op, Op.STORE), index, 0)
    offset = tf.reduce_min(tf.where(rows == row, offsets, tf.int32.max))
    fields += moves * offset
    return _Fetched(
        row, fields, tf.gather(registers, fields[1:5]), (rows == row) & (offsets == offset)
    )


def _result(now: _Fetched, numbers: tf.Tensor, bits: tf.Tensor) -> tf.Tensor:
    """Return the new contents of register d."""
    op = now.fields[0]

    def operand(position: int) -> Ball:
        return Ball.of(now.operands[position])

    def computed() -> tf.Tensor:
        cases = {
            (Op.ADD, Op.SUB): lambda: balls.add(operand(0), operand(1), _is(op, Op.SUB)),
            (Op.MUL,): lambda: balls.multiply(operand(0), operand(1), bits),
            (Op.FLOOR,): lambda: balls.floor(operand(0)),
            (): lambda: _number(op, operand(0), tf.gather(numbers, now.fields[5])[:, None]),
        }
        return balls.normalised(_switch(op, cases)).register()

    cases: dict[tuple[Op, ...], Callable[[], tf.Tensor]] = {
        (Op.JUMP, Op.DIGITS, Op.LOAD, Op.STORE): lambda: now.operands[1],
        (Op.CHOOSE,): lambda: balls.choose(operand(0), now.operands[1], now.operands[2]),
        (Op.MID,): lambda: balls.mid(operand(0)),
        (Op.WIDEN,): lambda: balls.widen(operand(0), operand(1)),
        (): computed,
    }
    return tf.where(now.is_active, _switch(op, cases), now.operands[3])


def _run(
    tier: Tier, code: tf.Tensor, end: tf.Tensor, numbers: tf.Tensor, blank: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Return each register as a double, and which lanes were dropped."""

    def step(now: _Fetched, rows: tf.Tensor, bits: tf.Tensor, registers: tf.Tensor) -> list[object]:
        op, _, _, _, d, target = tf.unstack(now.fields)
        a, value = Ball.of(now.operands[0]), _result(now, numbers, tf.minimum(bits, tier.bits))
        jumps = _is(op, Op.JUMP) & balls.is_finite(a) & (a.lead > 0)
        bits = tf.where(now.is_active & _is(op, Op.DIGITS), balls.whole(a), bits)
        following = tf.where(bits > tier.bits, end + 1, tf.where(jumps, target, rows + 1))
        rows = tf.where(now.is_active, following, rows)
        # A step writes and then fetches. If it read first, XLA would copy all registers each time.
        registers = tf.tensor_scatter_nd_update(registers, [[d]], [value])
        return [_fetch(code, rows, registers), rows, bits, registers]

    zero = balls.zero_register(int(balls.digits_for(tier.bits)))
    rows = tf.zeros([tier.lanes, 1], tf.int32)
    bits = tf.constant(LEAST_BITS, tf.float64, [tier.lanes, 1])
    registers = tf.broadcast_to(zero, [tf.size(blank), tier.lanes, len(zero)])
    # The first step only fetches.
    operands = tf.broadcast_to(zero, [4, tier.lanes, len(zero)])
    idle = _Fetched(0, tf.constant([int(Op.JUMP), 0, 0, 0, 0, 0]), operands, rows < 0)
    start = [idle, rows, bits, registers]
    _, rows, _, registers = tf.while_loop(lambda now, *_: now.row < end, step, start)
    doubles = balls.to_double(Ball.of(tf.reshape(registers, [-1, len(zero)])))
    return tf.reshape(doubles, [-1, tier.lanes]), rows[:, 0] > end


@cache
def _compiled(tier: Tier) -> Callable[..., tuple[tf.Tensor, tf.Tensor]]:
    """Return the loop of a tier, which is traced once for all tables."""
    signature = [
        tf.TensorSpec([None, 6], tf.int32),
        tf.TensorSpec([], tf.int32),
        tf.TensorSpec([None, tier.lanes], tf.float64),
        tf.TensorSpec([None], tf.bool),
    ]

    def ball_machine(*tensors: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return _run(tier, *tensors)

    return tf.function(ball_machine, signature, autograph=False, jit_compile=True)


class TensorMachine:
    """A table without calls, as TensorFlow operations."""

    def __init__(self, table: Table) -> None:
        self._table = table
        reading = [(Op.CONSTANT, 0, 0, 0, k, k) for k in range(table.n_args)]
        rows = [*reading, *(_rearranged(row, table) for row in table.code)]
        self._code, self._end = _padded(np.array(rows, np.int32), LEAST_ROWS), len(rows)
        self._constants = _padded(np.array([*[0.0] * table.n_args, *table.constants]))
        self._blank = _padded(np.zeros(table.n_registers, bool))

    def at(self, tier: Tier, points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the outputs at one point for each lane, and which points need a wider tier."""
        first, width = self._table.n_args, self._table.n_outputs
        constants = tf.tile(self._constants[first:, None], [1, tier.lanes])
        numbers = tf.concat([tf.transpose(points), constants], 0)
        registers, dropped = _compiled(tier)(self._code, self._end, numbers, self._blank)
        return tf.transpose(tf.gather(registers, np.arange(first, first + width))), dropped

    def redone(
        self, columns: Sequence[tf.Tensor], values: tf.Tensor, flags: tf.Tensor, few: bool
    ) -> tf.Tensor:
        """Return `values`, with a row for each point, after redoing the flagged points."""

        def with_more_digits() -> tf.Tensor:
            points, better, waiting = tf.stack(columns, 1), values, flags
            for tier in [WIDE] if few else [NARROW, WIDE]:
                better, waiting = self._in_groups(tier, points, better, waiting)
            return better

        return tf.cond(tf.reduce_any(flags), with_more_digits, lambda: values)

    def _in_groups(
        self, tier: Tier, points: tf.Tensor, values: tf.Tensor, flags: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Redo the flagged points, and return the flags of those that need a wider tier."""
        bits = tf.bitcast(points, tf.int64)

        def group(states: tf.Tensor, values: tf.Tensor) -> list[tf.Tensor]:
            found, rows = tf.math.top_k(tf.pad(states, [[0, tier.lanes]]), tier.lanes)
            # Spare lanes repeat the first, which takes no more steps.
            rows = tf.where(found == WAITING, rows, rows[0])[:, None]
            better, dropped = self.at(tier, tf.gather_nd(points, rows))
            outcomes = tf.where(dropped, DROPPED, DONE)
            # A batch often holds one singular point many times.
            is_copy = tf.reduce_all(bits == tf.gather_nd(bits, rows[0]), 1)
            states = tf.where(is_copy, outcomes[0], states)
            values = tf.where(is_copy[:, None], better[0], values)
            return [
                tf.tensor_scatter_nd_update(states, rows, outcomes),
                tf.tensor_scatter_nd_update(values, rows, better),
            ]

        start = [tf.where(flags, WAITING, DONE), values]
        states, values = tf.while_loop(
            lambda states, _: tf.reduce_any(states == WAITING), group, start
        )
        return values, states == DROPPED
