"""Nodes as a C function in doubles: one body if they are few, and else a row of short parts."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import ClassVar

from qsymb.codegen.graph.nodes import BOOLEAN, Node, ancestry
from qsymb.codegen.graph.printing import Printer, indented

# A compiler's time grows faster than a function's length, and its frame may hold every variable.
MOST_STATEMENTS = 2000
PART_STATEMENTS = 250
MOST_DOUBLES_ON_STACK = 2048

# The printer's variables, and the arguments of a long function.
_VARIABLE = re.compile(r"\bt\d+\b|\bx\[\d+\]")


@dataclass(frozen=True)
class _Statement:
    """`target = source`, run only under the condition `when`. An array's entry has no type."""

    target: str
    source: str
    type: str = ""
    when: str = ""
    outlasts_block: bool = False


class _CPrinter(Printer):
    target = "c"
    spellings: ClassVar = {
        "lt": "{} < {}",
        "le": "{} <= {}",
        "eq": "{} == {}",
        "and": "{} && {}",
        "or": "{} || {}",
        "not": "!{}",
        "select": "{} ? {} : {}",
        "true": "1",
        "false": "0",
        "inf": "INFINITY",
        "nan": "NAN",
    }

    def program(self) -> list[_Statement]:
        found = []
        for block in self.blocks:
            when, results = self.when(block, " && ", "!"), set(block.results)
            for node, name, text in self.statements(block):
                kind = "int" if node.op in BOOLEAN else "double"
                found.append(_Statement(name, text, kind, when, bool(when) and node in results))
        return found + [_Statement(f"out[{n}]", self.text(x)) for n, x in enumerate(self.outputs)]


def _lines(statements: Iterable[_Statement]) -> list[str]:
    lines = []
    for when, group in groupby(statements, key=lambda statement: statement.when):
        block = []
        for statement in group:
            if statement.outlasts_block:
                lines.append(f"{statement.type} {statement.target} = 0;")
            is_new = statement.type and not statement.outlasts_block
            declaration = f"const {statement.type} " if is_new else ""
            block.append(f"{declaration}{statement.target} = {statement.source};")
        lines += [f"if ({when}) {{", *indented(block), "}"] if when else block
    return lines


def _definition(signature: str, body: Iterable[str]) -> str:
    return "\n".join([signature, "{", *indented(body), "}", ""])


def initializer(items: Iterable[str]) -> str:
    """Return the braces that fill an array."""
    lines = textwrap.wrap(", ".join(items), 96, break_long_words=False, break_on_hyphens=False)
    return "\n".join(["{", *indented(lines), "}"])


def _in_parts(
    statements: Sequence[_Statement], n_args: int, n_outputs: int
) -> tuple[list[list[_Statement]], int]:
    """Return parts that pass values to each other in an array `w`, and its length.

    It starts with the arguments and the outputs. A later entry is free again after its last reader.
    """
    last_part = {
        name: n // PART_STATEMENTS
        for n, statement in enumerate(statements)
        for name in _VARIABLE.findall(f"{statement.when} {statement.source}")
    }
    ends = [*(f"x[{n}]" for n in range(n_args)), *(f"out[{n}]" for n in range(n_outputs))]
    entries = {name: f"w[{n}]" for n, name in enumerate(ends)}
    length = len(entries)
    parts: list[list[_Statement]] = []
    free: list[str] = []
    freed_after: dict[int, list[str]] = {}

    def moved(text: str) -> str:
        return _VARIABLE.sub(lambda name: entries.get(name[0], name[0]), text)

    for start in range(0, len(statements), PART_STATEMENTS):
        part = []
        for statement in statements[start : start + PART_STATEMENTS]:
            name, source, when = statement.target, moved(statement.source), moved(statement.when)
            if last_part.get(name, 0) > len(parts):
                if not free:
                    free, length = [f"w[{length}]"], length + 1
                entries[name] = free.pop()
                freed_after.setdefault(last_part[name], []).append(entries[name])
            if name in entries:
                part.append(_Statement(entries[name], source, when=when))
            else:
                part.append(replace(statement, source=source, when=when))
        free += freed_after.pop(len(parts), [])
        parts.append(part)
    return parts, length


def _long_function(
    signature: str, prefix: str, opening: Sequence[str], outputs: Sequence[Node], n_args: int
) -> str:
    statements = _CPrinter(outputs, [f"x[{n}]" for n in range(n_args)]).program()
    parts, length = _in_parts(statements, n_args, len(outputs))
    names = [prefix.format(n) for n in range(len(parts))]
    on_stack = length <= MOST_DOUBLES_ON_STACK
    body = (_ON_STACK if on_stack else _ON_HEAP).format(
        length=length, args=n_args, outputs=len(outputs), parts=len(parts)
    )
    pointers = f"static void (*const parts[])(double *) = {initializer(names)};"
    return "\n".join(
        [
            *([] if on_stack else ["#include <stdlib.h>", ""]),
            _BEFORE_PARTS,
            *(
                _definition(f"static QSYMB_PART void {name}(double *w)", _lines(part))
                for name, part in zip(names, parts, strict=True)
            ),
            _definition(signature, [*opening, *pointers.splitlines(), *body.splitlines()]),
        ]
    )


_BEFORE_PARTS = """\
/* These parts run in turn. The array w starts with the arguments and the outputs.
 * On such code GCC's further passes take three times as long, and gain little. */
#if defined __GNUC__ && !defined __clang__ && defined __OPTIMIZE__
#define QSYMB_PART __attribute__((optimize("Og")))
#else
#define QSYMB_PART
#endif
"""
# Called through pointers, the parts are not merged into one function again.
_ON_STACK = """\
double w[{length}] = {{0}};
for (int k = 0; k < {args}; k++)
    w[k] = x[k];
for (int k = 0; k < {parts}; k++)
    parts[k](w);
for (int k = 0; k < {outputs}; k++)
    out[k] = w[{args} + k];"""
_ON_HEAP = """\
double *const w = (double *)calloc({length}, sizeof(double));
for (int k = 0; w && k < {args}; k++)
    w[k] = x[k];
for (int k = 0; w && k < {parts}; k++)
    parts[k](w);
for (int k = 0; k < {outputs}; k++)
    out[k] = w ? w[{args} + k] : NAN;
free(w);"""


def float_function(
    head: str,
    outputs: Sequence[Node],
    names: Sequence[str],
    part_name: str,
    opening: Sequence[str] = (),
) -> str:
    """Return the function `head(const double *x, double *out)`, with some opening lines.

    `names` are those of the arguments, and `part_name` has a field for the number of a part.
    """
    signature = f"{head}(const double *x, double *out)"
    statements = _CPrinter(outputs, names).program()
    if len(statements) > MOST_STATEMENTS:
        return _long_function(signature, part_name, opening, outputs, len(names))
    used = sorted(node.detail for node in ancestry(outputs) if node.op == "arg")
    arguments = [f"const double {names[n]} = x[{n}];" for n in used] or ["(void)x;"]
    return _definition(signature, [*opening, *arguments, *_lines(statements)])
