"""A program in multi-double balls, run by an interpreter that is compiled once for all programs."""

import ctypes
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache
from inspect import signature

import numpy as np

from qsymb.codegen.graph.nodes import Graph, Node, ancestry
from qsymb.codegen.graph.schedule import schedule
from qsymb.codegen.machine.assembly import ATTRIBUTES, Assembly, lanes, link
from qsymb.codegen.machine.vector_math import vectorised
from qsymb.codegen.multidouble.arithmetic import OPERATIONS, SLACK, UNIT, Ball, constant
from qsymb.codegen.multidouble.functions import RULES, in_ball_operations
from qsymb.codegen.program import NEGLIGIBLE, Program

OPCODES = {name: code for code, name in enumerate(OPERATIONS)}
# The registers of the points in hand should fit the processor's second cache.
REGISTER_BYTES = 2**19

# run(code, n_rows, registers, n_vectors). A row is an opcode and the registers d, a, b and c, and
# a register is n_vectors balls in a row, each of them a vector for every limb and the radius.
SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64)
_LOOP = """
@operations = internal constant [{count} x ptr] [{operations}]
define void @run(ptr %code, i64 %n_rows, ptr %registers, i64 %n_vectors) #0 {{
begin:
br label %fetch
fetch:
%row = phi i64 [0, %begin], [%next_row, %advance]
%row_at = getelementptr [5 x i64], ptr %code, i64 %row
%opcode = load i64, ptr %row_at
%entry = getelementptr ptr, ptr @operations, i64 %opcode
%operation = load ptr, ptr %entry
{fields}
br label %apply
apply:
%vector = phi i64 [0, %fetch], [%next_vector, %apply]
{operands}
call void %operation(ptr %d, ptr %a, ptr %b, ptr %c)
%next_vector = add i64 %vector, 1
%more_vectors = icmp slt i64 %next_vector, %n_vectors
br i1 %more_vectors, label %apply, label %advance
advance:
%next_row = add i64 %row, 1
%more_rows = icmp slt i64 %next_row, %n_rows
br i1 %more_rows, label %fetch, label %done
done:
ret void
}}
"""
_FIELD = """%{x}_at = getelementptr i64, ptr %row_at, i64 {n}
%{x}_register = load i64, ptr %{x}_at
%{x}_index = mul i64 %{x}_register, %n_vectors
%{x}_first = getelementptr {ball}, ptr %registers, i64 %{x}_index"""
_OPERAND = "%{x} = getelementptr {ball}, ptr %{x}_first, i64 %vector"


def _define(assembly: Assembly, name: str, n_limbs: int) -> str:
    """Return the LLVM function of one operation, from the balls at a, b and c to that at d."""
    graph, operation = Graph(), OPERATIONS[name]
    places = [(f"%{x}", n) for x in "abc" for n in range(n_limbs + 1)]
    parts = [graph.argument(k) for k in range(len(places))]
    assembly.places = dict(zip(parts, places, strict=True))
    starts = range(0, len(parts), n_limbs + 1)[: len(signature(operation).parameters)]
    result = operation(*(Ball(parts[k : k + n_limbs], parts[k + n_limbs]) for k in starts)).parts
    for block in schedule(result := vectorised(result))[0]:
        assembly.block(block)
    for n, node in enumerate(result):
        assembly.store(node, ("%d", n))
    return assembly.finish(f"@ball.{name}(ptr noalias %d, ptr %a, ptr %b, ptr %c)")


@cache
def _interpreter(n_limbs: int) -> Callable[[int, int, int, int], None]:
    # Fusing a product into a sum would spoil the exact splitting of both.
    assembly = Assembly(lanes(), fuses=False)
    functions = [_define(assembly, name, n_limbs) for name in OPERATIONS]
    ball = f"[{n_limbs + 1} x {assembly.real}]"
    loop = _LOOP.format(
        count=len(OPERATIONS),
        operations=", ".join(f"ptr @ball.{name}" for name in OPERATIONS),
        fields="\n".join(_FIELD.format(x=x, n=n, ball=ball) for n, x in enumerate("dabc", 1)),
        operands="\n".join(_OPERAND.format(x=x, ball=ball) for x in "dabc"),
    )
    text = "\n".join([*assembly.declarations.values(), *functions, ATTRIBUTES, loop])
    return link(text, "run", SIGNATURE)


