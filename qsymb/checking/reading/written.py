"""Turning the syntax tree of LaTeX or typed text into values."""

import re
from itertools import combinations
from typing import Any

import sympy as sp

from qsymb.checking.reading import layout, rows, values
from qsymb.checking.reading.calculus import Calculus
from qsymb.checking.reading.functions import read_call
from qsymb.checking.reading.names import Names, NeedsIndex
from qsymb.checking.reading.rows import Row, atom
from qsymb.checking.reading.scope import Scope
from qsymb.checking.reading.source import (
    check_depth,
    end_of,
    is_token,
    is_tree,
    start_of,
    syntax_tree,
)
from qsymb.checking.reading.splitting import standalone_names
from qsymb.checking.reading.tokens import Scanner
from qsymb.core import ParseError

_OPERATOR_LIKE = re.compile(r"Q\d+|Q_\w|sigma_[xyz]|rho(_.*|\d*)|\w+(hat|bold)(_.*)?")
_ENCLOSING = {"|": sp.Abs, "floor": sp.floor, "ceil": sp.ceiling}


class Reader:
    """Reads one text. `statements()` gives the value of each statement in it."""

    def __init__(self, scope: Scope, latex: bool) -> None:
        self.scope, self.source, self.latex = scope, scope.source, latex
        self.standalone = standalone_names(self.source.text)
        self.scanner = Scanner(self.source, latex, scope.words(), self.standalone)
        self.names = Names(self)
        self.calculus = Calculus(self)
        self.in_entry = self.is_surveying = False
        self.orders: set[tuple[Any, Any]] = set()
        self.defining: list[Any] = []
        self.depth = 0

    def _tree(self, start: int, end: int) -> Any:
        tokens = layout.arranged(self.source, self.scanner.scan(start, end))
        return syntax_tree(self.source, "written", tokens)

    def statements(self) -> list[Any]:
        tree = self._tree(*layout.formula_span(self.source))
        self.names.survey(tree)
        table = next(tree.find_data("table"), None)
        if table is not None and self.scope.size is None and "cases" not in table.children[0]:
            self.scope.size = len(table.children) - 2
        if re.search(
            r"dot|'|′|prime|\u0307|∂|partial|d[^/]*/\s*\(?d|\{\s*\\?\w*\{?\s*d|D_", self.source.text
        ):
            # A first reading finds the names that are differentiated, and so are functions.
            self.is_surveying = True
            for statement in rows.statements(tree):
                for side in statement.children[::2]:
                    try:
                        self.row(side.children)
                    except ParseError, NeedsIndex:
                        self.depth = 0
            self.is_surveying = False
        results = []
        for statement in rows.statements(tree):
            results.append(self.statement(statement))
            sides = statement.children
            if len(sides) == 3 and sides[1] == ":=":
                self.names.define(sides[0], sides[2])
                self.defining.append(results[-1])
        return results

    def text_of(self, node: Any) -> str:
        return self.source.text[start_of(node) : end_of(node)]

    def subscript_tree(self, token: Any) -> Any:
        start = self.source.text.find(token, token.start_pos, token.end_pos)
        if start < 0 or not token.strip():
            return self._tree_of_digits(token)
        tree = self._tree(start, start + len(token))
        if len(tree.children) > 1:
            self.source.fail(start, "One value is needed here.")
        return tree

    def _tree_of_digits(self, token: Any) -> Any:
        if not (token.isascii() and token.isdigit()):
            self.source.fail(token.start_pos, "This subscript cannot be read.")
        return syntax_tree(self.source, "written", [token.update("NUMBER")])

    def subscript_value(self, token: Any) -> Any:
        return values.scalar(self.statement(self.subscript_tree(token).children[0]))

    def statement(self, tree: Any) -> Any:
        relations = [str(relation) for relation in tree.children[1::2]]
        with self.source.at(start_of(tree)):
            if relations == ["in"]:
                return self._membership(*tree.children[::2])
            sides = [self.row(side.children) for side in tree.children[::2]]
            if "in" in relations:
                raise values.InvalidInput("∈ stands alone, between a name and an interval.")
            return values.related(sides, relations)

    def _membership(self, left: Any, right: Any) -> Any:
        group = atom(right.children[0])
        is_alone = len(right.children) == 1 and rows.is_group(group, "(", "[")
        if not is_alone or len(group.children) != 5 or len(right.children[0].children) > 1:
            self.source.fail(start_of(right), "An interval such as (0, 1) is needed here.")
        lower, upper = (self.statement(part) for part in rows.statements(group))
        relations = ["<" if bracket == "(" else "<=" for bracket in group.children[::4]]
        return values.related([lower, self.row(left.children), upper], relations)

    def row(self, items: list[Any]) -> Any:
        split = next((k for k, item in enumerate(items) if item == "over"), 0)
        if 0 < split < len(items) - 1 and "over" not in items[split + 1 :]:
            bottom = values.reciprocal(self.row(items[split + 1 :]))
            return values.multiply([self.row(items[:split]), bottom])
        row, terms = Row(items), []
        while row.peek() is not None:
            term = self.product(row, [])
            while is_token(row.peek(), "KRON"):
                row.take()
                term = values.kronecker(term, self.product(row, []))
            terms.append(self.scope.lifted(term) if not self.in_entry and len(items) > 1 else term)
        with self.source.at(start_of(items[0])):
            return values.add(terms)

    def product(self, row: Row, factors: list[Any]) -> Any:
        """Read on to the end of a term, after these first factors."""
        position = start_of(row.peek() or row.peek(-1))
        factors = factors or [self._signed(row)]
        after_slash = False
        while (item := row.peek()) is not None and not is_token(item, "SIGN", "KRON"):
            if item == "/" and re.search(r"(\^|\*\*)-?1$", self.text_of(row.peek(-1))):
                if is_token(atom(row.peek(1)), "NUMBER"):
                    self.source.hesitate(item.start_pos, "a^(1/n)", "(a^1)/n", "Add brackets.")
            if is_token(item, "TIMES", "OVER"):
                row.take()
                value = self._signed(row)
                with self.source.at(item.start_pos):
                    if item == "over" or (item == "/" and not values.is_scalar(value)):
                        raise values.InvalidInput("Only a scalar can divide; use an inverse.")
                    factors.append(values.reciprocal(value) if item == "/" else value)
                after_slash = item == "/"
                continue
            self._check_adjacent(row.peek(-1), item)
            factors.append(self.factor(row))
            if after_slash and values.is_scalar(factors[-1]):
                self.source.hesitate(start_of(item), "a/(b c)", "(a/b) c", "Add brackets or a *.")
            after_slash = False
        self._check_commuting(factors, position)
        with self.source.at(position):
            return values.multiply(factors)

    def _signed(self, row: Row) -> Any:
        negative = False
        while is_token(row.peek(), "SIGN"):
            negative ^= row.take() == "-"
        item = row.peek()
        if not is_tree(item, "factor"):
            position = end_of(row.peek(-1)) if item is None else item.start_pos
            self.source.fail(position, "A term is missing here.")
        value = self.factor(row)
        if not negative:
            return value
        with self.source.at(start_of(item)):
            return values.negative(value)

    def _check_adjacent(self, before: Any, item: Any) -> None:
        if not is_tree(before, "factor"):
            return
        last, position = before.children[-1], start_of(item)
        if is_token(atom(item), "NUMBER") and is_token(last, "NUMBER"):
            self.source.hesitate(position, "one number", "a product", "Write * or join the digits.")
        if is_tree(last, "power") and is_token(last.children[-1], "NUMBER", "NAME"):
            exponent = last.children[-1]
            is_tight = exponent.end_pos >= position
            is_open = is_token(atom(item), "NAME") or (exponent.type == "NAME" and not self.latex)
            is_typed_exponential = not self.latex and (
                atom(before) in ("e", "E") or exponent.type == "NAME"
            )
            if (
                is_tight
                and is_open
                and (
                    is_typed_exponential
                    or (
                        atom(before) == "e" and rows.is_name(item) and self.text_of(item)[0] != "\\"
                    )
                )
            ):
                self.source.hesitate(position, "part of the exponent", "a factor", "Add brackets.")

    def is_operator_like(self, value: Any) -> bool:
        if not isinstance(value, sp.Symbol) or not _OPERATOR_LIKE.fullmatch(value.name):
            return False
        return self.scope.find(value.name, 0) is None

    def _check_commuting(self, factors: list[Any], position: int) -> None:
        """Names stand for scalars, so refuse a product whose author plainly means operators."""
        bases = [f.as_coeff_Mul()[1].as_base_exp()[0] for f in factors if values.is_scalar(f)]
        names = [b for b in bases if b.is_Symbol and self.scope.find(b.name, 0) is None]
        remedy = "Give `algebra` for operators, or the names in `symbols` for scalars."
        for before, middle, after in zip(bases, bases[1:], bases[2:], strict=False):
            is_capital = any(b in names and b.name[0].isupper() for b in (before, middle))
            if before == after != middle and is_capital and not before.is_Rational:
                self.source.hesitate(position, "an operator between two others", "scalars", remedy)
        names = [n for n in dict.fromkeys(names) if n.name[0].isupper() or self.is_operator_like(n)]
        for a, b in combinations(names[:8], 2):
            self.orders.add((a, b))
            if (b, a) in self.orders or self.is_operator_like(a) or self.is_operator_like(b):
                self.source.hesitate(position, f"operators {a} and {b}", "scalars", remedy)

    def factor(self, row: Row) -> Any:
        item = row.peek()
        self.scope.spend()
        self.depth += 1
        try:
            check_depth(self.depth)
            with self.source.at(start_of(item)):
                if (value := self.calculus.read(row)) is not None:
                    return value
                if rows.is_name(item):
                    return self.names.read(row)
                if is_tree(atom(item), "call"):
                    return read_call(self, row)
                node = atom(row.take())
                is_hidden = rows.is_group(node, "{") and rows.has_terms(rows.contents(node))
                if is_hidden and self.latex and (len(item.children) > 1 or len(row.items) > 1):
                    self.source.hesitate(
                        start_of(item), "a bracket", "nothing, as TeX hides braces"
                    )
                return self.scripted(self.atom(node), item.children[1:])
        finally:
            self.depth -= 1

    def atom(self, node: Any) -> Any:
        if is_token(node, "NUMBER"):
            mantissa, _, exponent = node.lower().partition("e")
            return values.number(mantissa, exponent)
        if is_tree(node, "group"):
            return self.group(node)
        if is_tree(node, "table"):
            return self._table(node)
        if not is_tree(node, "command"):
            return self.factor(Row(rows.contents(node)))
        command, *nodes = node.children
        for argument in nodes:
            if is_token(argument, "NUMBER") and len(argument) > 1:
                self.source.hesitate(argument.start_pos, argument, "its first digit", "Add braces.")
        first, *others = (self.atom(argument) for argument in nodes)
        if command == "frac":
            return values.multiply([first, values.reciprocal(values.scalar(others[0]))])
        if command == "root":
            return values.power(others[0], values.reciprocal(first))
        function = {"sqrt": sp.sqrt, "conjugate": sp.conjugate, "binom": sp.binomial}[command]
        return values.apply(function, [first, *others])

    def group(self, node: Any) -> Any:
        bracket, parts = node.children[0], [self.statement(s) for s in rows.statements(node)]
        if len(parts) == 1 and bracket in _ENCLOSING:
            if bracket == "|" and is_tree(atom(rows.contents(node)[0]), "table"):
                return values.determinant(parts[0])
            return values.apply(_ENCLOSING[bracket], parts)
        is_list = (
            bracket == "[" and not self.latex and re.search(r"\[\s*\[|Matrix", self.source.text)
        )
        if len(parts) == 1 and not is_list:
            return parts[0]
        if bracket == "(":
            return tuple(parts)
        are_operators = all(
            values.is_element(p) or (values.is_matrix(p) and p.cols > 1) for p in parts
        )
        if len(parts) == 2 and are_operators and bracket in ("[", "\\{", "{"):
            swapped = values.multiply(parts[::-1])
            return values.add(
                [values.multiply(parts), values.negative(swapped) if bracket == "[" else swapped]
            )
        if bracket != "[" or self.latex or any(map(self.is_operator_like, parts)):
            self.source.fail(start_of(node), "Commas here need operators, for a (anti)commutator.")
        return values.listed(parts)

    def _table(self, node: Any) -> Any:
        kind, *lines, _ = node.children
        outer, self.in_entry = self.in_entry, True
        try:
            entries = [[self.statement(cell) for cell in line.children] for line in lines]
        finally:
            self.in_entry = outer
        if "cases" in kind:
            return values.piecewise(entries)
        return (
            values.determinant(values.matrix(entries))
            if kind == "vmatrix"
            else values.matrix(entries)
        )

    def takes_subscript(self, script: Any) -> bool:
        """In typed text the 1 of e^x_1 belongs to x."""
        return not self.latex and is_tree(script, "power") and is_token(script.children[-1], "NAME")

    def exponent(self, scripts: list[Any]) -> Any:
        """Return the value of ^a, or in typed text of the tower ^a^b."""
        from lark import Tree

        script, *rest = scripts
        if not is_tree(script, "power"):
            self.source.fail(start_of(script), "This is not expected here.")
        node, is_signed = script.children[-1], len(script.children) == 3
        if rest and (self.latex or rows.is_group(node, "{")):
            self.source.hesitate(start_of(rest[0]), "(a^b)^c", "a^(b^c)", "Add brackets.")
        if self.latex and is_token(node, "NUMBER") and len(node) > 1 and script.children[0] == "^":
            self.source.hesitate(node.start_pos, f"^{{{node}}}", f"^{node[0]} times {node[1:]}")
        value = self.factor(Row([Tree("factor", [node, *rest])])) if rest else self.atom(node)
        return values.negative(value) if is_signed and script.children[1] == "-" else value

    def scripted(self, value: Any, scripts: list[Any]) -> Any:
        """Apply powers and marks to a value."""
        for index, script in enumerate(scripts):
            with self.source.at(start_of(script)):
                if is_tree(script, "power"):
                    raw = re.sub(r"[\^{}\s]", "", self.text_of(script))
                    if raw in ("T", "t") and not values.is_scalar(value):
                        value = values.as_matrix(value).T
                        continue
                    if any(is_token(later, "MARK") for later in scripts[index:]):
                        self.source.hesitate(
                            start_of(scripts[-1]), "on the exponent", "on the power"
                        )
                    return values.power(value, self.exponent(scripts[index:]))
                value = self._marked(value, script)
        return value

    def _marked(self, value: Any, mark: Any) -> Any:
        if mark.type == "MARK":
            if mark in ("†", "*"):
                if mark == "*" and values.is_matrix(value) and value.conjugate() != value.H:
                    self.source.hesitate(mark.start_pos, "the adjoint", "the conjugate entries")
                return values.adjoint(value)
            if mark == "T":
                return values.as_matrix(value).T
            function = {"!": sp.factorial, "!!": sp.factorial2, "bar": sp.conjugate}.get(mark)
            if function is not None:
                return values.apply(function, [value])
        self.source.fail(mark.start_pos, "This is not expected here.")
