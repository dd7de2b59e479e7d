"""Symbolic-numeric computer algebra for quantum information geometry."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from qsymb import transport
from qsymb.algebra import Clifford, Element, MatrixAlgebra, Pauli
from qsymb.codegen import export, lambdify
from qsymb.core import InvalidInput, NoClosedForm, NotConverged, ParseError, QsymbError, TooLarge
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

if TYPE_CHECKING:
    from qsymb import gaussian, photons
    from qsymb.checking import Verdict, parse, verify, verify_solution
    from qsymb.gaussian import GaussianMixture, GaussianModel, GaussianState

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


def __getattr__(name: str) -> Any:
    """Load on first use the packages that deriving a metric does not need."""
    if name in ("gaussian", "photons", "network"):
        return import_module(f"qsymb.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'qsymb' has no attribute {name!r}")
    package = import_module("qsymb.gaussian" if name.startswith("Gaussian") else "qsymb.checking")
    return globals().setdefault(name, getattr(package, name))


def __dir__() -> list[str]:
    return __all__
