"""From rows that name values and labels to rows that number registers and rows."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from qsymb.codegen.tables.table import Op, Row


@dataclass(eq=False)
class Slot:
    """A place for one ball. It has a register from the start only if it must keep that one."""

    register: int | None = None


class Label:
    """A place in the code."""


@dataclass
class Line:
    op: Op
    fields: list[Slot | Label | int] = field(default_factory=list)
    is_copy: bool = False

    def slots(self) -> Iterator[Slot]:
        return (item for item in self.fields if isinstance(item, Slot))


Routine = list[Line | Label]


def _without_copies(routine: Routine, mentions: Counter[Slot]) -> Routine:
    """Write a result straight to its destination if all that reads it is a copy on the next row."""
    kept: Routine = []
    for line in routine:
        last = kept[-1] if kept else None
        if isinstance(line, Line) and line.is_copy and isinstance(last, Line):
            source = line.fields[2]
            if isinstance(source, Slot) and source.register is None and mentions[source] == 2:
                if last.fields[0] is source and last.op != Op.STORE:
                    last.fields[0] = line.fields[0]
                    continue
        kept.append(line)
    return kept


def _lifetimes(routine: Routine) -> dict[Slot, tuple[int, int]]:
    """Return the first and last row at which each slot must keep its value."""
    spans: dict[Slot, tuple[int, int]] = {}
    labels: dict[Label, int] = {}
    loops = []
    for row, line in enumerate(routine):
        if isinstance(line, Label):
            labels[line] = row
            continue
        loops += [(labels[f], row) for f in line.fields if isinstance(f, Label) and f in labels]
        for slot in line.slots():
            if slot.register is None:
                spans[slot] = (spans.get(slot, (row,))[0], row)
    # A value that enters or leaves a loop must outlast every turn of it.
    for top, bottom in loops:
        for slot, (first, last) in spans.items():
            if first < top <= last or first <= bottom < last:
                spans[slot] = (min(first, top), max(last, bottom + 1))
    return spans


def _allocate(routine: Routine, n_registers: int) -> int:
    """Give registers from `n_registers` on to a routine's slots, and return the new count.

    This is linear scan: Poletto and Sarkar, ACM TOPLAS 21, 895 (1999).
    """
    busy: list[tuple[int, int]] = []
    for slot, (first, last) in sorted(_lifetimes(routine).items(), key=lambda item: item[1]):
        if busy and busy[0][0] <= first:
            slot.register = heapq.heappop(busy)[1]
        else:
            slot.register, n_registers = n_registers, n_registers + 1
        heapq.heappush(busy, (last, slot.register))
    return n_registers


def link(routines: Sequence[Routine], n_registers: int) -> tuple[tuple[Row, ...], int]:
    """Return the rows of the routines, one after another, and the number of registers.

    No two routines share a register, so a call disturbs nothing in its caller.
    """
    mentions: Counter[Slot] = Counter()
    owners: dict[Slot, Routine] = {}
    for routine in routines:
        for line in routine:
            for slot in dict.fromkeys(line.slots()) if isinstance(line, Line) else ():
                mentions[slot] += 1
                if owners.setdefault(slot, routine) is not routine and slot.register is None:
                    slot.register, n_registers = n_registers, n_registers + 1

    lines: list[Line] = []
    places: dict[Label, int] = {}
    for routine in routines:
        shortened = _without_copies(routine, mentions)
        n_registers = _allocate(shortened, n_registers)
        for line in shortened:
            if isinstance(line, Label):
                places[line] = len(lines)
            else:
                lines.append(line)

    def number(item: Slot | Label | int) -> int:
        if isinstance(item, Slot):
            return item.register or 0
        return places[item] if isinstance(item, Label) else item

    def row(line: Line) -> Row:
        d, a, b, c = [*map(number, line.fields), 0, 0, 0][:4]
        return int(line.op), d, a, b, c

    return tuple(map(row, lines)), n_registers
