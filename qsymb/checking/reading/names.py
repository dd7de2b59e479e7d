"""Reading a name with its scripts, and the brackets after it: a product, or a function's value."""

from __future__ import annotations

import re
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import sympy as sp
from sympy.core.function import AppliedUndef

from qsymb import algebra as algebras
from qsymb.checking.reading import rows, values
from qsymb.checking.reading.rows import Row, atom
from qsymb.checking.reading.source import end_of, is_token, is_tree, start_of
from qsymb.checking.reading.vocabulary import key, spelling

if TYPE_CHECKING:
    from qsymb.checking.reading.written import Reader

# Letters that are so often functions that f(1 - x) cannot be taken for a product unasked.
_FUNCTION_LIKE = re.compile(
    r"([fghFGHLPRSVW]|Gamma|zeta|Phi|Psi|psi|chi|rho|delta|Theta|[oO]|\w+(cal|scr))(_.*|\d*)"
)
_ORDERS = {"dot": 1, "ddot": 2, "dddot": 3}
_TYPED_CONSTANTS = {
    "E": sp.E, "I": sp.I, "Pi": sp.pi, "Infinity": sp.oo, "inf": sp.oo,
    "EulerGamma": sp.EulerGamma, "Catalan": sp.Catalan,
}  # fmt: skip
_CONSTANTS = {"e": sp.E, "i": sp.I, "pi": sp.pi, "oo": sp.oo, "True": sp.true}


class NeedsIndex(Exception):
    """A subscript holds the index of a sum, which must then be written out term by term."""


