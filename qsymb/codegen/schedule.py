"""The order of a program's statements, in blocks that run only when their branch is taken."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from qsymb.codegen.graph import Node, ancestry

# Conditions with the truth values that they must have.
Guard = frozenset[tuple[Node, bool]]
ALWAYS: Guard = frozenset()
ARITHMETIC = frozenset({"add", "sub", "mul", "neg", "abs", "select", "lt", "le", "eq", "and", "or"})
CHEAPER_THAN_A_BRANCH = 12


@dataclass(frozen=True)
class Block:
    """Statements to run where all of `guard` holds; later blocks read those in `results`.

    Skipping a block sets its results to anything at all, and running it anyway does no harm:
    elsewhere they reach only the idle side of a `select`.
    """

    guard: tuple[tuple[Node, bool], ...]
    nodes: list[Node]
    results: list[Node]


def guards_of(outputs: Sequence[Node], nodes: list[Node]) -> dict[Node, Guard]:
    """Return for each node the conditions that hold whenever its value is used."""
    guards = dict.fromkeys(outputs, ALWAYS)
    for node in reversed(nodes):
        guard = guards[node]
        for position, arg in enumerate(node.args):
            needed = guard
            if node.op == "select" and position:
                needed = guard | {(node.args[0], position == 1)}
            known = guards.setdefault(arg, needed)
            if known is not needed and not known <= needed:
                guards[arg] = known & needed
    return guards


def _ordered(guard: Guard) -> tuple[tuple[Node, bool], ...]:
    return tuple(sorted(guard, key=lambda pair: (pair[0].index, pair[1])))


def where(guard: Guard, value: Node) -> Node:
    """Return a value where a guard holds, and 0 elsewhere, even if it is NaN there."""
    for test, wanted in _ordered(guard):
        value = test.select(value, 0) if wanted else test.select(0, value)
    return value


def _stages(nodes: list[Node], guards: dict[Node, Guard]) -> dict[Node, int]:
    """Return the number of changes of guard that must come before each node."""
    stages: dict[Node, int] = {}
    pending = nodes[::-1]
    while pending:
        node = pending[-1]
        guard = guards[node]
        before = [arg for arg in (*node.args, *(test for test, _ in guard)) if arg.args]
        missing = [arg for arg in before if arg not in stages]
        if missing:
            pending += missing
        else:
            changes = (stages[arg] + (guards[arg] != guard) for arg in before)
            stages[pending.pop()] = max(changes, default=0)
    return stages


def schedule(outputs: Sequence[Node]) -> tuple[list[Block], Counter[Node]]:
    """Return the blocks that compute the outputs, and how often each node is read."""
    nodes = [node for node in ancestry(outputs) if node.args]
    guards = guards_of(outputs, nodes)
    stages = _stages(nodes, guards)
    ordered = {guard: _ordered(guard) for guard in set(guards.values())}
    ranks = {
        guard: [(test.index, side) for test, side in pairs] for guard, pairs in ordered.items()
    }

    def place(node: Node) -> tuple[int, list[tuple[int, bool]]]:
        return stages[node], ranks[guards[node]]

    runs: list[tuple[Guard, list[Node]]] = []
    for _, group in groupby(sorted(nodes, key=place), key=place):
        run = list(group)
        guard = guards[run[0]]
        if len(run) < CHEAPER_THAN_A_BRANCH and all(node.op in ARITHMETIC for node in run):
            guard = ALWAYS
        if runs and runs[-1][0] == guard:
            runs[-1][1].extend(run)
        else:
            runs.append((guard, run))

    reads = Counter(outputs)
    read_later = set(outputs)
    blocks = []
    for guard, run in reversed(runs):
        blocks.append(Block(ordered.get(guard, ()), run, [n for n in run if n in read_later]))
        operands = [arg for node in run for arg in node.args] + [test for test, _ in guard]
        reads.update(operands)
        read_later.update(operands)
    return blocks[::-1], reads
