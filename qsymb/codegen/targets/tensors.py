"""What the JAX and TensorFlow backends share: their source, and their programs of derivatives.

Derivatives do not come from either library's own rules, which would multiply an idle branch's NaN
by 0 and differentiate cancelling forms. Each order is one more program, with its own error bound.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from qsymb.codegen.graph.nodes import BOOLEAN, Node, ancestry, rewrite
from qsymb.codegen.graph.printing import Printer, indented
from qsymb.codegen.machine.evaluator import Evaluator
from qsymb.codegen.program import Program
from qsymb.codegen.quantities import QUANTITIES
from qsymb.codegen.tasks import MetricTask, Task

RESERVED = ("real", "zero", "never", "branch", "float", "kernel")
# A branch shorter than this is quicker to run than to test for.
WORTH_SKIPPING = 200
# An extended form is several times as long as the usual one, and both would be traced.
LONGEST_EXTENDED = 150
SUMS, PRODUCTS, POWERS = ("add", "sub"), ("mul", "div"), ("exp", "pow", "sqrt")

# For each derivative taken, the latest first, the positions of the arguments that it is taken in.
Variables = tuple[tuple[int, ...], ...]


def _has_constant(node: Node) -> bool:
    return not all(arg.varies for arg in node.args)


def _may_be_regrouped(node: Node, operand: Node) -> bool:
    """Say whether XLA or TensorFlow's Grappler has a rule that merges these two operations."""
    if node.op in SUMS and operand.op in SUMS:
        # (x + 1) − 1 becomes x, and a chain of additions is summed in any order.
        return _has_constant(node) or node.op == operand.op == "add"
    if node.op in PRODUCTS and operand.op in PRODUCTS:
        # Constants are collected, and a/b/c becomes a/(b·c), which may overflow.
        return _has_constant(node) or _has_constant(operand) or node.op == operand.op == "div"
    if node.op == "mul":
        # exp(a)·exp(b) becomes exp(a + b), which magnifies the rounding of the sum.
        return all(arg.op == "exp" for arg in node.args)
    # log(exp x) becomes x, a/√b uses an approximate 1/√b, and so on.
    return node.op in ("div", "log", "pow") and operand.op in POWERS


def with_fences(outputs: Sequence[Node]) -> list[Node]:
    """Return the outputs with a fence wherever an optimiser would regroup, and void the bound.

    A fence is `0 if a < a else x`, for the arguments a. The optimisers cannot see through it, and
    LLVM, which comes after them and keeps to IEEE 754, removes it. The last output is the flag.
    """
    in_values = set(ancestry(outputs[:-1]))

    def fence(node: Node, *args: Node) -> Node | None:
        if node not in in_values and node.op in ("add", "mul") and node in node.graph.nonnegative:
            # The bound's own magnitudes cannot cancel, and have room for a few more roundings.
            return None
        fenced = tuple(
            node.graph.make("fence", new) if _may_be_regrouped(node, old) else new
            for old, new in zip(node.args, args, strict=True)
        )
        return None if fenced == args else node.graph.make(node.op, *fenced, detail=node.detail)

    return rewrite(outputs, fence)


class TensorPrinter(Printer):
    """Prints `def kernel(*arguments, zero)`, for tensors of one shape.

    It returns the outputs along a last axis, and the flag "needs more digits".
    """

    prelude: ClassVar[str]
    # Spellings of the statements: of a branch that is skipped if no point takes it, and the last.
    conditional: ClassVar[str]
    ending: ClassVar[str]

    def __init__(self, outputs: Sequence[Node], names: Sequence[str]) -> None:
        super().__init__(with_fences(outputs), names)

    def opening(self) -> list[str]:
        """Return statements that those printed so far need before them."""
        return []

    def source(self) -> str:
        lines = [f"never = {' | '.join(f'({x} < {x})' for x in self.names or ['zero'])}"]
        # Neither the caller's operations nor constant arguments are to be merged with the formula.
        lines += [f"{x} = {self.spellings['fence'].format(x)}" for x in self.names]
        for block in self.blocks:
            body = self.assignments(block)
            if block.when and len(block.nodes) >= WORTH_SKIPPING:
                results = f"[{', '.join(map(self._spread, block.results))}]"
                names = ", ".join(map(self.text, block.results))
                idle = ", ".join("never" if n.op in BOOLEAN else "zero" for n in block.results)
                taken = " & ".join(self._holds(test, wanted) for test, wanted in block.when)
                body = [
                    "def branch():",
                    *indented([*body, f"return {results}"]),
                    f"[{names}] = {self.conditional.format(taken, f'lambda: [{idle}]')}",
                ]
            lines += body
        *entries, flag = map(self._spread, self.outputs)
        lines.append(f"return {self.ending.format(', '.join(entries))}, {flag}")
        head = f"def kernel({', '.join([*self.names, 'zero'])}):"
        return "\n".join([self.prelude, head, *indented([*self.opening(), *lines]), ""])

    def _holds(self, test: Node, wanted: bool) -> str:
        text = f"({self.text(test)})"
        return text if wanted else self.spellings["not"].format(text)

    def _spread(self, node: Node) -> str:
        """Return the source of a value with the arguments' shape, even if it is a constant."""
        if node.varies:
            return self.text(node)
        return f"{self.text(node)} | never" if node.op in BOOLEAN else f"{self.text(node)} + zero"


