"""The JAX backend: floats and their error bound in XLA, and more digits on the host.

A program is one JAX primitive, with its own rules for batches and derivatives. `custom_jvp` would
not do: JAX drops its rule when it differentiates a `scan`, which leaves none for the second order.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial, reduce
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import sympy as sp
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from qsymb.codegen.accuracy.bounds import checked
from qsymb.codegen.graph.functions import lacking
from qsymb.codegen.graph.printing import argument_names, define
from qsymb.codegen.targets import tensors
from qsymb.codegen.targets.compiled import Compiled, real_array
from qsymb.codegen.targets.jax_host import HostCall, from_cpu, from_device
from qsymb.codegen.targets.jax_products import times, with_batch_first
from qsymb.codegen.targets.tensors import Kernel, TensorPrinter
from qsymb.codegen.tasks import Task
from qsymb.core import InvalidInput

RESERVED = (*tensors.RESERVED, "jax", "jnp")
# From this many points times operations on, the host's vector code is quicker than XLA's for a CPU.
WORTH_A_CALLBACK = 50_000
# Only flagged points travel from an accelerator to the host, so many at a time or in so many parts.
POINTS_PER_CALLBACK, MOST_CALLBACKS = 4096, 256

_PRELUDE = """import jax
import jax.numpy as jnp
import jax.scipy.special

