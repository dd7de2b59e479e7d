"""From scalars to short SymPy expressions."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import flint
import sympy as sp

from qsymb.scalars.exponentials import AtanhRatio, Exponential, Mean
from qsymb.scalars.field import Atom, Poly, coefficients_in, factorisation, field_of, sparse_terms
from qsymb.scalars.periodic import Cosine, Sine
from qsymb.scalars.radicals import Root
from qsymb.scalars.scalar import Scalar, total

# Other arrangements of a formula are tried up to this many terms.
SEARCHED = 120
_CANONICAL = functools.cmp_to_key(sp.Basic.compare)


def length(expr: sp.Expr, known: dict[sp.Expr, int] | None = None) -> int:
    """Return the number of nodes, counting a shared subexpression each time that it occurs."""
    known = {} if known is None else known
    if expr not in known:
        known[expr] = 1 + sum(length(argument, known) for argument in expr.args)
    return known[expr]


def shortest(exprs: Iterable[sp.Expr]) -> sp.Expr:
    known: dict[sp.Expr, int] = {}
    return min(exprs, key=lambda expr: length(expr, known))


def _number(value: flint.fmpq) -> sp.Rational:
    return sp.Rational(int(value.p), int(value.q))


def _polynomial(poly: Poly, atoms: Sequence[Atom]) -> sp.Expr:
    """Write a polynomial in symbols. Its terms are distinct, so SymPy need only sort them."""
    terms, constant = [], []
    for monomial, coefficient in sparse_terms(poly):
        powers = [atoms[i].expr ** n if n > 1 else atoms[i].expr for i, n in monomial]
        powers.sort(key=_CANONICAL)
        if not powers:
            constant.append(_number(coefficient))
        else:
            number = [] if coefficient == 1 else [_number(coefficient)]
            terms.append(sp.Mul._from_args(number + powers, is_commutative=True))
    return sp.Add._from_args(constant + sorted(terms, key=_CANONICAL), is_commutative=True)


def _squares(x: Scalar) -> list[Atom]:
    """Return the atoms whose squares may be hiding in x as expanded polynomials."""
    found: list[Atom] = []
    for atom in x.atoms:
        if isinstance(atom, Cosine):
            found.append(Sine(atom.detail, *atom.arguments))
        inner = atom.radius.atoms if isinstance(atom, AtanhRatio) else (atom,)
        inner += tuple(a for argument in atom.arguments for a in argument.atoms)
        found += [a for a in inner if isinstance(a, Root) and a.symbols and a.detail == 2]
    return list(dict.fromkeys(found))


def _quotients(poly: Poly, divisor: Poly) -> list[Poly]:
    """Return the distinct non-zero quotients under the order of the variables and its reverse."""
    context = poly.context()
    flip = dict(enumerate(reversed(range(context.nvars()))))
    mirrored = poly.project_to_context(context, flip) // divisor.project_to_context(context, flip)
    first, second = poly // divisor, mirrored.project_to_context(context, flip)
    return [q for q in ([first] if first == second else [first, second]) if not q.is_zero()]


class Writer:
    """Writes one scalar in SymPy, with each atom written as `meaning` says.

    The squares of `roots` are recognised, besides those of the scalar's own atoms.
    """

    def __init__(
        self,
        x: Scalar,
        meaning: Callable[[Atom], sp.Expr],
        roots: Iterable[Atom] = (),
        searched: int = SEARCHED,
    ) -> None:
        self.meaning = meaning
        self.squares: list[tuple[Atom, Poly]] = []
        roots = [root for root in roots if root.symbols <= x.free_symbols]
        self.plain = not roots and all(atom.depth <= 0 for atom in x.atoms)
        if not self.plain:
            squares = list(dict.fromkeys([*_squares(x), *roots]))
            x = x.pruned()
            x = x.lifted(field_of([*x.field.atoms, *squares]))
            powers = {x.field.atoms[position]: p for position, _, p, _ in x.field.relations}
            self.squares = [(atom, powers[atom]) for atom in squares if atom in powers]
        self.x, self.field = x, x.field
        self.searching = not self.plain and x.size <= searched
        self.symbolic = self.plain and all(atom.expr.is_Symbol for atom in x.atoms)
        self.sums: dict[Any, sp.Expr] = {}

    def write(self) -> sp.Expr:
        num, den = self.x.num, self.x.den
        if num.is_zero():
            return sp.S.Zero
        for atom, square in self.squares:
            # Undo the clearing of this root from the denominator.
            root = atom.inside(self.field)
            top, rest = divmod(self.field.reduce(num * root), square)
            if rest.is_zero() and (den % square).is_zero() and len(top) <= len(num):
                num, den = top, den / square * root
        for atom in self.x.atoms:
            if isinstance(atom, Root) and not atom.arguments[0].den.is_one():
                num, den = self.with_bare_root(atom, num, den)
        forms = [self.product(num, den)]
        if self.searching and any(isinstance(atom, Exponential) for atom in self.x.atoms):
            forms += [self.product(num, den, style) for style in (self.decaying, self.hyperbolic)]
            forms.append(self.product(num, den, self.hyperbolic, split=False))
        if self.searching and den.is_one():
            forms.append(self.sum(num))
        return shortest(forms)

    def with_bare_root(self, atom: Root, num: Poly, den: Poly) -> tuple[Poly, Poly]:
        """Let the variable of q·√(p/q) stand for √(p/q)."""
        self.squares = [pair for pair in self.squares if pair[0] is not atom]
        (radicand,) = atom.arguments
        images = list(self.field.gens)
        images[self.field.index[atom]] *= self.field.lift(radicand.den, radicand.field)
        num, den = num.compose(*images), den.compose(*images)
        shared = num.gcd(den)
        return num / shared, den / shared

    def product(self, num: Poly, den: Poly, style: Any = None, split: bool = True) -> sp.Expr:
        """Write num/den factored. `style` may take exponentials out of each sum."""
        number = flint.fmpq(1)
        parts: list[sp.Expr] = []
        exponent: list[Scalar] = []
        for side, poly in ((1, num), (-1, den)):
            whole = poly / poly.term_content() if side > 0 and not split else self.field.one
            content, factors = self.factored(poly / whole)
            factors += [] if whole.is_one() else [(whole, 1)]
            number *= content**side
            for factor, power in factors:
                atom = self.lone_atom(factor)
                if isinstance(atom, Exponential):
                    exponent.append(atom.arguments[0] * atom.unit * (side * power))
                    continue
                written, shift = style(factor) if style and not atom else (self.sum(factor), [])
                exponent += [taken * (side * power) for taken in shift]
                if style:
                    scale, written = written.primitive()
                    parts.append(scale ** (side * power))
                parts.append(written ** (side * power))
        if exponent:
            parts.append(sp.exp(Writer(total(exponent), self.meaning).write()))
        return sp.Mul(_number(number), *parts)

    def lone_atom(self, poly: Poly) -> Atom | None:
        if len(poly) == 1 and poly.total_degree() == 1:
            return self.field.atoms[next(sparse_terms(poly))[0][0][0]]
        return None

    def factored(self, poly: Poly) -> tuple[flint.fmpq, list[tuple[Poly, int]]]:
        """Factor, but keep 1 − x² whole, and prefer 1 − x to x − 1."""
        content, found = factorisation(poly)
        factors = [(factor, int(power)) for factor, power in found]
        while merge := self.shorter_together(factors):
            (a, m), (b, n) = factors[merge[0]], factors[merge[1]]
            shared = min(m, n)
            factors[merge[0]], factors[merge[1]] = (a, m - shared), (b, n - shared)
            factors = [(f, power) for f, power in factors if power] + [(a * b, shared)]
        for position, (factor, power) in enumerate(factors):
            if self.reads_better_negated(factor):
                factors[position], content = (-factor, power), content * (-1) ** power
        if content < 0 and not poly.is_constant():
            for position, (factor, power) in enumerate(factors):
                is_balanced = 2 * sum(c < 0 for c in factor.coeffs()) == len(factor)
                if power % 2 and is_balanced and not self.has_preferred_sign(factor):
                    factors[position] = (-factor, power)
                    return -content, factors
        return content, factors

    def has_preferred_sign(self, poly: Poly) -> bool:
        constant_term = poly.monomial(len(poly) - 1)
        return any(poly in (p, -p) for _, p in self.squares) or (
            not any(constant_term) and not self.exponentials_in(poly)
        )

    def reads_better_negated(self, poly: Poly) -> bool:
        if any(poly in (p, -p) for _, p in self.squares):
            return any(poly == -p for _, p in self.squares)
        if self.has_preferred_sign(poly):
            return poly.coefficient(len(poly) - 1) < 0
        return 2 * sum(c < 0 for c in poly.coeffs()) > len(poly)

    def shorter_together(self, factors: list[tuple[Poly, int]]) -> tuple[int, int] | None:
        for (i, (a, m)), (j, (b, n)) in itertools.combinations(enumerate(factors), 2):
            if 1 < len(a) <= SEARCHED and 1 < len(b) <= SEARCHED:
                product = a * b
                is_square = any(product in (p, -p) for _, p in self.squares)
                if is_square or (m == n and len(product) <= max(len(a), len(b))):
                    return i, j
        return None

    def sum(self, poly: Poly) -> sp.Expr:
        """Write a polynomial expanded or, if shorter, in powers of a square or an atom."""
        if not self.searching or len(poly) == 1:
            for atom, square in self.squares:
                if poly == square:
                    return self.meaning(atom) ** 2
            return self.expanded(poly)
        key = tuple(sparse_terms(poly))
        if key not in self.sums:
            forms = [self.expanded(poly)]
            for atom, square in self.squares:
                for multiple in _quotients(poly, square):
                    rest = poly - multiple * square
                    if len(multiple) + len(rest) <= len(poly):
                        head = self.meaning(atom) ** 2 * self.product(multiple, self.field.one)
                        forms.append(head + (self.product(rest, self.field.one) if rest else 0))
            forms += self.collected(poly)
            self.sums[key] = shortest(forms)
        return self.sums[key]

    def collected(self, poly: Poly) -> list[sp.Expr]:
        """Write a polynomial in powers of its heaviest atom."""
        used = [(a.weight, i) for i, a in enumerate(self.field.atoms) if poly.degrees()[i] > 0]
        weight, position = max(used, key=lambda pair: (pair[0], -pair[1]))
        if weight <= 1 or len(poly) <= 2:
            return []
        atom = self.meaning(self.field.atoms[position])
        coefficients = coefficients_in(poly, position).items()
        return [sp.Add(*(atom**n * self.product(c, self.field.one) for n, c in coefficients))]

    def expanded(self, poly: Poly) -> sp.Expr:
        atoms, terms = self.field.atoms, []
        if self.symbolic:
            return _polynomial(poly, atoms)
        for monomial, coefficient in sparse_terms(poly):
            powers = [self.meaning(atoms[position]) ** power for position, power in monomial]
            if not self.plain and sum(isinstance(p, sp.exp) for p in powers) > 1:
                exponent = sp.Add(*(p.args[0] for p in powers if isinstance(p, sp.exp)))
                powers = [p for p in powers if not isinstance(p, sp.exp)] + [sp.exp(exponent)]
            terms.append(sp.Mul(_number(coefficient), *powers))
        return sp.Add(*terms)

    def exponentials_in(self, poly: Poly) -> list[tuple[int, Exponential, int]]:
        """Return the position, atom and degree of each exponential."""
        if self.plain:
            return []
        degrees = enumerate(zip(self.field.atoms, poly.degrees(), strict=True))
        return [(i, a, int(n)) for i, (a, n) in degrees if isinstance(a, Exponential) and n > 0]

    def waves(self, poly: Poly, share: flint.fmpq) -> tuple[dict[Any, Poly], list[Scalar]]:
        """Divide by a share of the highest exponentials; return {exponent: coefficient}."""
        groups: dict[Any, Poly] = {sp.S.Zero: poly}
        taken = []
        for position, atom, degree in self.exponentials_in(poly):
            rate = self.meaning(atom).as_base_exp()[1]
            taken.append(atom.arguments[0] * atom.unit * degree * share)
            groups = {
                exponent + (n - degree * _number(share)) * rate: coefficient
                for exponent, group in groups.items()
                for n, coefficient in coefficients_in(group, position).items()
            }
        return groups, taken

    def decaying(self, poly: Poly) -> tuple[sp.Expr, list[Scalar]]:
        """Write eᵗ − 1 as 1 − e⁻ᵗ."""
        groups, taken = self.waves(poly, flint.fmpq(1))
        if not taken:
            return self.sum(poly), []
        terms = (sp.exp(e) * self.product(c, self.field.one) for e, c in groups.items())
        return sp.Add(*terms), taken

    def hyperbolic(self, poly: Poly) -> tuple[sp.Expr, list[Scalar]]:
        """Write e²ᵗ − 1 as 2 sinh t."""
        groups, taken = self.waves(poly, flint.fmpq(1, 2))
        if not taken:
            return self.sum(poly), []
        terms = []
        while groups:
            exponent, up = groups.popitem()
            down = groups.pop(-exponent, None)
            waves = [(sp.exp, up)] if down is None else [(sp.cosh, up + down), (sp.sinh, up - down)]
            terms += [f(exponent) * self.product(c, self.field.one) for f, c in waves if c]
        return sp.Add(*terms), taken


def unfolded(x: Scalar, only_elementary: bool = False) -> Scalar:
    """Return x with its means written out."""
    means = (a for a in x.atoms if isinstance(a, Mean) and (a.is_elementary or not only_elementary))
    return x.substitute({atom: atom.unfolded() for atom in means})


def to_sympy(x: Scalar) -> sp.Expr:
    """Return x in plain SymPy, in the shortest of the forms that are tried."""
    forms = [x]
    if x.size <= SEARCHED and 0 < sum(isinstance(atom, Mean) for atom in x.atoms) <= 3:
        forms.append(unfolded(x))
    exprs = [Writer(form, lambda atom: atom.expr).write() for form in forms]
    return exprs[0] if len(exprs) == 1 else shortest(exprs)