def _entries(program: Program, columns: Sequence[int]) -> Program:
    """Return some of a program's outputs, each held to the accuracy that it has in the whole."""
    return replace(
        program,
        outputs=[program.outputs[n] for n in columns],
        scales=[program.scales[n] for n in columns],
        tolerances=[program.tolerances[n] for n in columns],
        shape=(len(columns) // (1 + program.is_complex),),
    )


def _partial_derivatives(
    task: Task, program: Program, variables: Variables
) -> tuple[Program, list[int]]:
    """Return a program for some derivatives, and the positions of the arguments that it takes.

    A program is differentiated in its first arguments, so the others are moved to the end: there
    may be no derivative in them. A metric's coordinates and velocities keep their places.
    """
    positions = list(range(len(program.args)))
    if not variables:
        return program, positions
    used, kept = set().union(*variables), 0
    if isinstance(task, MetricTask):
        kept = len(program.lengths) * (1 + QUANTITIES[task.quantity].takes_velocities)
    positions[kept:] = sorted(positions[kept:], key=lambda k: k not in used)
    if positions != sorted(positions):
        program = replace(task, args=tuple(program.args[k] for k in positions)).program()
    count, width = 1 + max(map(positions.index, used)), len(program.outputs)
    places = np.arange(count ** len(variables) * width).reshape(*[count] * len(variables), width)
    indices = product(*([positions.index(k) for k in some] for some in variables))
    columns = [int(column) for index in indices for column in places[index]]
    whole = program.derivative(len(variables), count)
    return whole.mapped(lambda form: _entries(form, columns)), positions


class Kernel:
    """Some derivatives of a task, along a last axis, from float64 arrays of one shape.

    `program` takes the task's arguments in the order of `positions`.
    """

    def __init__(self, task: Task, whole: Program, variables: Variables = ()) -> None:
        self._task, self._whole, self._variables = task, whole, variables
        self.program, self.positions = _partial_derivatives(task, whole, variables)
        self.evaluator = Evaluator(self.program)
        self.width = len(self.program.outputs)
        self._higher: dict[tuple[int, ...], Self] = {}

    @property
    def in_graph(self) -> Program:
        """The form for tensor operations, which take milliseconds each to trace and compile."""
        is_short = self.program.length <= LONGEST_EXTENDED
        return self.program.extended if is_short else self.program

    def __repr__(self) -> str:
        return f"<{self.program.description}, derivatives in {self._variables}>"

    def derivative(self, moving: tuple[int, ...]) -> Self:
        """Return the kernel of the next order: all outputs for each of some arguments in turn."""
        if moving not in self._higher:
            self._higher[moving] = type(self)(self._task, self._whole, (moving, *self._variables))
        return self._higher[moving]

    @property
    def is_zero(self) -> np.ndarray:
        """Which derivatives vanish everywhere, with a row for each argument of the last order."""
        found = [node is node.graph.zero for node in self.program.outputs]
        return np.reshape(found, (len(self._variables[0]), -1))

    def constants(self) -> np.ndarray:
        """Return outputs that depend on no argument."""
        return self.evaluator.at_points(np.zeros((1, len(self.positions))))[0]

    def on_columns(self, *columns: np.ndarray) -> np.ndarray:
        """Return the outputs from the host, for flat arrays in the order of the program."""
        return self.evaluator.at_arrays(columns, len(columns[0]))

    def on_arrays(self, arrays: Sequence[ArrayLike]) -> np.ndarray:
        """Return the outputs from the host, which answers long before XLA would have compiled."""
        out = self.on_columns(*(np.ravel(np.asarray(arrays[k])) for k in self.positions))
        return out.reshape(*np.shape(arrays[0]), self.width)
