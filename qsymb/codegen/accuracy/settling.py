"""When a ball is accurate enough, and how a limit is taken: the rule of `balls.py` and `driver.py`.

The working bits double until each output is *settled*: its radius is within 2^−bits of its size or
of its scale, or all of it is too small for a double. A settled ball that holds 0 gives 0.

An undecided comparison gives a ball that holds both sides. If they differ it is a *tie*, and an
output that the most bits then leave unsettled is NaN.

Any other output without a value is a limit. It is sampled along each of `directions`, at distances
2^−s, 2^−2s, 2^−4s, …, until two samples agree, or three run off to ±∞, or their reciprocals do.
Directions that leave the real domain do not count, and the others must agree; a pole has the sign
that the first gives. The formula's own lengths come from its constants, its arguments and the
values of its functions, so s exceeds the wanted bits by the *span* of their binary exponents.

If just one argument of a declared sign is 0, such as a temperature, the limit is first taken in it
alone, from its own side. The other arguments must stay: tanh(B/T) at B = 0 is 0, and not ±1.
"""

from collections.abc import Sequence
from typing import NamedTuple

from qsymb.codegen.graph.nodes import Node, ancestry

FIRST_BITS = 128
MOST_BITS = 8192
WANTED_BITS = 56
# A ball below 2^−(this + the wanted bits) rounds to 0, and no argument is so small.
DOUBLE_RANGE = 1024
# Samples have this many bits more than the limit, and start twice as many bits closer.
SAMPLE_BITS = 8
MOST_SAMPLES = 5
MOST_LAG = 128
# The steps of log x double from one sample to the next, and those of any power of 1/x grow faster.
LEAST_GROWTH = 1.99
# The ratio of samples is squared at each step towards a pole, up to this factor from logarithms.
MOST_SLOWING = 256
# A scale that grows by more than this between samples has no limit, and so counts as 0.
STEADY_SCALE = 4


class Step(NamedTuple):
    """One argument's part in a direction: at depth s it moves by weight·2^−(s + lag·span)."""

    weight: float
    lag: float


# The weight of an argument that leaves 0 alone. It is no power of 2, on which a formula may jump.
OWN_SIDE = 1009 / 1024


def directions(n_args: int) -> list[list[Step]]:
    """Return directions in which any two arguments take all pairs of signs, and unlike sizes."""
    found: list[list[Step]] = []
    for pattern in range(1 + max((n_args - 1).bit_length(), 1)):
        for side in (1, -1):
            steps = []
            for k in range(n_args):
                rank = k if pattern % 2 == 0 else n_args - 1 - k
                # No two weights are in a simple ratio, so that no direction is a special one.
                weight = (1009 + 373 * rank + 61 * rank**2 + 97 * len(found)) / 1024
                sign = -side if (2 * k >> pattern) & 1 else side
                lag = (k if side > 0 else n_args - 1 - k) / max(n_args - 1, 1)
                steps.append(Step(sign * weight, lag if pattern == 1 else 0.0))
            found.append(steps)
    return found


def span_of_constants(outputs: Sequence[Node]) -> int:
    """Return the bits of the longest numerator or denominator, but for those in estimates."""
    estimates = {node for node in ancestry(outputs) if node.op == "estimate"}
    numbers = (node.detail for node in ancestry(outputs, estimates) if node.op == "number")
    return max((n.bit_length() for x in numbers for n in x.as_integer_ratio()), default=0)
