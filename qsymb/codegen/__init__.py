"""Expressions to accurate numeric functions and standalone source."""

from qsymb.codegen.api import export, export_metric, jets, lambdify, lambdify_metric, metric_jets
from qsymb.codegen.compiled import Compiled

__all__ = [
    "Compiled",
    "export",
    "export_metric",
    "jets",
    "lambdify",
    "lambdify_metric",
    "metric_jets",
]