def _leaf(node: Node, n_limbs: int) -> list[float]:
    if node.op == "nan":
        return [math.nan] * (n_limbs + 1)
    value, radius = node.detail if node.op == "ball" else (node.detail, Fraction(0))
    return constant(value, radius, n_limbs)


def _allocate(
    steps: Sequence[Node], registers: dict[Node, int], kept: set[Node]
) -> tuple[list[list[int]], int]:
    """Give each step a register that is not in use. Return the rows, and the count of registers."""
    last_reader = {arg: node for node in steps for arg in node.args}
    rows, count = [], len(registers)
    free: list[int] = []
    for node in steps:
        registers[node], count = (free.pop(), count) if free else (count, count + 1)
        operands = [registers[arg] for arg in node.args]
        rows.append([OPCODES[node.op], registers[node], *operands, 0, 0][:5])
        done = (arg for arg in dict.fromkeys(node.args) if last_reader[arg] is node)
        free += [registers[arg] for arg in done if arg.args and arg not in kept]
    return rows, count


def has_operations(primitives: Sequence[Node]) -> bool:
    """Tell whether all functions that some nodes use can be had in multi-doubles."""
    return {node.op for node in ancestry(primitives)} <= {
        "arg",
        "number",
        "nan",
        *OPERATIONS,
        *RULES,
    }


class MultiDouble:
    """The outputs of a program, wherever balls of so many limbs show them to be accurate.

    `primitives` are the outputs of the exact program and then their scales, `in_primitives`.
    """

    def __init__(self, program: Program, primitives: Sequence[Node], n_limbs: int) -> None:
        self._n_limbs, graph = n_limbs, primitives[0].graph
        results = in_ball_operations(primitives, 53 * n_limbs)
        nodes = ancestry(results)
        leaves = [node for node in nodes if not node.args and node.op != "arg"]
        arguments = [graph.argument(k) for k in range(len(program.args))]
        registers = {node: n for n, node in enumerate(arguments + leaves)}
        steps = [node for node in nodes if node.args]
        rows, self._n_registers = _allocate(steps, registers, set(results))
        self._code = np.array(rows, np.int64)
        self._constants = np.reshape(
            [_leaf(node, n_limbs) for node in leaves], (-1, 1, n_limbs + 1, 1)
        )
        self._results = np.array([registers[node] for node in results])
        self._allowed = np.array(program.tolerances)[:, None] / SLACK - 2 * UNIT

    def __len__(self) -> int:
        return len(self._code)

    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the outputs (n, width) at points (n, arguments), and which rows are accurate."""
        (count, n_args), width, n_parts = points.shape, lanes(), self._n_limbs + 1
        fitting = REGISTER_BYTES // (self._n_registers * n_parts * width * 8)
        n_vectors = min(-(-count // width), max(fitting, 2))
        step = n_vectors * width
        padded = np.zeros((n_args, -(-count // step) * step))
        padded[:, :count] = points.T
        registers = _aligned((self._n_registers, n_vectors, n_parts, width))
        registers[:n_args] = 0
        registers[n_args : n_args + len(self._constants)] = self._constants
        found = np.empty((len(self._results), padded.shape[1] // width, n_parts, width))
        run, code, first = (
            _interpreter(self._n_limbs),
            self._code.ctypes.data,
            registers.ctypes.data,
        )
        for n, start in enumerate(range(0, count, step)):
            registers[:n_args, :, 0] = padded[:, start : start + step].reshape(
                n_args, n_vectors, width
            )
            if len(self):
                run(code, len(self), first, n_vectors)
            found[:, n * n_vectors : (n + 1) * n_vectors] = registers[self._results]
        parts = found.transpose(2, 0, 1, 3).reshape(n_parts, len(found), -1)[..., :count]
        with np.errstate(all="ignore"):
            return self._judged(parts)

    def _judged(self, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        middles, errors = parts[0] + parts[1], np.abs(parts[2:]).sum(axis=0)
        least, width = np.abs(middles) - errors, len(self._allowed)
        # A scale that is unknown counts as 0.
        allowed = self._allowed * np.fmax(least[:width], least[width:]) + NEGLIGIBLE
        is_accurate = (errors[:width] <= allowed) & np.isfinite(middles[:width])
        return middles[:width].T, is_accurate.all(axis=0)


def _aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Return an empty array of doubles that starts on a multiple of 64 bytes, as vectors must."""
    size = math.prod(shape)
    memory = np.empty(size + 8)
    return memory[-memory.ctypes.data % 64 // 8 :][:size].reshape(shape)
