"""Errors, size limits and conversion of user input."""

from qsymb.core.arb_precision import precision
from qsymb.core.blas import one_blas_thread
from qsymb.core.convert import (
    as_array,
    as_count,
    as_exact_matrix,
    as_expr,
    as_symbols,
    constants_of,
    has_floats,
    is_exact,
)
from qsymb.core.errors import (
    InvalidInput,
    NoClosedForm,
    NotConverged,
    ParseError,
    QsymbError,
    TooLarge,
)
from qsymb.core.jobs import progress, run_tasks
from qsymb.core.limits import EPSILON, check_memory, check_size

__all__ = [
    "EPSILON",
    "InvalidInput",
    "NoClosedForm",
    "NotConverged",
    "ParseError",
    "QsymbError",
    "TooLarge",
    "as_array",
    "as_count",
    "as_exact_matrix",
    "as_expr",
    "as_symbols",
    "check_memory",
    "check_size",
    "constants_of",
    "has_floats",
    "is_exact",
    "one_blas_thread",
    "precision",
    "progress",
    "run_tasks",
]
