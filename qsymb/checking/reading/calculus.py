"""Reading derivatives, integrals, sums and products, and finding how far each one reaches."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import sympy as sp

from qsymb.checking.reading import rows, values
from qsymb.checking.reading.names import NeedsIndex
from qsymb.checking.reading.rows import Row, atom
from qsymb.checking.reading.source import is_token, is_tree, start_of
from qsymb.checking.reading.vocabulary import key
from qsymb.core import check_size

if TYPE_CHECKING:
    from qsymb.checking.reading.written import Reader

MAX_TERMS = 1000


def _is_d(item: Any) -> bool:
    is_letter = rows.is_name(item, "d") or rows.is_operator(item, "∂")
    return is_letter and not any(is_token(script, "SUBSCRIPT") for script in item.children)


def _differentials(items: list[Any]) -> int:
    """Return how many leading items form `dx dy ...`."""
    count = 0
    while count + 1 < len(items) and _is_d(items[count]) and rows.is_name(items[count + 1]):
        count += 2
    return count


def _fraction(item: Any) -> tuple[list[Any], list[Any]]:
    node = atom(item)
    if is_tree(node, "command") and node.children[0] == "frac":
        return rows.contents(node.children[1]), rows.contents(node.children[2])
    return [], []


def _mentions(items: list[Any], name: str) -> bool:
    factors = [item for item in items if is_tree(item, "factor")]
    return any(key(token) == key(name) for f in factors for token in f.scan_values(bool))


class Calculus:
    """The part of the reader for notation that binds or differentiates by a variable."""

    def __init__(self, reader: Reader) -> None:
        self.reader, self.scope, self.source = reader, reader.scope, reader.source
        self.names = reader.names

    def read(self, row: Row) -> Any:
        """Return the value of such notation at the cursor, or None if there is none."""
        item = row.peek()
        if rows.is_operator(item, "sum", "prod"):
            return self._sum(row)
        if rows.is_operator(item, "int"):
            return self._integral(row)
        top, bottom, length = self._quotient(row)
        if top:
            row.index += length
            return self._derivative(row, top, bottom, item.children[1:] if length == 1 else [])
        if rows.is_operator(item, "∂") or self._is_subscripted_d(row):
            row.take()
            variable, order = self._scripts(item)
            if variable is None or not variable.is_Symbol:
                self.source.fail(start_of(item), "A derivative needs a variable in its subscript.")
            return self._applied(row, [(variable, sp.S.One if order is None else order)], item)
        if _is_d(item) and rows.is_name(row.peek(1)) and self.scope.find("d", 0) is None:
            if "d" not in self.reader.standalone or "rm" in self.reader.text_of(item):
                self.source.hesitate(start_of(item), "a differential", "a product with d")
        return None

    def _is_subscripted_d(self, row: Row) -> bool:
        item = row.peek()
        if not rows.is_name(item, "D") or not is_tree(row.peek(1), "factor"):
            return False
        scripts = [script for script in item.children if is_token(script, "SUBSCRIPT")]
        return bool(scripts) and not scripts[0].isdigit() and not self.names.is_given(item)

    def _quotient(self, row: Row) -> tuple[list[Any], list[Any], int]:
        r"""Match `\frac{d y}{d x}` or `dy/dx`; return the top, the bottom and the items used."""
        top, bottom = _fraction(row.peek())
        length = 1
        if _is_d(row.peek()):
            term = row.rest_of_term()
            slash = next((k for k, item in enumerate(term[:4]) if isinstance(item, str)), 0)
            if is_token(term[slash], "OVER"):
                top, after = term[:slash], term[slash + 1 :]
                bottom = after[: _differentials(after)]
                length = slash + 1 + len(bottom)
                if not bottom and after and rows.is_group(atom(after[0]), "("):
                    bottom, length = rows.contents(atom(after[0])), length + 1
        if top and _is_d(top[0]) and bottom and _differentials(bottom) == len(bottom):
            return top, bottom, length
        return [], [], 0

    def _derivative(self, row: Row, top: list[Any], bottom: list[Any], scripts: list[Any]) -> Any:
        variables = []
        for item in bottom[1::2]:
            _, symbol, powers = self.names.variable(item)
            variables.append((symbol, self.reader.exponent(powers) if powers else sp.S.One))
        powers = top[0].children[1:]
        order = self.reader.exponent(powers) if powers else 1
        if order != sum(count for _, count in variables) or any(
            d.children[1:] for d in bottom[::2]
        ):
            self.source.fail(start_of(top[0]), "The orders of this derivative do not match.")
        if len(top) > 1:
            operand = Row(top[1:])
            value = self._applied(operand, variables, top[0])
            if operand.peek() is not None:
                self.source.fail(start_of(operand.peek()), "This is not expected here.")
            return self.reader.scripted(value, scripts)
        if scripts:
            self.source.fail(start_of(scripts[0]), "This is not expected here.")
        return self._applied(row, variables, top[0])

    def _applied(self, row: Row, variables: list[tuple[Any, Any]], sign: Any) -> Any:
        """Differentiate the rest of the term."""
        position, symbols = start_of(sign), tuple(variable for variable, _ in variables)
        items = row.rest_of_term()
        if not items or not is_tree(items[0], "factor"):
            self.source.fail(position, "Nothing follows for this derivative to act on.")
        row.index += len(items)
        cursor = Row(items)
        first = self.reader.factor(cursor)
        if rows.is_name(items[0]) and len(items) == 1 and not values.symbols_of(first) & {*symbols}:
            name, _, scripts = self.names.variable(items[0])
            if not scripts and not (rows.is_operator(sign, "∂") and self.names.is_given(items[0])):
                self.names.depend(name, symbols, position)
        rest = items[cursor.index :]
        whole = self.reader.row(items) if rest else first
        if not values.symbols_of(whole) & {*symbols} and not self.reader.is_surveying:
            if not all(self.scope.find(s.name, position) for s in values.symbols_of(whole)):
                remedy = (
                    f"Write the functions as f({symbols[0]}), or give the constants in `symbols`."
                )
                self.source.hesitate(position, "zero", "the derivative of functions", remedy)
        others = Row(rest)
        later = any(
            self._quotient(Row(rest[k:]))[0] or rows.is_operator(item, "∂")
            for k, item in enumerate(rest)
        )
        if rest and (
            later or rows.is_group(atom(items[0]), "(", "[", "\\{") or is_token(rest[0], "OVER")
        ):
            if values.symbols_of(self.reader.product(others, [sp.S.One])) & {*symbols}:
                self.source.hesitate(
                    start_of(rest[0]), "inside the derivative", "outside it", "Add brackets."
                )
        return values.derivative(whole, variables)

    def _scripts(self, item: Any, lower: bool = True) -> tuple[Any, Any]:
        below = [script for script in item.children[1:] if is_token(script, "SUBSCRIPT")]
        above = [script for script in item.children[1:] if is_tree(script, "power")]
        if len(below) > 1 or len(above) > 1 or len(below + above) < len(item.children) - 1:
            self.source.fail(start_of(item), "This takes one subscript and one superscript.")
        subscript = (
            None if not below else self.reader.subscript_value(below[0]) if lower else below[0]
        )
        return subscript, self.reader.exponent(above) if above else None

    def _integral(self, row: Row) -> Any:
        sign = row.take()
        lower, upper = self._scripts(sign)
        if lower is None or upper is None:
            self.source.fail(start_of(sign), "An integral needs a lower and an upper limit.")
        items, inner = row.items[row.index :], 0
        for index, item in enumerate(items):
            inner += rows.is_operator(item, "int")
            top, bottom = _fraction(item)
            if self._quotient(Row(items[index:]))[0] or (
                index and self._quotient_ends(items, index)
            ):
                continue
            if not _differentials(items[index : index + 2]) and not _differentials(top[-2:]):
                continue
            if inner:
                inner -= 1
                continue
            name, variable, scripts = self.names.variable(top[-1] if top else items[index + 1])
            if scripts:
                self.source.fail(start_of(scripts[0]), "This is not expected here.")
            row.index += index + (1 if top else 2)
            with self.scope.binding({name: variable}):
                factors = [self.reader.row(items[:index])] if index else []
                if top:
                    factors.append(values.reciprocal(self.reader.row(bottom)))
                    factors += [self.reader.row(top[:-2])] if top[:-2] else []
                rest = row.rest_of_term() if not is_token(row.peek(), "SIGN") else []
                if rest and not _differentials(rest) and (not index or _mentions(rest, name)):
                    factors.append(self.reader.product(row, [sp.S.One]))
            body = values.multiply([sp.S.One, *factors])
            return values.integral(body, variable, lower, upper)
        self.source.fail(start_of(sign), "This integral lacks its differential, such as dx.")

    def _quotient_ends(self, items: list[Any], index: int) -> bool:
        """Say whether `items[index]` starts the dx of a derivative dy/dx."""
        starts = range(max(index - 4, 0), index)
        return any(k + self._quotient(Row(items[k:]))[2] > index for k in starts)

    def _sum(self, row: Row) -> Any:
        sign = row.take()
        below, upper = self._scripts(sign, lower=False)
        parts = self.reader.subscript_tree(below).children[0].children if below else []
        if upper is None or len(parts) != 3 or parts[1] != "=" or len(parts[0].children) != 1:
            self.source.fail(start_of(sign), r"This needs its range, as in \sum_{k=0}^{n}.")
        name, index, scripts = self.names.variable(parts[0].children[0])
        lower = self.reader.row(parts[2].children)
        items = row.rest_of_term()
        if not items or scripts:
            self.source.fail(start_of(sign), "This needs an index, and a term to act on.")
        row.index += len(items)
        for later in row.items[row.index :]:
            if rows.is_operator(later, "sum", "prod"):
                break
            if _mentions([later], name) and self.scope.find(name, 0) is None:
                self.source.hesitate(
                    start_of(later), "part of the sum", "a term after it", "Add brackets."
                )

        def term(value: Any) -> Any:
            with self.scope.binding({name: value}, are_indices=True):
                return self.reader.row(items)

        is_sum = atom(sign) == "sum"
        try:
            body = term(index)
            if values.is_scalar(body):
                return (sp.Sum if is_sum else sp.Product)(
                    body, (index, lower, values.scalar(upper))
                )
        except NeedsIndex:
            pass
        if not (values.scalar(lower).is_Integer and values.scalar(upper).is_Integer):
            if any(value.is_Symbol for value in self.scope.bound.values()) and self.scope.indices:
                raise NeedsIndex
            self.source.fail(
                start_of(sign), "A sum over subscripted names needs numbers as limits."
            )
        check_size("A sum", float(min(upper - lower, 1e18)), MAX_TERMS, "terms", "Shorten it.")
        terms = [term(sp.Integer(k)) for k in range(lower, upper + 1)]
        return values.add(terms) if is_sum else values.multiply(terms)
