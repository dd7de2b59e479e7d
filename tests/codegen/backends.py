"""Every backend and export as a function from one point to an array."""

import ctypes
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

BACKENDS = ["numpy", "numba", "mpmath", "tensorflow", "python", "c"]


def from_c(source, name, shape):
    if not shutil.which("gcc") and not os.environ.get("CI"):
        pytest.skip("There is no C compiler.")
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "code.so")
        flags = ["-std=c99", "-Wall", "-Werror", "-shared", "-fPIC", "-x", "c", "-", "-lm"]
        subprocess.run(["gcc", *flags, "-o", library], input=source.encode(), check=True)
        function = getattr(ctypes.CDLL(library), name)

    def call(*point):
        x, out = np.array(point, float), np.empty(shape)
        function(x.ctypes.data_as(ctypes.c_void_p), out.ctypes.data_as(ctypes.c_void_p))
        return out

    return call


def compiled(backend, lambdify, export):
    """`lambdify(backend)` and `export(language, name)` are qsymb's, for one quantity."""
    if backend == "c":
        return from_c(export("c", "f"), "f", lambdify("numpy").shape)
    if backend == "python":
        names, source = {}, export("python", "f")
        assert "import qsymb" not in source and "from qsymb" not in source
        exec(source, names)
        function = names["f"]
    else:
        function = lambdify(backend)
    return lambda *point: np.array(function(*map(float, point)), float)
