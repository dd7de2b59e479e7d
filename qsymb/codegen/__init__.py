"""Expressions to accurate numeric functions and standalone source."""

from qsymb.codegen.api import export, export_metric, lambdify, lambdify_metric
from qsymb.codegen.compiled import Compiled
from qsymb.codegen.solver_calls import jets, metric_acceleration, metric_jets
from qsymb.codegen.tasks import is_regular

__all__ = [
    "Compiled",
    "export",
    "export_metric",
    "is_regular",
    "jets",
    "lambdify",
    "lambdify_metric",
    "metric_acceleration",
    "metric_jets",
]
