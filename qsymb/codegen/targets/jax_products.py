"""Slope times tangent, as a JAX operation in which a tangent of 0 gives 0 whatever the slope.

Otherwise one infinite entry of a Jacobian would make NaN of the others. JAX cannot transpose
`where(tangent == 0, ...)` for reverse mode, so this is a primitive with rules of its own.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

_PRODUCT = Primitive("slope_times_tangent")


def times(slope: jax.Array, tangent: jax.Array) -> jax.Array:
    """Return the product of two arrays that broadcast, and 0 where `tangent` is 0."""
    return _PRODUCT.bind(*jnp.broadcast_arrays(slope, tangent))


def _product(slope: jax.Array, tangent: jax.Array) -> jax.Array:
    return jnp.where(tangent == 0, 0.0, slope * tangent)


def _transposed(cotangent: jax.Array, slope: jax.Array, tangent: jax.Array) -> list[jax.Array]:
    if isinstance(cotangent, ad.Zero):
        return [None, None]
    if ad.is_undefined_primal(tangent):
        return [None, times(slope, cotangent)]
    return [times(cotangent, tangent), None]


def with_batch_first(arrays: Sequence[jax.Array], axes: Sequence[int | None]) -> list[jax.Array]:
    """Return arrays of one shape, from those that `vmap` maps over along an axis or not at all."""
    pairs = zip(arrays, axes, strict=True)
    moved = (x if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in pairs)
    return jnp.broadcast_arrays(*moved)


_PRODUCT.def_impl(_product)
_PRODUCT.def_abstract_eval(lambda slope, tangent: slope)
mlir.register_lowering(_PRODUCT, mlir.lower_fun(_product, multiple_results=False))
ad.defjvp(
    _PRODUCT,
    lambda change, slope, tangent: times(change, tangent),
    lambda change, slope, tangent: times(slope, change),
)
ad.primitive_transposes[_PRODUCT] = _transposed
batching.primitive_batchers[_PRODUCT] = lambda *batch: (times(*with_batch_first(*batch)), 0)