"""


class _JaxPrinter(TensorPrinter):
    target = "jax"
    prelude = _PRELUDE
    conditional = "jax.lax.cond(jnp.any({}), branch, {})"
    ending = "jnp.stack([{}], axis=-1)"
    spellings: ClassVar = {
        "lt": "{} < {}",
        "le": "{} <= {}",
        "eq": "{} == {}",
        "and": "{} & {}",
        "or": "{} | {}",
        "not": "~{}",
        "select": "jnp.where({}, {}, {})",
        "fence": "jnp.where(never, zero, {})",
        "true": "jnp.bool_(True)",
        "false": "jnp.bool_(False)",
        "inf": "jnp.inf",
        "nan": "jnp.nan",
    }


def _magnitude_bits(x: jax.Array) -> jax.Array:
    """Return the bits of |x| as an integer, which XLA does not flush to 0 if x is subnormal."""
    integers = jnp.dtype(f"int{8 * x.dtype.itemsize}")
    return lax.bitcast_convert_type(x, integers) & jnp.iinfo(integers).max


def _is_subnormal(x: jax.Array) -> jax.Array:
    bits = _magnitude_bits(x)
    return (bits > 0) & (bits < 2 ** jnp.finfo(x.dtype).nmant)


@jax.custom_jvp
def _widened(x: jax.Array) -> jax.Array:
    """Return a narrower float as a double, exactly: a plain cast would make 0 of a subnormal."""
    tiny = _magnitude_bits(x).astype(float) * float(jnp.finfo(x.dtype).smallest_subnormal)
    return jnp.where(_is_subnormal(x), jnp.where(jnp.signbit(x), -tiny, tiny), x.astype(float))


_widened.defjvps(lambda tangent, _, x: tangent.astype(float))


def _as_double(value: object, symbol: sp.Symbol) -> jax.Array:
    leaves = jax.tree.leaves(value)
    if not any(isinstance(leaf, jax.Array) for leaf in leaves):
        return jnp.asarray(real_array(value, symbol).astype(float, copy=False))
    try:
        array = jnp.asarray(value)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"{symbol} must be an array of numbers: {error}") from None
    if jnp.iscomplexobj(array):
        raise InvalidInput(f"{symbol} must be real, but it is a complex array. Pass its .real.")
    is_narrow = jnp.issubdtype(array.dtype, jnp.floating) and array.dtype != jnp.float64
    return _widened(array) if is_narrow else array.astype(float)


class _Kernel(Kernel):
    @cached_property
    def _compiled(self) -> Callable[..., jax.Array]:
        return jax.jit(self.__call__)

    @cached_property
    def source(self) -> str:
        nodes = checked(self.in_graph, sharpen=False)
        if lacking(nodes, "jax"):
            # The host has every function, so all points go there.
            nodes = [nodes[0].graph.nan] * self.width + [nodes[0].graph.true]
        return _JaxPrinter(nodes, argument_names(self.program.args, RESERVED)).source()

    def __call__(self, *arrays: jax.Array) -> jax.Array:
        if not arrays:
            return jnp.asarray(self.constants())
        if not arrays[0].size * self.width:
            return jnp.zeros((*arrays[0].shape, self.width))
        return _EVALUATE.bind(*arrays, kernel=self)

    def eagerly(self, *arrays: jax.Array) -> jax.Array:
        devices = [device for x in arrays if isinstance(x, jax.Array) for device in x.devices()]
        if len(set(devices)) > 1 or any(device.platform != "cpu" for device in devices):
            return self._compiled(*arrays)
        return jnp.asarray(self.on_arrays(arrays))

    def lowered(self, *arrays: jax.Array, on_cpu: bool) -> jax.Array:
        columns = [arrays[k].ravel() for k in self.positions]
        if on_cpu and arrays[0].size * self.program.length >= WORTH_A_CALLBACK:
            out = from_cpu(self.on_columns, columns, self.width)
        else:
            out = self._floats_first(columns, from_cpu if on_cpu else from_device)
        return out.reshape(*arrays[0].shape, self.width)

    def _floats_first(self, columns: list[jax.Array], on_host: HostCall) -> jax.Array:
        values, flags = define(self.source, "kernel")(*columns, jnp.zeros_like(columns[0]))
        flags = reduce(jnp.logical_or, map(_is_subnormal, columns), flags)
        flags = reduce(jnp.logical_and, map(jnp.isfinite, columns), flags)
        redone = partial(self._redone, on_host)
        sharding = jax.typeof(values).sharding
        if axes := sharding.mesh.explicit_axes:
            # JAX picks rows across devices only where the compiler is left to place them.
            redone = jax.sharding.auto_axes(redone, axes=axes, out_sharding=sharding)
        return redone(values, flags, columns)

    def _redone(
        self, on_host: HostCall, values: jax.Array, flags: jax.Array, columns: list[jax.Array]
    ) -> jax.Array:
        count = len(flags)
        share = min(count, max(POINTS_PER_CALLBACK, count // MOST_CALLBACKS))

        def redo_some(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
            values, flags = state
            # Shapes are fixed, so the rows are padded with one past the end, which is dropped.
            rows = jnp.flatnonzero(flags, size=share, fill_value=count)
            some = [(rows < count).astype(float), *(column[rows] for column in columns)]
            better = on_host(self._flagged_points, some, self.width)
            return values.at[rows].set(better, mode="drop"), flags.at[rows].set(False, mode="drop")

        return lax.while_loop(lambda state: state[1].any(), redo_some, (values, flags))[0]

    def _flagged_points(self, flags: np.ndarray, *columns: np.ndarray) -> np.ndarray:
        rows, out = np.flatnonzero(flags), np.zeros((len(flags), self.width))
        out[rows] = self.evaluator.at_points(np.stack([c[rows] for c in columns], axis=-1))
        return out

    def tangent(self, arrays: Sequence[jax.Array], tangents: Sequence[jax.Array]) -> jax.Array:
        """Return the change of the outputs, from the program of the next order."""
        moving = tuple(k for k, step in enumerate(tangents) if not isinstance(step, ad.Zero))
        if not moving:
            return jnp.zeros((*np.shape(arrays[0]), self.width))
        higher = self.derivative(moving)
        slopes = higher(*arrays).reshape(*np.shape(arrays[0]), len(moving), self.width)
        steps = jnp.stack([tangents[k] for k in moving], axis=-1)[..., None]
        # An output that does not depend on an argument takes nothing from it, not even a NaN.
        steps = jnp.where(higher.is_zero, 0.0, steps)
        return times(slopes, steps).sum(axis=-2)


def _result_type(first: jax.core.ShapedArray, *_: object, kernel: _Kernel) -> jax.core.ShapedArray:
    return first.update(shape=(*first.shape, kernel.width), weak_type=False)


def _with_tangent(
    arrays: Sequence[jax.Array], tangents: Sequence[jax.Array], kernel: _Kernel
) -> tuple[jax.Array, jax.Array]:
    return kernel(*arrays), kernel.tangent(arrays, tangents)


def _batched(
    arrays: Sequence[jax.Array], axes: Sequence[int | None], kernel: _Kernel
) -> tuple[jax.Array, int]:
    """A batch is one more axis, so that its flagged points go to the host together."""
    return kernel(*with_batch_first(arrays, axes)), 0


def _lowered(*arrays: jax.Array, kernel: _Kernel, on_cpu: bool) -> jax.Array:
    return kernel.lowered(*arrays, on_cpu=on_cpu)


_EVALUATE = Primitive("qsymb")
_EVALUATE.def_impl(lambda *arrays, kernel: kernel.eagerly(*arrays))
_EVALUATE.def_abstract_eval(_result_type)
ad.primitive_jvps[_EVALUATE] = _with_tangent
batching.primitive_batchers[_EVALUATE] = _batched
mlir.register_lowering(_EVALUATE, mlir.lower_fun(partial(_lowered, on_cpu=False), False))
mlir.register_lowering(_EVALUATE, mlir.lower_fun(partial(_lowered, on_cpu=True), False), "cpu")


class JaxFunction(Compiled):
    """A function of float64 arrays, for `jit`, `vmap`, and derivatives of any order and mode."""

    backend = "jax"

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._kernel = _Kernel(task, self._program)

    @property
    def source(self) -> str:
        return self._kernel.source

    def _evaluate(self, values: tuple[object, ...]) -> jax.Array:
        if not jax.config.jax_enable_x64:
            raise InvalidInput(
                "The jax backend needs JAX's 64-bit mode, which is off. Call "
                'jax.config.update("jax_enable_x64", True) first, or set JAX_ENABLE_X64=1.'
            )
        arrays = list(map(_as_double, values, self.args, strict=True))
        shape = self._broadcast(arrays)
        flat = self._kernel(*(jnp.broadcast_to(array, shape) for array in arrays))
        if self._program.is_complex:
            flat = lax.complex(flat[..., ::2], flat[..., 1::2])
        return flat.reshape(shape + self.shape)
