"""Deciding whether a run of letters is one name or a product of several."""

import re

from qsymb.checking.reading import vocabulary as words
from qsymb.checking.reading.source import Source, check_depth

_CONSTANTS = {"Pi", "Infinity", "inf", "True", "id", "eps", "lamda", "EulerGamma", "Catalan"}
_WHOLE = words.FUNCTION_NAMES | words.LETTER_NAMES | _CONSTANTS
_HIDDEN = re.compile("|".join(sorted(w for w in _WHOLE if len(w) > 3) + words.TRIGONOMETRIC))
_SHORT_FUNCTION = re.compile("log|exp|ln|abs|det|erf|max|min")


def standalone_names(text: str) -> set[str]:
    """Return the names that stand by themselves somewhere in the text."""
    text = re.sub(r"_(\{[^{}]*\}|[A-Za-z]+)", " ", text)
    found = re.findall(r"[A-Za-z]+[0-9]*", text)
    stems = words.LETTER_NAMES
    return {w for w in found if len(stem := w.rstrip("0123456789")) == 1 or stem in stems}


def _splits(word: str, names: set[str]) -> list[list[str]]:
    """Return up to two ways to write `word` as a row of `names`."""
    ways: list[list[list[str]]] = [[[]]]
    for end in range(1, len(word) + 1):
        ending = [start for start in range(end) if word[start:end] in names]
        ways.append([[*way, word[start:end]] for start in ending for way in ways[start]][:2])
    return ways[-1]


def split_word(
    word: str, latex: bool, given: set[str], known: set[str], source: Source, position: int
) -> list[str]:
    """Return the names in a word; refuse it if a person could not tell either."""
    check_depth(len(word) // 2)
    product = "*".join(word)
    if len(word) == 1 or word in given:
        return [word]
    if latex:
        if word in _WHOLE and (len(word) > 2 or word == "ln"):
            return [word]
        called = source.text[position + len(word) :].lstrip().startswith(("(", r"\left("))
        hidden = _HIDDEN.search(word) or _SHORT_FUNCTION.search(word)
        meant = hidden or word in words.LETTER_NAMES or (word in _WHOLE and called)
        if (meant or len(word) > 3) and not set(word) <= given | known:
            source.hesitate(position, product, f"the word {word}", "Add spaces or a backslash.")
        return list(word)
    stem = word.rstrip("0123456789")
    if word in _WHOLE or len(stem) == 1 or stem in words.LETTER_NAMES:
        return [word]
    is_differential = word[0] == "d" and "d" not in given
    if is_differential and re.search(r"∫|\bd\S*\s*/\s*d|\bdd?/", source.text):
        return ["d", *split_word(word[1:], latex, given, known, source, position + 1)]
    ways = _splits(word, given | known | {"i", "e"})
    if len(ways) == 1 and not _HIDDEN.search(re.sub("|".join(ways[0]), " ", word)):
        return ways[0]
    if len(ways) == 2:
        source.hesitate(position, "*".join(ways[0]), "*".join(ways[1]))
    hidden = _HIDDEN.search(word) or _SHORT_FUNCTION.match(word)
    if hidden or not re.fullmatch(r"(?=.*[aeiou])[A-Za-z]{4,}[0-9]*", word):
        other = f"{hidden[0]} beside other letters" if hidden else product
        remedy = "Write the product with *, or give the name in `symbols`."
        source.hesitate(position, f"one name, {word},", other, remedy)
    return [word]
