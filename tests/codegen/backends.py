"""Every backend and export as a function from one point to an array."""

import ctypes
import os
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import mpmath
import numpy as np
import pytest
import sympy as sp

import qsymb as qs

BACKENDS = ["numpy", "numba", "mpmath", "tensorflow", "jax", "python", "c"]
# "tensorflow" is a traced graph, and "xla" that graph compiled, which takes seconds each time.
TARGETS = [*BACKENDS, "xla"]
# Tracing a long formula takes seconds too, so long ones are mostly tried without it.
UNTRACED = [backend for backend in BACKENDS if backend not in ("tensorflow", "jax")]

x, y = sp.symbols("x y")
# Formulas that are right in floats as written, with a point where an optimiser's version is not.
REGROUPED = [
    (sp.Add(sp.Add(x, -1, evaluate=False), sp.Rational(1, 10**20), evaluate=False), (1.0, 0.0)),
    (sp.Add(sp.Add(x, -y, evaluate=False), sp.Rational(1, 10**20), evaluate=False), (1.0, 1.0)),
    (sp.Mul(10**150 * x, 10**150 * y, evaluate=False), (1e-200, 1e-200)),
    (sp.sin(x) / y / (y + 1), (1.0, 1e200)),
    (sp.exp(x) * sp.exp(y) / sp.sqrt(y), (600.0, 1e-13)),
    (sp.log(x**y), (-3.0, 2.0)),
]


def exactly(args, expr, point):
    """Return the value by mpmath, with digits to spare."""
    with mpmath.workdps(200):
        value = sp.lambdify(args, expr, "mpmath")(*map(mpmath.mpf, point))
        return np.array(value.tolist() if hasattr(value, "tolist") else value, float)


def from_c(source, name, shape):
    if not shutil.which("gcc") and not os.environ.get("CI"):
        pytest.skip("There is no C compiler.")
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "code.so")
        flags = ["-std=c99", "-Wall", "-Werror", "-shared", "-fPIC", "-x", "c", "-", "-lm"]
        subprocess.run(["gcc", *flags, "-o", library], input=source.encode(), check=True)
        function = getattr(ctypes.CDLL(library), name)

    def call(*point):
        array, out = np.array(point, float), np.empty(shape)
        function(array.ctypes.data_as(ctypes.c_void_p), out.ctypes.data_as(ctypes.c_void_p))
        return out

    return call


def traced(function, jit):
    import tensorflow as tf

    signature = [tf.TensorSpec([], tf.float64)] * len(function.args)
    return tf.function(lambda *point: function(*point), signature, autograph=False, jit_compile=jit)


def second_call(function):
    """The first call of the numba backend does not run machine code."""
    return lambda *point: (function(*point), function(*point))[1]


def compiled(backend, lambdify, export):
    """`lambdify(backend)` and `export(language, name)` are qsymb's, for one quantity."""
    if backend == "c":
        return from_c(export("c", "f"), "f", lambdify("numpy").shape)
    if backend == "python":
        names, source = {}, export("python", "f")
        assert "import qsymb" not in source and "from qsymb" not in source
        exec(source, names)
        function = names["f"]
    elif backend == "jax":
        import jax

        # Outside `jit`, as in TensorFlow's eager mode, everything would be left to NumPy's code.
        function = jax.jit(lambdify(backend))
    elif backend in ("tensorflow", "xla"):
        function = traced(lambdify("tensorflow"), jit=backend == "xla")
    elif backend == "numba":
        function = second_call(lambdify(backend))
    else:
        function = lambdify(backend)
    return lambda *point: np.array(function(*map(float, point)), float)


def of_expression(backend, args, expr):
    return compiled(backend, partial(qs.lambdify, args, expr), partial(qs.export, args, expr))


def of_metric(backend, metric, quantity="metric"):
    makers = (partial(make, quantity=quantity) for make in (metric.lambdify, metric.export))
    return compiled(backend, *makers)
