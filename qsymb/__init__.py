"""Symbolic-numeric computer algebra for quantum information geometry."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from qsymb.algebra import Clifford, Element, MatrixAlgebra, Pauli
from qsymb.core import InvalidInput, NoClosedForm, NotConverged, ParseError, QsymbError, TooLarge

if TYPE_CHECKING:
    from qsymb import gaussian, photons, transport
    from qsymb.checking import Verdict, parse, verify, verify_solution
    from qsymb.codegen import export, lambdify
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

# These load on first use. Each needs most of those before it.
_PACKAGES = ("codegen", "geometry", "transport", "checking", "gaussian")


def __getattr__(name: str) -> Any:
    if name in ("transport", "gaussian", "photons", "network"):
        return import_module(f"qsymb.{name}")
    for package in _PACKAGES if name in __all__ else ():
        module = import_module(f"qsymb.{package}")
        if name in module.__all__:
            return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module 'qsymb' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
