"""A cursor over a row of the syntax tree, and questions about the shape of its factors."""

from typing import Any

from qsymb.checking.reading.source import is_token, is_tree


class Row:
    """The factors and operators of a row that have yet to be read."""

    def __init__(self, items: list[Any]) -> None:
        self.items, self.index = items, 0

    def peek(self, ahead: int = 0) -> Any:
        index = self.index + ahead
        return self.items[index] if 0 <= index < len(self.items) else None

    def take(self) -> Any:
        self.index += 1
        return self.items[self.index - 1]

    def rest_of_term(self) -> list[Any]:
        """Return the items up to the next sign that starts a term."""
        end = self.index
        while end < len(self.items) and not self.starts_term(end):
            end += 1
        return self.items[self.index : end]

    def starts_term(self, index: int) -> bool:
        after_factor = index > self.index and is_tree(self.items[index - 1], "factor")
        return after_factor and is_token(self.items[index], "SIGN")


def atom(item: Any) -> Any:
    """Return a factor without its scripts; None for an operator or the end of the row."""
    return item.children[0] if is_tree(item, "factor") else None


def is_name(item: Any, *names: str) -> bool:
    return is_token(atom(item), "NAME") and (not names or atom(item) in names)


def is_operator(item: Any, *names: str) -> bool:
    return is_token(atom(item), "OPERATOR") and atom(item) in names


def statements(group: Any) -> list[Any]:
    return [child for child in group.children if is_tree(child, "statement")]


def contents(node: Any) -> list[Any]:
    """Return the items of a group that holds one row; any other atom is a row by itself."""
    from lark import Tree

    if is_tree(node, "group") and len(node.children) == 3 and len(node.children[1].children) == 1:
        return node.children[1].children[0].children
    return [Tree("factor", [node])]


def is_group(node: Any, *brackets: str) -> bool:
    return is_tree(node, "group") and node.children[0] in brackets


def inner_group(node: Any) -> Any:
    r"""Return the parentheses in `{\left(x\right)}`, which is how SymPy prints arguments."""
    items = contents(node) if is_group(node, "{") else []
    wraps = (
        len(items) == 1 and len(items[0].children) == 1
        if is_tree(items and items[0], "factor")
        else False
    )
    return atom(items[0]) if wraps and is_group(atom(items[0]), "(") else None


def has_terms(items: list[Any]) -> bool:
    """Say whether a row is a sum of several terms."""
    return len(Row(items).rest_of_term()) < len(items)


def is_plain(items: list[Any]) -> bool:
    """Say whether a row is one name, one number, or one function of something, such as x(t)."""
    if len(items) == 2 and is_name(items[0]):
        return is_group(atom(items[1]), "(") and len(items[1].children) == 1
    if len(items) != 1 or not is_token(atom(items[0]), "NAME", "NUMBER"):
        return False
    return not any(is_tree(script, "power") for script in items[0].children[1:])
