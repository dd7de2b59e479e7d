"""Exact structures from what users know about their systems."""

import itertools
from collections.abc import Iterable, Sequence

from qsymb import scalars
from qsymb.algebra import Algebra, Clifford, Element, MatrixAlgebra
from qsymb.core import InvalidInput
from qsymb.scalars import ONE, ZERO, Scalar, total
from qsymb.transport.exact.structure import Automorphism, Grading, Jump, Structure
from qsymb.transport.exact.subspace import coordinates, invariant_basis


def maximally_mixed(algebra: Algebra) -> Element:
    return algebra.one.scaled(ONE / (1 if algebra.graded else algebra.dimension))


def fermionic(algebra: Clifford) -> Structure:
    jumps = [Jump(q.scaled(ONE / 2), ONE, ONE) for q in algebra.generators]
    return Structure(algebra, jumps, algebra.one, left=Grading())


def depolarizing(algebra: MatrixAlgebra, rate: Scalar) -> Structure:
    share = rate / (2 * algebra.dimension)
    return Structure(
        algebra, [Jump(e, share, share) for e in algebra.basis], maximally_mixed(algebra)
    )


def markov_chain(rates: Element) -> Structure:
    """Return the jumps |i⟩⟨j| between diagonal states; σ follows from balance along a tree."""
    algebra, d = rates.algebra, rates.algebra.dimension
    q = {divmod(key, d): x for key, x in sorted(rates.coefficients.items()) if key % (d + 1)}
    weights = {0: ONE}
    while reached := [(i, j) for i, j in q if i in weights and j not in weights]:
        weights |= {j: weights[i] * q[i, j] / q[j, i] for i, j in reached}
    norm = total(weights.values())
    sigma = Element(algebra, {i * (d + 1): weight / norm for i, weight in weights.items()})
    jumps = [Jump(algebra.unit(i * d + j), q[i, j] / 2, q[j, i] / 2) for i, j in q]
    return Structure(algebra, jumps, sigma)


def _modular_ratio(before: Element, after: Element) -> Scalar | None:
    """Return the x with before = x·after, if there is one."""
    key = next(iter(after.coefficients), None)
    if key is None:
        return None
    ratio = before.coefficients.get(key, ZERO) / after.coefficients[key]
    return ratio if ratio and before == after.scaled(ratio) else None


def from_jumps(
    operators: Sequence[Element], sigma: Element, left: Automorphism, right: Automorphism
) -> Structure:
    """Return the structure of Definition 2.2, where left(σ) V right(σ)⁻¹ = e^(−ω) V."""
    ratios = []
    for index, v in enumerate(operators):
        ratio = _modular_ratio(left(sigma) * v, v * right(sigma)) if v else ONE
        if ratio is None:
            raise InvalidInput(
                f"jumps[{index}] breaks detailed balance: σ V σ⁻¹ is not a multiple of V. "
                "Lindblad.from_collapse_operators finds sigma and splits such operators."
            )
        ratios.append(ratio)
    roots: dict[object, Scalar] = {}
    for ratio in sorted(ratios, key=lambda x: x.weight):
        if ratio.key not in roots:
            roots[ratio.key] = scalars.sqrt(ratio, positive=ratios)
            roots[ratio.inverse().key] = roots[ratio.key].inverse()
    pairs = zip(operators, ratios, strict=True)
    jumps = [Jump(v, roots[ratio.inverse().key], roots[ratio.key]) for v, ratio in pairs]
    return Structure(sigma.algebra, jumps, sigma, left, right)


def _gram(terms: Iterable[tuple[Scalar, Element]]) -> dict[tuple[int, int], list[Scalar]]:
    """Return the summands of each entry of Σ rate·|K⟩⟨K|."""
    entries: dict[tuple[int, int], list[Scalar]] = {}
    for rate, k in terms:
        for (u, x), (v, y) in itertools.product(k.coefficients.items(), repeat=2):
            entries.setdefault((u, v), []).append(rate * x * y.conjugate())
    return entries


def _cancels(terms: Iterable[tuple[Scalar, Element]]) -> bool:
    return not any(map(total, _gram(terms).values()))


def _stationary_state(operators: Sequence[Element]) -> Element:
    algebra = operators[0].algebra
    decay = algebra.sum(c.dagger() * c for c in operators) / 2

    def generator(rho: Element) -> Element:
        return algebra.sum(c * rho * c.dagger() for c in operators) - decay * rho - rho * decay

    pairs = invariant_basis(generator, [algebra.one], algebra)
    images = [coordinates(image) for _, image in pairs.values()]
    kernel = scalars.null_vector([[image.get(key, ZERO) for image in images] for key in pairs])
    assert kernel is not None  # the generator keeps the trace
    sigma = algebra.combination(zip(kernel, (vector for vector, _ in pairs.values()), strict=True))
    return sigma.scaled(1 / sigma.exact_trace())


def _modular_parts(c: Element, sigma: Element) -> list[tuple[Scalar, Element]]:
    """Split c into eigenvectors of σ·σ⁻¹, each with its eigenvalue."""
    if ratio := _modular_ratio(sigma * c, c * sigma):
        return [(ratio, c)]
    parts: list[tuple[Scalar, Element]] = []
    for a, b in itertools.product(sigma.eigenspaces, repeat=2):
        if part := a.projector * c * b.projector:
            ratio = a.value / b.value
            part += sum(known for r, known in parts if r == ratio)
            parts = [pair for pair in parts if pair[0] != ratio] + [(ratio, part)]
    return parts


def from_collapse_operators(c_ops: Sequence[Element]) -> Structure:
    """Return the structure of dρ/dt = Σ (c ρ c* − {c* c, ρ}/2)."""
    algebra, sigma = c_ops[0].algebra, _stationary_state(c_ops)
    traceless = [c - maximally_mixed(algebra).scaled(c.exact_trace()) for c in c_ops]
    parts = [part for c in traceless if c for part in _modular_parts(c, sigma)]
    jumps = [Jump(part, 1 / (2 * ratio), ONE / 2) for ratio, part in parts]
    forward = [(-jump.right, jump.operator) for jump in jumps]
    if not (
        _cancels([*forward, *((ONE / 2, c) for c in traceless)])
        and _cancels([*forward, *((jump.left, jump.adjoint) for jump in jumps)])
    ):
        raise InvalidInput(
            "c_ops break detailed balance: no one state is in equilibrium with every pair of "
            "opposite jumps."
        )
    return Structure(algebra, jumps, sigma)
