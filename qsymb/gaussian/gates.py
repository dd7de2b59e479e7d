"""The phase-space action of each gate, written once for floats, symbols and tensors.

`xp` is any namespace with `cos`, `sin`, `exp`, `sinh`, `cosh` and `sqrt`: `math`, `numpy`, `sympy`
and `tensorflow.math` all are. Matrices are lists of rows in the order x₁, p₁, x₂, p₂. Their entries
broadcast against each other (some are plain zeros), so parameters may hold one value per mode.
"""

from typing import Any, NamedTuple

Rows = list[list[Any]]


class Gate(NamedTuple):
    """The map mean → X·mean + √(2ħ)·shift, cov → X·cov·Xᵀ + (ħ/2)·noise·I, with X = `matrix`.

    `excess` is X·Xᵀ + (noise − 1)·I, what the gate adds to the vacuum, in a form that does not
    cancel for a weak gate. `None` stands for zero.
    """

    matrix: Rows
    noise: Any = None
    shift: list[Any] | None = None
    excess: Rows | None = None


def real_form(real: Any, imag: Any) -> Rows:
    """Return the matrix by which a → (real + i·imag)·a acts on (x, p).

    For the two parts of a unitary, block [a][b] holds the entries [2j + a, 2k + b].
    """
    return [[real, -imag], [imag, real]]


def rotate(xp: Any, phi: Any) -> Gate:
    """Return the phase shift a → e^(iφ) a."""
    return Gate(real_form(xp.cos(phi), xp.sin(phi)))


def displace(xp: Any, real: Any, imag: Any) -> Gate:
    """Return the displacement a → a + α, from the two parts of α."""
    return Gate([[1, 0], [0, 1]], shift=[real, imag])


def squeeze(xp: Any, r: Any, phi: Any) -> Gate:
    """Return S(z) = exp((z* a² − z a†²)/2), with z = r e^(iφ)."""
    cos, sin, sinh = xp.cos(phi), xp.sin(phi), xp.sinh(r)
    # cosh r − sinh r would lose the squeezed quadrature's digits.
    shrink, grow = xp.exp(-r) / 2, xp.exp(r) / 2
    matrix = [
        [shrink * (1 + cos) + grow * (1 - cos), -sinh * sin],
        [-sinh * sin, shrink * (1 - cos) + grow * (1 + cos)],
    ]
    photons, pairs = 2 * sinh * sinh, 2 * sinh * xp.cosh(r)
    excess = [[photons - pairs * cos, -pairs * sin], [-pairs * sin, photons + pairs * cos]]
    return Gate(matrix, excess=excess)


def beamsplit(xp: Any, theta: Any, phi: Any) -> Gate:
    """Return the beam splitter [[cos θ, −e^(−iφ) sin θ], [e^(iφ) sin θ, cos θ]]."""
    through, across = xp.cos(theta), xp.sin(theta)
    real, imag = across * xp.cos(phi), across * xp.sin(phi)
    return Gate(
        [
            [through, 0, -real, -imag],
            [0, through, imag, -real],
            [real, -imag, through, 0],
            [imag, real, 0, through],
        ]
    )


def two_mode_squeeze(xp: Any, r: Any, phi: Any) -> Gate:
    """Return exp(z a†b† − z* ab), with z = r e^(iφ)."""
    cos, sin, sinh, cosh = xp.cos(phi), xp.sin(phi), xp.sinh(r), xp.cosh(r)

    def correlate(own: Any, shared: Any) -> Rows:
        real, imag = shared * cos, shared * sin
        return [
            [own, 0, real, imag],
            [0, own, imag, -real],
            [real, imag, own, 0],
            [imag, -real, 0, own],
        ]

    return Gate(correlate(cosh, sinh), excess=correlate(2 * sinh * sinh, 2 * sinh * cosh))


def attenuate(xp: Any, eta: Any, mean_photons: Any = 0) -> Gate:
    """Return loss with transmission η into a thermal mode that holds `mean_photons`."""
    amplitude, heat = xp.sqrt(eta), 2 * mean_photons * (1 - eta)
    return Gate(
        [[amplitude, 0], [0, amplitude]], noise=1 - eta + heat, excess=[[heat, 0], [0, heat]]
    )
