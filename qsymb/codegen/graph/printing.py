"""Infix source from the graph: what the Python and C targets share."""

import keyword
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import sympy as sp

from qsymb.codegen.graph.functions import FUNCTIONS
from qsymb.codegen.graph.nodes import Node
from qsymb.codegen.graph.schedule import Block, schedule

LINE = 72
# How tightly each operation binds; an operand that binds less gets brackets.
LOOSE, SUM, PRODUCT, SIGN, ATOM = range(5)
INFIX = {"add": (" + ", SUM), "sub": (" - ", SUM), "mul": ("*", PRODUCT), "div": ("/", PRODUCT)}

Text = tuple[str, int]


def argument_names(args: Sequence[sp.Symbol], reserved: Iterable[str]) -> list[str]:
    """Return distinct ASCII identifiers, as close to the symbols' names as is safe.

    >>> argument_names(sp.symbols(r"ϕ φ \\theta_{1} lambda t1"), [])
    ['phi', 'phi_', 'theta_1', 'lambda_', 't1_']
    """
    taken = set(reserved)
    names = []
    for symbol in args:
        letters = "".join(map(_spelled, unicodedata.normalize("NFKD", symbol.name)))
        name = re.sub(r"[^A-Za-z0-9]+", "_", letters)[:40].strip("_")
        name = name if name[:1].isalpha() else f"x{name}"
        while name in taken or keyword.iskeyword(name) or re.fullmatch(r"t\d+", name):
            name += "_"
        taken.add(name)
        names.append(name)
    return names


def _spelled(character: str) -> str:
    words = unicodedata.name(character, "").split()
    if words[:1] != ["GREEK"]:
        return character
    word = words[-1].replace("LAMDA", "LAMBDA")
    return word.capitalize() if "CAPITAL" in words else word.lower()


def quoted(name: str) -> str:
    """Return a symbol's name in printable ASCII that cannot end a comment or a string."""
    return re.sub(r"[^\w{}^+\-(),. ]", lambda c: f"<U+{ord(c[0]):04X}>", name, flags=re.ASCII)


class Printer:
    """Prints the statements of a program. Subclasses give the spelling of one target."""

    target: ClassVar[str]
    spellings: ClassVar[dict[str, str]]

    def __init__(self, outputs: Sequence[Node], names: Sequence[str]) -> None:
        self.outputs = outputs
        self.names = names
        self.blocks, self.reads = schedule(outputs)
        self.texts: dict[Node, Text] = {}
        self.variables = 0

    def function(self, node: Node) -> str:
        return getattr(FUNCTIONS[node.op], self.target)

    def number(self, node: Node) -> Text:
        value = float(node.detail)
        return repr(value), SIGN if math.copysign(1, value) < 0 else ATOM

    def text(self, node: Node, binding: int = LOOSE) -> str:
        """Return the source of a value that is a leaf or has been printed."""
        if node in self.texts:
            text, binds = self.texts[node]
        elif node.op == "arg":
            text, binds = self.names[node.detail], ATOM
        else:
            text, binds = self.number(node) if node.op == "number" else self.expression(node)
        return text if binds >= binding else f"({text})"

    def expression(self, node: Node) -> Text:
        if node.op in INFIX:
            sign, binds = INFIX[node.op]
            left, right = node.args
            return f"{self.text(left, binds)}{sign}{self.text(right, binds + 1)}", binds
        if node.op == "neg":
            return f"-{self.text(node.args[0], ATOM)}", SIGN
        if node.op in self.spellings:
            spelling = self.spellings[node.op]
            if re.match(r"[\w.]+\(", spelling) or not node.args:
                return spelling.format(*map(self.text, node.args)), ATOM
            binding = ATOM if node.op == "not" or "}." in spelling else SUM
            return spelling.format(*(self.text(arg, binding) for arg in node.args)), LOOSE
        return f"{self.function(node)}({', '.join(map(self.text, node.args))})", ATOM

    def statements(self, block: Block) -> list[tuple[Node, str, str]]:
        """Return (node, variable, source) for each value that is too long or busy to inline."""
        results = set(block.results)
        statements = []
        for node in block.nodes:
            text, binds = self.expression(node)
            if self.reads[node] == 1 and node not in results and len(text) < LINE // 2:
                self.texts[node] = text, binds
            else:
                self.variables += 1
                self.texts[node] = f"t{self.variables}", ATOM
                statements.append((node, f"t{self.variables}", text))
        return statements

    def assignments(self, block: Block) -> list[str]:
        return [f"{name} = {text}" for _, name, text in self.statements(block)]

    def when(self, block: Block, conjunction: str, negation: str) -> str:
        return conjunction.join(
            ("" if wanted else negation) + self.text(test, ATOM) for test, wanted in block.when
        )


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" if line else line for line in lines]


def define(source: str, name: str, **namespace: Any) -> Any:
    """Run source that a printer wrote, and return its function. It holds none of a user's text."""
    exec(compile(source, f"<qsymb {name}>", "exec"), namespace)
    return namespace[name]
