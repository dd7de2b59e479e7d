"""Running a program on arrays: interpreted at first, and compiled once that would have paid off."""

import ctypes
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from qsymb.codegen.accuracy.bounds import checked
from qsymb.codegen.graph.functions import lacking
from qsymb.codegen.graph.nodes import Node, ancestry
from qsymb.codegen.graph.printing import argument_names, define
from qsymb.codegen.machine.kernel import MachineCode, compile_kernel
from qsymb.codegen.machine.more_digits import MoreDigits
from qsymb.codegen.machine.numpy_source import RESERVED, block_length, numpy_kernel
from qsymb.codegen.program import Program
from qsymb.core import check_memory

# Costs in units of one NumPy operation on a short array.
COST_PER_POINT = 1 / 600
COMPILE_COST, COMPILE_COST_PER_NODE = 15_000, 100
# From this length on, interpreting in double-doubles is quicker than NumPy with its error bound.
LONG = 400
# Beyond this length, bounding and compiling a program would take minutes.
TOO_LONG_TO_COMPILE = 150_000
# The formula as written is tried first if it is at most this share of the length.
WORTH_TRYING = 0.75
# Points that machine code takes at once, and the points times nodes that are worth a thread.
BLOCK = 65536
WORK_PER_THREAD = 10**7


def _thread_limit() -> int:
    setting = os.environ.get("OMP_NUM_THREADS", "")
    return int(setting) if setting.isdigit() else os.process_cpu_count() or 1


