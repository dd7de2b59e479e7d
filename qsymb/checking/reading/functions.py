"""Reading a named function, whose argument may come with brackets or without."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import sympy as sp

from qsymb.checking.reading import rows, values
from qsymb.checking.reading.rows import Row, atom
from qsymb.checking.reading.source import end_of, is_token, is_tree, start_of
from qsymb.checking.reading.vocabulary import BINDERS, FUNCTIONS, TRIGONOMETRIC

if TYPE_CHECKING:
    from qsymb.checking.reading.written import Reader


def read_call(reader: Reader, row: Row) -> Any:
    item = row.take()
    name, *scripts = atom(item).children
    position, outer = name.start_pos, item.children[1:]
    group = scripts.pop() if scripts and is_tree(scripts[-1], "group") else None
    if group is None:
        arguments = [_bare_argument(reader, row, name)]
    else:
        group = rows.inner_group(group) or _checked_power(reader, name, group, outer)
        if group.children[0] in ("|", "floor", "ceil"):
            arguments = [reader.group(group)]
        elif name in BINDERS or name == "Piecewise":
            arguments = _bound_arguments(reader, name, group)
        else:
            arguments = [reader.statement(part) for part in rows.statements(group)]
    index = next((script for script in scripts if is_token(script, "SUBSCRIPT")), None)
    powers = [script for script in scripts if script is not index]
    if index is not None:
        if name not in ("log", "Li") or len(arguments) != 1:
            reader.source.fail(index.start_pos, f"{name} takes no subscript.")
        arguments.insert(name == "log", reader.subscript_value(index))
    function = str(name)
    if powers:
        exponent = reader.exponent(powers)
        if exponent == -1 and name in TRIGONOMETRIC:
            function, powers = "a" + name, []
        elif not values.is_scalar(exponent) or (exponent.is_Integer and exponent < 0):
            if name not in TRIGONOMETRIC:
                reader.source.hesitate(position, "the inverse function", "a power of its value")
    value = _value(function, arguments, index is not None)
    return reader.scripted(reader.scripted(value, powers), outer)


def _checked_power(reader: Reader, name: Any, group: Any, outer: list[Any]) -> Any:
    r"""In \sin{x}^2, \log|x|^2 and \ln(1+x)^2 the power may belong to the argument."""
    if any(is_tree(script, "power") for script in outer) and name != "√":
        is_textbook = (
            name in ("log", "ln") and reader.latex and rows.has_terms(rows.contents(group))
        )
        if is_textbook or group.children[0] in ("{", "|"):
            reader.source.hesitate(start_of(outer[0]), "a power of the argument", f"of the {name}")
    return group


def _is_coefficient(item: Any) -> bool:
    is_number = is_token(atom(item), "NUMBER") or rows.is_name(item, "pi", "i")
    return is_number and len(item.children) == 1


def _ends_argument(reader: Reader, item: Any) -> bool:
    r"""Say whether a factor cannot go on with the argument, like \cos y in \sin x \cos y."""
    if not is_tree(item, "factor") or is_tree(atom(item), "call", "table"):
        return True
    if rows.is_name(item, "e") and len(item.children) > 1:
        return True
    is_operator = rows.is_name(item) and not values.is_scalar(reader.factor(Row([item])))
    return is_operator or is_token(atom(item), "OPERATOR")


def _bare_argument(reader: Reader, row: Row, name: Any) -> Any:
    r"""Read the argument in \sin 2\theta: numbers, then one factor."""
    if not is_tree(row.peek(), "factor"):
        reader.source.fail(name.start_pos, f"The function {name} needs an argument.")
    first, factors = row.peek(), []
    while True:
        item = row.peek()
        factors.append(reader.factor(row))
        if _ends_argument(reader, row.peek()):
            break
        gap = reader.source.text[end_of(row.peek(-1)) : start_of(row.peek())]
        is_phase = rows.is_name(item, "omega", "Omega") and rows.is_name(row.peek(), "t")
        is_simple = rows.is_name(row.peek()) and "\\" not in gap and name != "√"
        if not is_simple or not (_is_coefficient(item) or is_phase):
            _hesitate(reader, name, row.peek())
    if name == "√" and any(is_tree(script, "power") for script in first.children):
        _hesitate(reader, name, first.children[-1])
    if is_token(row.peek(), "OVER") and not is_tree(atom(row.peek(1)), "call"):
        if not (name == "√" and _is_coefficient(first)):
            _hesitate(reader, name, row.peek())
    if (
        is_token(row.peek(), "TIMES")
        and not reader.latex
        and _is_coefficient(first)
        and name != "√"
    ):
        _hesitate(reader, name, row.peek())
    return values.multiply(factors)


def _hesitate(reader: Reader, name: Any, item: Any) -> None:
    inside = f"part of the argument of {name}"
    reader.source.hesitate(start_of(item), inside, "outside it", "Put the argument in brackets.")


def _bound_arguments(reader: Reader, name: Any, group: Any) -> list[Any]:
    """Read the arguments of Sum(f, (k, 0, n)) and the like; there `i` may be the variable."""
    parts = rows.statements(group)
    bound = {}
    for part in parts[1:] if name in BINDERS else []:
        first = part.children[0].children[0]
        if rows.is_group(atom(first), "("):
            first = rows.statements(atom(first))[0].children[0].children[0]
        if rows.is_name(first):
            variable, symbol, _ = reader.names.variable(first)
            bound[variable] = symbol
    with reader.scope.binding(bound):
        return [reader.statement(part) for part in parts]


def _value(name: str, arguments: list[Any], has_index: bool) -> Any:
    if name in BINDERS:
        return values.bound(BINDERS[name], arguments[0], arguments[1:])
    if name == "Piecewise":
        return values.piecewise(arguments)
    if name == "Eq" and len(arguments) == 2:
        return values.related(arguments, ["="])
    if name == "diag":
        return values.diagonal(arguments)
    if name == "Li" and has_index:
        return values.apply(sp.polylog, arguments)
    if name in FUNCTIONS or name == "√":
        return values.apply(FUNCTIONS.get(name, sp.sqrt), arguments)
    operations = {"det": values.determinant, "eye": values.identity, "Matrix": values.as_matrix}
    if len(arguments) != 1 or name in ("Li", "Eq"):
        raise values.InvalidInput(f"{name} cannot take these arguments.")
    return operations.get(name, values.trace)(arguments[0])
