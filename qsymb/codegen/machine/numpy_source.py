"""NumPy source, for the numpy backend and for the Python export."""

from collections.abc import Sequence
from typing import ClassVar

from qsymb.codegen.graph.nodes import BOOLEAN, Node
from qsymb.codegen.graph.printing import ATOM, Printer, indented
from qsymb.codegen.graph.schedule import Block

RESERVED = ("np", "scipy", "out", "zero", "never", "taken", "len", "range", "float", "bool")
# A branch shorter than this is quicker to run on all points than to pick its own out.
WORTH_PICKING = 60


class NumpyPrinter(Printer):
    """Prints `def kernel(*columns, out)`, which fills out[:, k] from arrays of one axis."""

    target = "numpy"
    spellings: ClassVar = {
        "lt": "{} < {}",
        "le": "{} <= {}",
        "eq": "{} == {}",
        "and": "{} & {}",
        "or": "{} | {}",
        "not": "~{}",
        "select": "np.where({}, {}, {})",
        "true": "np.True_",
        "false": "np.False_",
        "inf": "np.inf",
        "nan": "np.nan",
    }

    def _branch(self, block: Block) -> list[str]:
        lines = [f"taken = {self.when(block, ' & ', '~')}", "if taken.any():"]
        if len(block.nodes) < WORTH_PICKING:
            lines += indented(self.assignments(block))
        else:
            lines += indented(self._on_taken(block))
        lines.append("else:")
        for idle, is_boolean in (("zero", False), ("never", True)):
            names = [self.text(n) for n in block.results if (n.op in BOOLEAN) == is_boolean]
            lines += [f"    {' = '.join(names)} = {idle}"] if names else []
        return lines

    def _on_taken(self, block: Block) -> list[str]:
        """Return a branch that works on its own points alone."""
        own = set(block.nodes)
        operands = (arg for node in block.nodes for arg in node.args)
        inputs = {arg: self.text(arg) for arg in operands if arg.varies and arg not in own}
        lines = ["taken = np.flatnonzero(taken)"]
        for node, text in inputs.items():
            self.variables += 1
            self.texts[node] = f"t{self.variables}", ATOM
            lines.append(f"t{self.variables} = {text}[taken]")
        lines += self.assignments(block)
        self.texts.update({node: (text, ATOM) for node, text in inputs.items()})
        for node in block.results:
            lines.append(f"{self.text(node)} = _spread({self.text(node)}, taken, len(out))")
        return lines

    def kernel(self, name: str) -> str:
        lines = []
        if any(block.when for block in self.blocks):
            lines.append("zero, never = np.zeros(len(out)), np.zeros(len(out), bool)")
        for block in self.blocks:
            if block.when:
                lines += self._branch(block)
            else:
                lines += self.assignments(block)
        lines += [f"out[:, {n}] = {self.text(node)}" for n, node in enumerate(self.outputs)]
        body = "\n".join(indented(lines or ["pass"]))
        return "".join(
            [
                "import numpy as np\n",
                "import scipy.special\n" if "scipy.special." in body else "",
                _SPREAD if "_spread(" in body else "",
                f"\n\ndef {name}({', '.join([*self.names, 'out'])}):\n{body}\n",
            ]
        )


_SPREAD = """

def _spread(values, positions, length):
    result = np.zeros(length, values.dtype)
    result[positions] = values
    return result
"""


def block_length(n_nodes: int) -> int:
    """Return how many points to take at once, so that a kernel's temporaries stay small."""
    return max(256, min(8192, 2**21 // max(n_nodes, 1)))


def numpy_kernel(outputs: Sequence[Node], names: Sequence[str], name: str = "kernel") -> str:
    return NumpyPrinter(outputs, names).kernel(name)
