"""Metrics in coordinates: their closed forms, and the solvers for paths and minima."""

from qsymb.geometry.descent import descend
from qsymb.geometry.fit import Fit
from qsymb.geometry.geodesics import least_action
from qsymb.geometry.metric import Metric
from qsymb.geometry.path import Path, PathBatch

__all__ = ["Fit", "Metric", "Path", "PathBatch", "descend", "least_action"]