class Evaluator:
    """Gives the flat outputs of a program, with more digits at the points that need them.

    An `eager` evaluator compiles at its second call; another waits until interpreting has cost as
    much as compiling would. The choice counts operations, not time, so runs can be repeated.
    Flagged points go first to the `fallback`, another form of the same function, if there is one.
    """

    def __init__(
        self, program: Program, eager: bool = False, fallback: Evaluator | None = None
    ) -> None:
        self.program = program
        self.width = len(program.outputs)
        self._eager = eager
        self._fallback = fallback
        self._more_digits: MoreDigits = fallback._more_digits if fallback else MoreDigits(program)
        self._spent = 0.0
        self._kernel: MachineCode | None = None
        count = len(program.args)
        self._rows = (ctypes.c_int64 * (2 * count))(
            *(n for k in range(count) for n in (8 * k, 8 * count))
        )

    @cached_property
    def _always_flagged(self) -> list[Node]:
        graph = self.program.outputs[0].graph
        return [graph.nan] * self.width + [graph.true]

    @cached_property
    def _checked(self) -> list[Node]:
        return checked(self.program, sharpen=False)

    @cached_property
    def _nodes(self) -> list[Node]:
        """The outputs in floats, and last their flag."""
        if self.program.length > TOO_LONG_TO_COMPILE and self._more_digits.has_multidoubles:
            return self._always_flagged
        return self._checked

    @cached_property
    def _compiles(self) -> bool:
        return not lacking(self._nodes, "c")

    def _numpy_source(self, nodes: list[Node]) -> str:
        # Ball arithmetic has every function that NumPy lacks.
        nodes = self._always_flagged if lacking(nodes, "numpy") else nodes
        return numpy_kernel(nodes, argument_names(self.program.args, RESERVED))

    @cached_property
    def source(self) -> str:
        return self._numpy_source(self._checked)

    @cached_property
    def _numpy(self) -> Any:
        return define(self._numpy_source(self._nodes), "kernel")

    @cached_property
    def for_batches(self) -> Evaluator:
        """The evaluator for many points, which tries the formula as written if that is short."""
        written = self.program.as_written
        if written is None or len(ancestry(written)) > WORTH_TRYING * self.program.length:
            return self
        # A NaN may be 0/0 or an overflow, so it does not show that there is no value.
        return Evaluator(
            replace(self.program, outputs=written, turns_complex=True), self._eager, self
        )

    @cached_property
    def extended(self) -> Evaluator:
        """The evaluator whose floats hold at more points, such as cold ones."""
        program = self.program.extended
        return self if program is self.program else Evaluator(program, self._eager)

    def kernel(self) -> MachineCode:
        """Return the machine code, compiling it if need be."""
        if self._kernel is None:
            *outputs, flag = self._nodes
            self._kernel = compile_kernel(outputs, flag, len(self.program.args))
        return self._kernel

    def _account(self, count: int) -> None:
        is_due = self._eager and self._spent > 0
        self._spent += self.program.length * (1 + count * COST_PER_POINT)
        is_due = is_due or self._spent > COMPILE_COST + COMPILE_COST_PER_NODE * self.program.length
        if is_due and self._compiles:
            self.kernel()

    def _fill(self, columns: Sequence[np.ndarray], out: np.ndarray) -> None:
        """Write the outputs of at least one point into contiguous `out`."""
        count = len(out)
        if (code := self._kernel) is not None:
            flags = np.empty(count + code.workspace, bool)
            layout = np.array([(c.ctypes.data, c.strides[0]) for c in columns], np.int64)
            if code.run(0, layout.ctypes.data, count, _address(out), _address(flags)):
                self.redo(columns, out, flags)
        elif self.program.length > LONG and self._more_digits.has_multidoubles:
            out[:], is_accurate = self._more_digits.in_multidoubles(_rows(columns, count), 2)
            if len(rows := np.flatnonzero(~is_accurate)):
                # Floats tell at once which of the others are outside the domain.
                out[rows] = self._in_numpy([column[rows] for column in columns], len(rows))
        else:
            out[:] = self._in_numpy(columns, count)

    def _in_numpy(self, columns: Sequence[np.ndarray], count: int) -> np.ndarray:
        wide = np.empty((count, self.width + 1))
        with np.errstate(all="ignore"):
            self._numpy(*columns, wide)
        if wide[:, -1].any():
            self.redo(columns, wide[:, :-1], wide[:, -1])
        return wide[:, :-1]

    def redo(self, columns: Iterable[np.ndarray], out: np.ndarray, flags: np.ndarray) -> None:
        """Overwrite the flagged rows of `out`: from the fallback, or if finite from more digits."""
        rows = np.flatnonzero(flags[: len(out)])
        points = _rows([column[rows] for column in columns], len(rows))
        if self._fallback is not None:
            out[rows] = self._fallback.at_points(np.ascontiguousarray(points))
        else:
            is_finite = np.isfinite(points).all(axis=1)
            out[rows[is_finite]] = self._redone(points[is_finite])

    def _redone(self, points: np.ndarray) -> np.ndarray:
        is_beyond = self._more_digits.is_beyond(points)
        if not is_beyond.any():
            return self._more_digits(points)
        out = np.empty((len(points), self.width))
        out[is_beyond] = self.extended.at_points(points[is_beyond])
        out[~is_beyond] = self._more_digits(points[~is_beyond])
        # Once such points have paid for machine code of their own, all points go there at once.
        self._kernel = self.extended._kernel or self._kernel
        return out

    def _run(self, count: int, job: Callable[[int, int, int, np.ndarray], None]) -> np.ndarray:
        """Call `job(start, stop, block, out)` on ranges that cover all points."""
        check_memory("The result", 8 * count * self.width, "Pass fewer points at a time.")
        out = np.empty((count, self.width))
        if not out.size:
            return out
        if self._kernel is None:
            self._account(count)
        if self._kernel is None:
            job(0, count, block_length(self.program.length), out)
            return out
        threads = min(count * self.program.length // WORK_PER_THREAD, _thread_limit())
        if threads < 2:
            job(0, count, BLOCK, out)
            return out
        # Many short ranges keep the cores evenly loaded, and let Ctrl-C cancel the rest.
        starts = range(0, count, min(BLOCK, -(-count // threads)))
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda n: job(n, min(n + starts.step, count), BLOCK, out), starts))
        return out

    def at_points(self, points: np.ndarray) -> np.ndarray:
        """Return the outputs, (n, width), at a C-contiguous float64 array (n, arguments)."""
        count = len(points)
        if (code := self._kernel) is not None and 0 < count <= 1024:
            out, flags = np.empty((count, self.width)), np.empty(count + code.workspace, bool)
            start = (
                _address(points) if points.size and points.flags.writeable else points.ctypes.data
            )
            if code.run(start, self._rows, count, _address(out), _address(flags)):
                self.redo(points.T, out, flags)
            return out

        def job(start: int, stop: int, block: int, out: np.ndarray) -> None:
            for first in range(start, stop, block):
                rows = slice(first, min(first + block, stop))
                self._fill(list(points[rows].T), out[rows])

        return self._run(len(points), job)

    def at_arrays(self, arrays: Sequence[np.ndarray], count: int) -> np.ndarray:
        """Return the outputs at arrays that broadcast to `count` points, copying none whole."""

        def job(start: int, stop: int, block: int, out: np.ndarray) -> None:
            flags: Any = ["external_loop", "buffered", "ranged"]
            kinds = [float] * len(arrays)
            chunks: Any = np.nditer(
                arrays, flags, op_dtypes=kinds, casting="same_kind", order="C", buffersize=block
            )
            chunks.iterrange = start, stop
            for _ in chunks:
                length = len(chunks[0])
                self._fill(chunks[:], out[start : start + length])
                start += length

        return self._run(count, job)


def _rows(columns: Sequence[np.ndarray], count: int) -> np.ndarray:
    return np.reshape(columns, (len(columns), count)).T


def _address(array: Any) -> int:
    # A third of the cost of `array.ctypes.data`, but for writable contiguous arrays only.
    return ctypes.addressof(ctypes.c_char.from_buffer(array))
