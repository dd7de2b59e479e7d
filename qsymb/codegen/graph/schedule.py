"""The order of a program's statements, in blocks that run only when their branch is taken."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from qsymb.codegen.graph.nodes import Node, ancestry

# Conditions with the truth values that they must have.
Conditions = frozenset[tuple[Node, bool]]
ALWAYS: Conditions = frozenset()
ARITHMETIC = frozenset({"add", "sub", "mul", "neg", "abs", "select", "lt", "le", "eq", "and", "or"})
CHEAPER_THAN_A_BRANCH = 12


@dataclass(frozen=True)
class Block:
    """Statements to run where all of `when` holds; later blocks read those in `results`.

    Skipping a block sets its results to anything at all, and running it anyway does no harm:
    elsewhere they reach only the idle side of a `select`.
    """

    when: tuple[tuple[Node, bool], ...]
    nodes: list[Node]
    results: list[Node]


def conditions_of(outputs: Sequence[Node], nodes: list[Node]) -> dict[Node, Conditions]:
    """Return for each node the conditions that hold whenever its value is used."""
    conditions = dict.fromkeys(outputs, ALWAYS)
    for node in reversed(nodes):
        when = conditions[node]
        for position, arg in enumerate(node.args):
            needed = when
            if node.op == "select" and position:
                needed = when | {(node.args[0], position == 1)}
            known = conditions.setdefault(arg, needed)
            if known is not needed and not known <= needed:
                conditions[arg] = known & needed
    # A constant such as −∞ is no array, so NumPy cannot pick a branch's points out of it.
    return conditions | {node: ALWAYS for node in nodes if not node.varies}


def _ordered(when: Conditions) -> tuple[tuple[Node, bool], ...]:
    return tuple(sorted(when, key=lambda pair: (pair[0].index, pair[1])))


def _stages(nodes: list[Node], conditions: dict[Node, Conditions]) -> dict[Node, int]:
    """Return the number of changes of conditions that must come before each node."""
    stages: dict[Node, int] = {}
    pending = nodes[::-1]
    while pending:
        node = pending[-1]
        when = conditions[node]
        before = [arg for arg in (*node.args, *(test for test, _ in when)) if arg.args]
        missing = [arg for arg in before if arg not in stages]
        if missing:
            pending += missing
        else:
            changes = (stages[arg] + (conditions[arg] != when) for arg in before)
            stages[pending.pop()] = max(changes, default=0)
    return stages


def schedule(outputs: Sequence[Node]) -> tuple[list[Block], Counter[Node]]:
    """Return the blocks that compute the outputs, and how often each node is read."""
    nodes = [node for node in ancestry(outputs) if node.args]
    conditions = conditions_of(outputs, nodes)
    stages = _stages(nodes, conditions)
    ordered = {when: _ordered(when) for when in set(conditions.values())}
    ranks = {when: [(test.index, side) for test, side in pairs] for when, pairs in ordered.items()}

    def place(node: Node) -> tuple[int, list[tuple[int, bool]]]:
        return stages[node], ranks[conditions[node]]

    runs: list[tuple[Conditions, list[Node]]] = []
    for _, group in groupby(sorted(nodes, key=place), key=place):
        run = list(group)
        when = conditions[run[0]]
        if len(run) < CHEAPER_THAN_A_BRANCH and all(node.op in ARITHMETIC for node in run):
            when = ALWAYS
        if runs and runs[-1][0] == when:
            runs[-1][1].extend(run)
        else:
            runs.append((when, run))

    reads = Counter(outputs)
    read_later = set(outputs)
    blocks = []
    for when, run in reversed(runs):
        blocks.append(Block(ordered.get(when, ()), run, [n for n in run if n in read_later]))
        operands = [arg for node in run for arg in node.args] + [test for test, _ in when]
        reads.update(operands)
        read_later.update(operands)
    return blocks[::-1], reads