class Names:
    """The part of the reader that knows which names are functions, and of what."""

    def __init__(self, reader: Reader) -> None:
        self.reader, self.scope, self.source = reader, reader.scope, reader.source
        self.bare: set[str] = set()
        self.applied: set[str] = set()
        self.variables: dict[str, tuple[Any, ...]] = {}
        self.definitions: dict[str, tuple[list[str], Any]] = {}

    def survey(self, tree: Any) -> None:
        """Note how the whole text uses each name, since that settles what `a(b + c)` means."""
        for row in tree.find_data("row"):
            for item, following in zip(row.children, [*row.children[1:], None], strict=True):
                if rows.is_name(item):
                    name = key(self._name(item, substitute=False)[0])
                    group = self._brackets(following)
                    if group is None:
                        self.bare.add(name)
                    elif len(group.children) > 3 or rows.is_plain(rows.contents(group)):
                        self.applied.add(name)

    def _name(self, item: Any, substitute: bool = True) -> tuple[str, list[Any]]:
        """Return a factor's full name, and the scripts that are not part of it."""
        name, scripts = str(atom(item)), list(item.children[1:])
        for index, script in enumerate(scripts):
            before = scripts[index - 1] if index else None
            if is_token(script, "SUBSCRIPT") and not self.reader.takes_subscript(before):
                name += "_" + (self.subscript(script) if substitute else spelling(script))
                del scripts[index]
                break
        for index, script in enumerate(scripts):
            raw = script if is_token(script, "MARK") else self.reader.text_of(script).lstrip("^")
            endings = [f"^{raw}", *{"*": ["_*", "_star", "star"], "'": ["'", "prime"]}.get(raw, [])]
            stem, underscore, rest = name.partition("_")
            labelled = [name + ending for ending in endings] + [
                stem + endings[0] + underscore + rest
            ]
            labelled += [stem + raw + underscore + rest] * (raw in _ORDERS)
            if label := next((n for n in labelled if key(n) in self.scope.given), None):
                return label, scripts[:index] + scripts[index + 1 :]
        return name, scripts

    def is_given(self, item: Any) -> bool:
        return self.scope.find(self._name(item)[0], start_of(item)) is not None

    def subscript(self, token: Any) -> str:
        """Return a subscript as text, with the values of bound indices put in."""
        text = spelling(token)
        if size := re.fullmatch(r"mathbb[CR]\^(\d+)(?:times\1)?", text):
            return size[1]
        if re.search(r"[^\w,+*^-]|mathbb", text) or not text:
            self.source.fail(token.start_pos, "This subscript cannot be part of a name.")
        letters = re.findall(r"\\[A-Za-z]+|[A-Za-z]+|\S", token)
        pieces = [p for word in letters for p in (word if len(word) <= 2 else [spelling(word)])]
        indices = [self.scope.bound[p] for p in pieces if p in self.scope.indices]
        if not indices:
            return text
        if not all(index.is_Integer for index in indices):
            raise NeedsIndex
        if re.search(r"[-+*]|\d[a-z]", text):
            return str(self.reader.subscript_value(token))
        return spelling("".join(str(self.scope.bound.get(piece, piece)) for piece in pieces))

    def _brackets(self, item: Any) -> Any:
        node = atom(item)
        is_square = rows.is_group(node, "[") and not self.reader.latex
        return node if rows.is_group(node, "(") or is_square else rows.inner_group(node)

    def read(self, row: Row) -> Any:
        item = row.take()
        position = start_of(item)
        name, scripts = self._name(item)
        self._check_labels(name, scripts, position)
        order = 0
        is_dotted = False
        for script in list(scripts):
            if is_token(script, "MARK") and (script in _ORDERS or script.startswith("'")):
                order += _ORDERS.get(script, len(script))
                is_dotted |= script in _ORDERS
                scripts.remove(script)
            elif not is_token(script, "SUBSCRIPT"):
                break
        if self.scope.find(name, position) is None:
            special = self._special(name, scripts, row)
            if special is not None and not order:
                return self.reader.scripted(special, scripts)
        group = self._brackets(row.peek())
        if group is not None and self._is_applied(name, group, row.peek(), order, position):
            if any("-" in self.reader.text_of(script) for script in scripts):
                self.source.hesitate(position, "the inverse function", "a reciprocal")
            scripts += row.take().children[1:]
            arguments = [self.reader.statement(part) for part in rows.statements(group)]
            return self.reader.scripted(self._call(name, arguments, order, position), scripts)
        return self.reader.scripted(self._alone(name, order, is_dotted, position), scripts)

    def _check_labels(self, name: str, scripts: list[Any], position: int) -> None:
        """A superscript such as the 0 of θ^0 may be a label, and x^T a transpose."""
        if not self.reader.latex or self.scope.find(name, position) is not None or name == "e":
            return
        for script in scripts:
            raw = spelling(self.reader.text_of(script)).lstrip("^")
            unknown = raw in ("T", "i") and raw not in self.bare | {*self.scope.bound}
            is_label = raw in ("0", "1") or unknown or re.fullmatch(r"\(\w+\)", raw)
            if (
                is_tree(script, "power")
                and is_label
                and self.scope.operator(name.partition("_")[0] + "1" * (name == "Q")) is None
            ):
                remedy = f'Give Symbol("{name}") or Symbol("{name}^{raw}") in `symbols`.'
                self.source.hesitate(position, "a power", f"the label {raw} of {name}", remedy)

    def _special(self, name: str, scripts: list[Any], row: Row) -> Any:
        """Return what a name means in the algebra, or as an identity or a Kronecker delta."""
        scope, algebra = self.scope, self.scope.algebra
        neighbours = (row.peek(-2), row.peek())
        is_factor = any(is_token(other, "KRON") for other in neighbours)
        if match := re.fullmatch(r"(id|I)(?:_(\d+))?", name):
            size = int(match[2]) if match[2] else 2 if is_factor else None
            has_context = algebra is not None or scope.size is not None
            is_only_matrix = algebra is None and not re.search(r"\[|eye|diag", self.source.text)
            is_meant = size or self.reader.latex or is_only_matrix
            if match[1] == "id" or is_factor or (has_context and is_meant):
                return None if self.reader.in_entry and match[1] == "I" else scope.identity(size)
            is_term = all(other is None or is_token(other, "SIGN") for other in neighbours)
            if algebra is not None and is_term and len(row.items) > 1:
                where = start_of(row.peek(-1))
                self.source.hesitate(where, "the identity", "the imaginary unit", "Write 1 or i.")
        if name in ("Delta", "delta") and not scripts and rows.is_name(row.peek()):
            remedy = f"Give {name} in `symbols`, or rename the increment."
            self.source.hesitate(start_of(row.peek(-1)), "an increment", "a product", remedy)
        if name.startswith("id_"):
            raise values.InvalidInput("The size of this identity is not known. Write id_2.")
        if name == "Q" and isinstance(algebra, algebras.Clifford) and scripts:
            raw = re.sub(r"[\^()]", "", spelling(self.reader.text_of(scripts[0])))
            if re.fullmatch("[01](,[01])+", raw) and raw.count(",") + 1 == len(algebra.generators):
                del scripts[0]
                chosen = zip(algebra.generators, raw.split(","), strict=True)
                return values.multiply([algebra.one, *[q for q, bit in chosen if bit == "1"]])
        if match := re.fullmatch(r"delta_(\w),?(\w)", name):
            if not (match[1] + match[2]).isdigit():
                raise values.InvalidInput("A Kronecker delta needs indices that a sum fixes.")
            return sp.Integer(match[1] == match[2])
        return scope.operator(name)

    def _is_applied(self, name: str, group: Any, item: Any, order: int, position: int) -> bool:
        """Decide between name(...) and name*(...), or refuse."""
        found, wanted = self.scope.find(name, position), key(name)
        items = rows.contents(group)
        is_function = isinstance(found, sp.FunctionClass) or wanted in self.definitions
        if is_function and self.definitions.get(wanted, [True])[0]:
            return True
        if found is None and name in ("tau", "Gamma") and self.scope.algebra is not None:
            if wanted not in self.bare and values.is_element(self.reader.group(group)):
                return True
        is_constant = found is None and name in _CONSTANTS | self._typed_constants()
        is_explicit = len(group.children) > 3 or group is not atom(item)
        is_plain = is_explicit or rows.is_plain(items)
        if isinstance(found, AppliedUndef) or wanted in self.variables or order:
            mentioned = {key(t) for t in group.scan_values(lambda t: t.type == "NAME")}
            if is_plain or (wanted in mentioned and not order):
                return is_plain
            own = {key(v.name) for v in getattr(found, "args", self.variables.get(wanted, ()))}
            if own and not own & mentioned:
                return False
            if wanted not in self.bare and found is None:
                return True
        elif found is not None or is_constant or is_function:
            is_power = len(item.children) > 1 and is_token(atom(items[0]), "NUMBER")
            if not is_plain or is_power:
                return False
        elif is_plain or wanted in self.applied:
            if wanted not in self.bare:
                return True
        elif wanted in self.bare:
            return False
        elif not _FUNCTION_LIKE.fullmatch(name) and self.reader.text_of(atom(item))[0] != "[":
            is_typed_function = not self.reader.latex and self.source.text.startswith(
                "gamma", position
            )
            is_spaced = self.source.text[start_of(item) - 1].isspace()
            if (
                rows.has_terms(items) or len(item.children) > 1 or is_spaced
            ) and not is_typed_function:
                return False
        inside = self.source.text[start_of(group) : end_of(group)]
        remedy = "Write * for a product, or give the symbol or the Function in `symbols`."
        self.source.hesitate(position, f"the function {name} at {inside}", "a product", remedy)

    def _typed_constants(self) -> dict[str, Any]:
        return {} if self.reader.latex else _TYPED_CONSTANTS

    def _call(self, name: str, arguments: list[Any], order: int, position: int) -> Any:
        if key(name) in self.definitions:
            if not order or values.symbols_of(arguments):
                value = self._defined(key(name), arguments)
                self._check_capture(key(name), arguments, value, position)
            if not order:
                return value
            return values.at_point(lambda x: self._defined(key(name), [x]), arguments, order)
        found = self.scope.find(name, position)
        if found is None and values.is_element(arguments[0]) and len(arguments) == 1:
            if name == "Gamma":
                return arguments[0].grading()
            if name == "tau":
                return arguments[0].trace() / self.scope.algebra.one.trace()
        function = self.scope.function(name, position)
        if found is None and name in ("Gamma", "gamma") and len(arguments) == 1:
            is_named = name == "Gamma" or self.source.text.startswith("gamma", position)
            if is_named:
                if any(map(self.reader.is_operator_like, values.scalar(arguments[0]).free_symbols)):
                    self.source.hesitate(position, "Euler's Γ", "the grading", "Give `algebra`.")
                function = sp.gamma
        if order and len(arguments) == 1 and values.scalar(arguments[0]).is_Symbol:
            self.variables.setdefault(key(name), (arguments[0],))
        return values.at_point(function, arguments, order)

    def _defined(self, name: str, arguments: list[Any]) -> Any:
        parameters, body = self.definitions[name]
        if len(parameters) != len(arguments):
            raise values.InvalidInput(f"{name} was defined with {len(parameters)} arguments.")
        with self.scope.binding(dict(zip(parameters, arguments, strict=True))):
            return values.bounded(self.reader.row(body.children))

    def _check_capture(self, name: str, arguments: list[Any], value: Any, position: int) -> None:
        """Refuse f(t) if f integrates, sums or differentiates its argument over a t of its own."""
        inner = {variable for binder in values.binders(value) for variable in binder.variables}
        for symbol in sorted(inner & values.symbols_of(arguments), key=str):
            twin = sp.Dummy(symbol.name)
            rename = methodcaller("xreplace", {symbol: twin})
            apart = self._defined(name, [values.each(argument, rename) for argument in arguments])
            for binder in values.binders(apart):
                own = {symbol, twin} & {*binder.variables}
                if own and {symbol, twin} <= own | sp.Tuple(*binder.args[:-1]).free_symbols:
                    within = f"the {symbol} inside the definition of {name}"
                    self.source.hesitate(position, within, f"another {symbol}", "Rename one.")

    def define(self, left: Any, body: Any) -> None:
        """Let later statements use `name := body` or `name(x, y) := body`."""
        items = left.children
        group = self._brackets(items[1]) if len(items) == 2 else None
        parts = [s.children[0].children for s in rows.statements(group)] if group else []
        names = [p[0] if len(p) == 1 else None for p in [items[:1], *parts]]
        if len(items) == 1 + bool(group) and all(map(rows.is_name, names)):
            read = [self._name(item) for item in names]
            used = {key(token) for token in body.scan_values(lambda t: t.type == "NAME")}
            if not any(scripts for _, scripts in read) and key(read[0][0]) not in used:
                self.definitions[key(read[0][0])] = ([name for name, _ in read[1:]], body)

    def _alone(self, name: str, order: int, is_dotted: bool, position: int) -> Any:
        wanted, found = key(name), self.scope.find(name, position)
        if wanted in self.definitions and wanted not in self.scope.bound and not order:
            return self._defined(wanted, [])
        if is_dotted and not isinstance(found, AppliedUndef):
            self.depend(name, (self.scope.symbol("t", position),), position)
        if wanted in self.variables and (found is None or isinstance(found, sp.FunctionClass)):
            found = self.scope.function(name, position)(*self.variables[wanted])
        if order:
            if not isinstance(found, AppliedUndef) or len(found.args) != 1:
                remedy = f"Write {name}'(t), or give the name in `symbols`."
                self.source.hesitate(position, "a derivative", "a name with a prime", remedy)
            return values.derivative(found, [(found.args[0], sp.Integer(order))])
        if isinstance(found, sp.FunctionClass):
            self.source.fail(position, f"The function {name} needs an argument.")
        if found is not None:
            return found
        constants = _CONSTANTS | self._typed_constants()
        if name in ("E", "I") and name in constants and name.lower() in self.bare:
            if self.scope.find(name.lower(), position) is None:
                remedy = f"Write {name.lower()}, or give {name} in `symbols`."
                self.source.hesitate(position, f"the constant {name.lower()}", "a symbol", remedy)
        return constants[name] if name in constants else self.scope.symbol(name, position)

    def depend(self, name: str, variables: tuple[Any, ...], position: int) -> None:
        """Record that a name which is differentiated is a function."""
        if isinstance(self.scope.find(name, position), sp.Symbol):
            remedy = f"Give {name}({variables[0]}) in `symbols`, in place of the symbol."
            self.source.hesitate(position, f"a function of {variables[0]}", "a constant", remedy)
        known = self.variables.get(key(name), ())
        self.variables[key(name)] = tuple(dict.fromkeys((*known, *variables)))

    def variable(self, item: Any) -> tuple[str, Any, list[Any]]:
        """Return the name, symbol and scripts of a variable of integration or differentiation."""
        if not rows.is_name(item):
            self.source.fail(start_of(item), "A variable is needed here.")
        name, scripts = self._name(item)
        symbol = self.scope.symbol(name, start_of(item))
        if not isinstance(symbol, sp.Symbol) or key(name) in self.definitions:
            self.source.fail(start_of(item), f"{name} is not a variable.")
        return name, symbol, scripts
