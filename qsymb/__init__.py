"""Symbolic-numeric computer algebra for quantum information geometry."""

from importlib import import_module
from typing import Any

_HOMES = {
    "core": "InvalidInput NoClosedForm NotConverged ParseError QsymbError TooLarge",
    "algebra": "Clifford Element MatrixAlgebra Pauli",
    "codegen": "export lambdify",
    "checking": "Verdict parse verify verify_solution",
    "geometry": "Fit Metric Path",
    "transport": "Calculus Channel DensityModel Depolarizing Fermionic Lindblad MarkovChain Model",
    "gaussian": "GaussianMixture GaussianModel GaussianState",
    "photons": "",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return import_module(f"qsymb.{name}")
    for package, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"qsymb.{package}"), name)
    raise AttributeError(f"module 'qsymb' has no attribute {name!r}")
