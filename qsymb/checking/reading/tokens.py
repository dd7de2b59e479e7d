"""Cutting LaTeX and typed text into the tokens of written.lark."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from qsymb.checking.reading import vocabulary as words
from qsymb.checking.reading.source import Source
from qsymb.checking.reading.splitting import split_word

_SIZE = r"\\(?:left|right|[bB]igg?[lr]?)(?![A-Za-z])"
_SKIPPED = re.compile(
    r"""[^\S\n]+ | [~\u200b\u2061\u2062] | \\[,;:!>\s] | (?<!\d)%[^\n]*\n
    | \\(?:displaystyle|textstyle|limits|nolimits|nonumber|notag|hline|thinspace)(?![A-Za-z])
    | \\(?:label|tag\*?)\{[^{}]*\} | \\(?:left|right)\s*\.
    | \\(?:begin|end)\{(?:split|aligned|gathered|(?:align|equation|gather|multline|eqnarray)\*?)\}
    """,
    re.VERBOSE,
)
_SIZED = re.compile(rf"({_SIZE})\s*(?:\{{(\\?[^{{}}\s]|\\[{{}}])\}}|(\\[A-Za-z]+|\\?\S))")
_NUMBER = re.compile(r"([0-9]+\.[0-9]+|\.[0-9]+|[0-9]+(?:\.(?=[-+*/)]))?)([eE][-+]?[0-9]+)?")
_ENVIRONMENT = re.compile(
    r"\\(begin|end)\{([pbv]?matrix|p?smallmatrix|array|d?cases)\}"
    r"(?:(?<=begin\{array\})\s*(?:\[\w?\])?\s*\{[lcr| ]*\})?"
)
_RAISED_MARK = re.compile(
    r"\^\s*(\{)?\s*((?:\\prime\s*)+|\\dag(?:ger)?|†|\\ast|\*|\\top|\\intercal|"
    r"\\(?:mathrm|mathsf|text|rm)\s*(?:\{T\}|T))(?![A-Za-z]{2})(?(1)\s*\})"
)
_RAISED, _LOWERED = re.compile("[⁰¹²³⁴-⁹⁺⁻ⁿ]+"), re.compile("[₀-₉ₐ-ₜᵢⱼ]+")
_SIMPLE = re.compile(r"\\[A-Za-z]+|\\.|\*\*|:=|[<>=!]=|.", re.DOTALL)

_TABLE = {
    "SIGN": {"+": "+", "-": "- − –"},
    "TIMES": {"*": r"* · ⋅ × ∗ \cdot \times \ast"},
    "OVER": {"/": r"/ ÷ ∕ \div", "over": r"\over"},
    "KRON": {"⊗": r"⊗ \otimes"},
    "CARET": {"^": "^", "**": "**"},
    "MARK": {"!": "!", "'": "' ′ ’", "''": "″", "†": "†", "T": "ᵀ", "dot": "\u0307"},
    "COMMA": {",": ", ;", "and": r"\land \wedge ∧"},
    "RELATION": {
        "=": r"= == ≡ \equiv", ":=": r":= ≔ \coloneqq", "<": r"< \lt", ">": r"> \gt",
        "<=": r"<= ≤ \le \leq \leqslant", ">=": r">= ≥ \ge \geq \geqslant", "!=": r"≠ \ne \neq",
        "in": r"∈ \in",
    },
    "OPEN": {
        "(": r"( \lparen", "[": r"[ \lbrack", "{": "{", "\\{": r"\{ \lbrace", "|": r"\lvert",
        "floor": r"⌊ \lfloor", "ceil": r"⌈ \lceil",
    },
    "CLOSE": {
        "(": r") \rparen", "[": r"] \rbrack", "{": "}", "\\{": r"\} \rbrace", "|": r"\rvert",
        "floor": r"⌋ \rfloor", "ceil": r"⌉ \rceil",
    },
    "BAR": {"|": r"| \vert"},
    "UNARY": {"sqrt": r"\sqrt"},
    "BINARY": {"frac": r"\frac \tfrac \dfrac \cfrac \nicefrac", "binom": r"\binom \tbinom \dbinom"},
    "OPERATOR": {"sum": r"\sum ∑", "prod": r"\prod ∏", "int": r"\int ∫", "∂": r"\partial ∂"},
    "FUNCTION": {"√": "√"},
    "NAME": {"oo": r"\infty", "i": r"\imath ⅈ", "id": r"𝟙 \openone"},
    "GAP": {"quad": r"\quad \qquad", "&": "&"},
    "BREAK": {"\\\\": r"\\ \cr"},
}  # fmt: skip
_MEANINGS = {
    form: (kind, value)
    for kind, values in _TABLE.items()
    for value, forms in values.items()
    for form in forms.split()
}
_PROSE = {
    "and": ("COMMA", "and"), "if": ("IF", "if"), "for": ("IF", "for"), "id": ("NAME", "id"),
    "otherwise": ("NAME", "True"), "else": ("NAME", "True"), "": ("GAP", "quad"),
}  # fmt: skip


class Scanner:
    """Yields the tokens of `source.text[start:end]`; `known` holds the names that words may use."""

    def __init__(self, source: Source, latex: bool, given: set[str], known: set[str]) -> None:
        self.source, self.latex, self.given, self.known = source, latex, given, known

    def scan(self, start: int, end: int) -> list[Any]:
        from lark import Token

        self.text, self.position = self.source.text[:end], start
        tokens: list[Any] = []
        while self.position < end:
            if self._take(_SKIPPED) or (self.latex and self._take("\n")):
                continue
            begin = self.position
            for kind, value in list(self._next(tokens[-1].type if tokens else "")):
                tokens.append(Token(kind, value, begin, end_pos=self.position))
        return tokens

    def _take(self, pattern: Any) -> Any:
        match = re.compile(pattern).match(self.text, self.position)
        if match:
            self.position = match.end()
        return match

    def _next(self, previous: str) -> Iterator[tuple[str, str]]:
        start = self.position
        if self.latex and previous == "BINARY" and (match := self._take("[0-9]{1,2}")):
            yield from (("NUMBER", digit) for digit in match[0])
        elif match := self._take(_NUMBER):
            self._check_exponent(match)
            yield "NUMBER", match[0]
        elif self.text[start].isascii() and self.text[start].isalpha():
            yield from self._word(previous)
        elif self._take("_"):
            yield "SUBSCRIPT", self._subscript()
        elif match := self._take(_RAISED_MARK):
            form = match[2]
            star = "*" if form in ("*", r"\ast") else "†" if "dag" in form or form == "†" else "T"
            yield "MARK", "'" * form.count("prime") or star
        elif match := self._take(_RAISED):
            yield from [("CARET", "^"), ("OPEN", "{")]
            for part in re.findall(r"\d+|.", unicodedata.normalize("NFKC", match[0])):
                yield _MEANINGS.get(part, ("NUMBER" if part.isdigit() else "NAME", part))
            yield "CLOSE", "{"
        elif match := self._take(_LOWERED):
            yield "SUBSCRIPT", unicodedata.normalize("NFKC", match[0])
        elif match := self._take("[¼-¾⅐-⅞]"):
            top, bottom = unicodedata.normalize("NFKC", match[0]).split("⁄")
            if previous == "NUMBER":
                self.source.hesitate(start, "a mixed number", "a product")
            yield from [("BINARY", "frac"), ("NUMBER", top), ("NUMBER", bottom)]
        elif match := self._take(_ENVIRONMENT):
            yield match[1].upper(), match[2]
        elif match := self._take(_SIZED):
            yield self._delimiter(match)
        elif self._take(r"\n|\\\\(?:\[[-\d.]+[a-z]{2}\])?"):
            yield "BREAK", "\\\\"
        elif self._take(r"\\sqrt\s*(?=\[)"):
            yield "BINARY", "root"
        elif self._take("!!"):
            yield "MARK", "!!"
        elif match := self._take(r"\{\s*\\(rm|bf|cal)\s+(\\?[A-Za-z]+)\s*\}"):
            command = "math" + match[1]
            yield from self._styled(command, match[2], start)
        else:
            yield from self._symbol(self._take(_SIMPLE)[0], start)

    def _check_exponent(self, number: Any) -> None:
        """`2e-1` may be twice Euler's number less one."""
        mantissa, exponent = number[1], number[2] or ""
        if mantissa[0] == "0" and mantissa[1:2].isdigit():
            self.source.fail(number.start(), "A number starts with a zero. Write it in one piece.")
        if exponent[1:2] in ("+", "-") and mantissa.isdigit() and mantissa != "1":
            if self.latex or exponent[2:] == "1" or exponent[0] in self.given:
                scientific = f"{mantissa}*10^({exponent[1:]})"
                self.source.hesitate(number.start(), scientific, f"{mantissa}*{exponent}")

    def _word(self, previous: str) -> Iterator[tuple[str, str]]:
        start = self.position
        whole = self._take(r"[A-Za-z]\w*")[0]
        if whole in self.given or ("_" in whole and whole in words.FUNCTIONS):
            if not self.latex or len(whole) == 1:
                yield "NAME" if whole in self.given else "FUNCTION", whole
                return
        self.position = start
        word = self._take("[A-Za-z]+" if self.latex else "[A-Za-z][A-Za-z0-9]*")[0]
        if word in ("and", "in") and not self.latex:
            yield ("COMMA" if word == "and" else "RELATION"), word
            return
        if self.latex and re.match("[0-9]", self.text[self.position :]) and previous != "CARET":
            digits = self._take("[0-9]+")[0]
            if word + digits not in self.given:
                self.source.hesitate(start, f"{word}_{{{digits}}}", f"{word}*{digits}")
            word += digits
        pieces = split_word(word, self.latex, self.given, self.known, self.source, start)
        if previous == "CARET" and len(pieces) > 1 and not self.latex:
            self.source.hesitate(start, f"^({word})", f"^{pieces[0]} times {''.join(pieces[1:])}")
        for piece in pieces:
            yield self._classified(piece)

    def _classified(self, name: str) -> tuple[str, str]:
        is_function = name in words.FUNCTION_NAMES and name not in self.given
        return "FUNCTION" if is_function else "NAME", name

    def _argument(self) -> str:
        """Return the raw text of a TeX argument: a braced group, a command or one character."""
        self._take(r"\s*")
        start = self.position
        if not self._take(r"\{"):
            match = self._take(r"\\[A-Za-z]+|[^\s{}\\]")
            if not match:
                self.source.fail(start, "An argument is missing here.")
            if match[0][1:] in (*words.UPRIGHT, *words.DECORATIONS, "mathbb"):
                self._take(r"\s*(?:\{[^{}]*\}|\w)")
            return self.text[start : self.position]
        depth = 1
        while depth:
            brace = self._take(r"(?s)(?:\\.|[^{}\\])*([{}])")
            if not brace:
                self.source.fail(start, "This bracket is never closed.")
            depth += 1 if brace[1] == "{" else -1
        return self.text[start + 1 : self.position - 1]

    def _subscript(self) -> str:
        start = self.position
        if match := self._take(r"\([^()]*\)"):
            return match[0][1:-1]
        if not self.latex and (match := self._take("[0-9]+|[A-Za-z][A-Za-z0-9]*")):
            return match[0]
        raw = self._argument()
        run = re.compile("[0-9]{2,}|[a-z]{2,}").match(self.text, start)
        if run and not set(run[0][1:]) <= self.known | set("dei"):
            self.source.hesitate(start, f"_{{{run[0]}}}", f"_{{{raw}}} times {run[0][1:]}")
        return raw

    def _delimiter(self, match: Any) -> tuple[str, str]:
        kind, value = _MEANINGS.get(match[2] or match[3], ("", ""))
        if kind == "BAR" and match[1].endswith(("left", "l", "right", "r")):
            kind = "OPEN" if match[1].endswith(("left", "l")) else "CLOSE"
        if kind not in ("OPEN", "CLOSE", "BAR", "OVER") or value == "{":
            self.source.fail(match.start(), f"The delimiter {match[0]} is not known.")
        return kind, value

    def _symbol(self, form: str, start: int) -> Iterator[tuple[str, str]]:
        command = form[1:] if form.startswith("\\") else None
        if form == "!=":
            if self.latex or not self.text[start - 1 : start].isspace():
                self.position = start + 1
                if not self.latex and not self.text[start + 2 : start + 3].isspace():
                    self.source.hesitate(start, "≠", "a factorial and =")
            yield ("MARK", "!") if self.position == start + 1 else ("RELATION", "!=")
        elif form in _MEANINGS:
            yield _MEANINGS[form]
        elif form in words.LETTERS:
            # φ is \varphi only beside ϕ; alone it is how people type phi.
            twin = {"φ": "ϕ", "ε": "ϵ"}.get(form)
            variant = twin is not None and (twin in self.source.text or twin in self.given)
            yield "NAME", "var" * variant + words.LETTERS[form]
            if not self.latex and (digits := self._take("[0-9]+")):
                yield "SUBSCRIPT", digits[0]
        elif command in words.LETTER_NAMES:
            yield "NAME", command
        elif command in words.FUNCTION_NAMES:
            yield "FUNCTION", command
        elif command in (*words.UPRIGHT, *words.DECORATIONS, "mathbb", "mathds"):
            yield from self._styled(command, self._argument(), start)
        else:
            what = "command" if command else "character"
            self.source.fail(start, f"The {what} {form} is not one that can be read.")

    def _styled(self, command: str, raw: str, start: int) -> Iterator[tuple[str, str]]:
        """Read a font or an accent, which makes a new name out of its argument."""
        name = words.spelling(raw)
        simple = re.fullmatch(r"([A-Za-z][A-Za-z0-9]*)(?:_([^_^()+-]+))?", name)
        if command in ("mathbb", "mathds", "mathbf") and name in ("0", "1", "I"):
            yield ("NUMBER", "0") if name == "0" else ("NAME", "id")
        elif command in words.UPRIGHT and name in _PROSE:
            yield _PROSE[name]
        elif command in words.UPRIGHT and simple and not re.search(r"\w\s+\w", raw):
            is_named = simple[1] in words.FUNCTION_NAMES or name in self.given | self.known
            if len(simple[1]) > 1 and not is_named and name not in words.LETTER_NAMES:
                self.source.fail(start, f"{name} is not a known function, nor among `symbols`.")
            yield self._classified(simple[1])
        elif command in words.DECORATIONS and simple and self._is_letter(simple[1], raw):
            suffix = words.DECORATIONS[command]
            if suffix.endswith("dot"):
                yield from [("NAME", simple[1]), ("MARK", suffix)]
            elif command == "overline" and words.key(simple[1] + suffix) not in self.given:
                yield from [("NAME", simple[1]), ("MARK", "bar")]
            else:
                yield "NAME", simple[1] + suffix
        elif command in ("overline", "bar") and self.text[self.position - 1] == "}":
            self.position -= len(raw) + 2
            yield "UNARY", "conjugate"
            return
        else:
            self.source.fail(start, f"\\{command} of this cannot be read as part of a formula.")
        if simple and simple[2]:
            yield "SUBSCRIPT", simple[2]

    @staticmethod
    def _is_letter(name: str, raw: str) -> bool:
        bare = re.sub(f"(?<=.)(?:{'|'.join(words.DECORATIONS.values())})$", "", name)
        one_subscript = "_" not in raw or re.search(r"_\s*(\{[^{}]*\}|\\?\w+)\s*$", raw)
        return bool(one_subscript) and (len(bare) == 1 or bare in words.LETTER_NAMES)
