"""Expressions to accurate numeric functions and standalone source."""

from qsymb.codegen.api import export, export_metric, lambdify, lambdify_metric
from qsymb.codegen.solver_calls import jets, metric_acceleration, metric_jets
from qsymb.codegen.targets.compiled import Compiled

__all__ = [
    "Compiled",
    "export",
    "export_metric",
    "jets",
    "lambdify",
    "lambdify_metric",
    "metric_acceleration",
    "metric_jets",
]
