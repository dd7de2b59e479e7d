"""Symbolic-numeric computer algebra for quantum information geometry."""

from qsymb import gaussian, photons, transport
from qsymb.algebra import Clifford, Element, MatrixAlgebra, Pauli
from qsymb.checking import Verdict, parse, verify, verify_solution
from qsymb.codegen import export, lambdify
from qsymb.core import InvalidInput, NoClosedForm, NotConverged, ParseError, QsymbError, TooLarge
from qsymb.gaussian import GaussianMixture, GaussianModel, GaussianState
from qsymb.geometry import Fit, Metric, Path
from qsymb.transport import (
    Calculus,
    Channel,
    DensityModel,
    Depolarizing,
    Fermionic,
    Lindblad,
    MarkovChain,
    Model,
)

__all__ = [
    "Calculus",
    "Channel",
    "Clifford",
    "DensityModel",
    "Depolarizing",
    "Element",
    "Fermionic",
    "Fit",
    "GaussianMixture",
    "GaussianModel",
    "GaussianState",
    "InvalidInput",
    "Lindblad",
    "MarkovChain",
    "MatrixAlgebra",
    "Metric",
    "Model",
    "NoClosedForm",
    "NotConverged",
    "ParseError",
    "Path",
    "Pauli",
    "QsymbError",
    "TooLarge",
    "Verdict",
    "export",
    "gaussian",
    "lambdify",
    "parse",
    "photons",
    "transport",
    "verify",
    "verify_solution",
]
