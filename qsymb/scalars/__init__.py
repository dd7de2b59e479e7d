"""Exact coefficients: fractions of polynomials over named atoms, to and from SymPy."""

from qsymb.scalars.conditions import all_positive
from qsymb.scalars.equations import distinct_roots, positivity_conditions
from qsymb.scalars.exponentials import atanh, exp, log, log_mean
from qsymb.scalars.formula import Formula
from qsymb.scalars.identities import vanishes
from qsymb.scalars.linear import SingularMatrix, inverse, null_vector, solve
from qsymb.scalars.naming import readable, readable_system, smooth
from qsymb.scalars.parts import named
from qsymb.scalars.radicals import either_root, sign, sqrt
from qsymb.scalars.reading import normal_form, to_scalar, to_scalars
from qsymb.scalars.scalar import ONE, ZERO, I, Scalar, common, total
from qsymb.scalars.special import AtanhTail, LogMean
from qsymb.scalars.towers import Tower
from qsymb.scalars.vectors import RationalSpan, bilinear

__all__ = [
    "ONE",
    "ZERO",
    "AtanhTail",
    "Formula",
    "I",
    "LogMean",
    "RationalSpan",
    "Scalar",
    "SingularMatrix",
    "Tower",
    "all_positive",
    "atanh",
    "bilinear",
    "common",
    "distinct_roots",
    "either_root",
    "exp",
    "inverse",
    "log",
    "log_mean",
    "named",
    "normal_form",
    "null_vector",
    "positivity_conditions",
    "readable",
    "readable_system",
    "sign",
    "smooth",
    "solve",
    "sqrt",
    "to_scalar",
    "to_scalars",
    "total",
    "vanishes",
]
