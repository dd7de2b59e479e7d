"""The semigroup of a calculus and its entropy, in closed form."""

from qsymb import scalars
from qsymb.algebra import Element, MatrixAlgebra
from qsymb.scalars import Scalar, total
from qsymb.transport.exact.structure import Structure
from qsymb.transport.exact.subspace import coordinates, invariant_basis


def evolve(structure: Structure, rho: Element, time: Scalar) -> Element:
    """Return exp(time·generator) of rho, by the exponential on the subspace that it explores."""
    algebra = structure.algebra
    limit = structure.sigma.scaled(rho.exact_trace())
    pairs = invariant_basis(structure.generator, [rho - limit], algebra)
    if not pairs:
        return rho
    places, n = {key: place for place, key in enumerate(pairs)}, len(pairs)

    def column(a: Element, j: int) -> dict[int, Scalar]:
        return {places[key] * n + j: x for key, x in coordinates(a).items() if key in places}

    images = [column(image, j) for j, (_, image) in enumerate(pairs.values())]
    matrices = MatrixAlgebra(n)
    generator = Element(matrices, {key: x for image in images for key, x in image.items()})
    moved = generator.scaled(time).exp() * Element(matrices, column(rho - limit, 0))
    vectors = [vector for vector, _ in pairs.values()]
    return limit + algebra.combination((x, vectors[k // n]) for k, x in moved.coefficients.items())


def is_faithful(rho: Element) -> bool:
    return all(space.value for space in rho.eigenspaces)


def relative_entropy(structure: Structure, rho: Element) -> Scalar:
    """Return the trace of ρ (log ρ − log σ), with 0·log 0 = 0."""
    if is_faithful(rho):
        return rho.inner(rho.log() - structure.sigma.log())
    support = [space for space in rho.eigenspaces if space.value]
    own = total(s.value * scalars.log(s.value) * s.projector.exact_trace() for s in support)
    return own - rho.inner(structure.sigma.log())


def fisher_information(structure: Structure, rho: Element) -> Scalar:
    """Return −dS/dt at a faithful state."""
    return structure.generator(rho).inner(structure.sigma.log() - rho.log())
