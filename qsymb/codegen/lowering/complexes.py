"""Complex values of real arguments, as pairs of real nodes.

Branches are SymPy's principal ones: the negative real axis belongs to the upper half plane.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from qsymb.codegen.graph.nodes import Node


@dataclass(frozen=True)
class Complex:
    """The value real + i·imag. Results with no imaginary part stay pairs until `of` sees them."""

    real: Node
    imag: Node

    @staticmethod
    def of(real: Node, imag: Node) -> Value:
        return real if imag is real.graph.zero else Complex(real, imag)

    @staticmethod
    def lift(value: Value) -> Complex:
        return value if isinstance(value, Complex) else Complex(value, value.graph.zero)

    @staticmethod
    def select(condition: Node, if_true: Value, if_false: Value) -> Value:
        a, b = Complex.lift(if_true), Complex.lift(if_false)
        return Complex.of(condition.select(a.real, b.real), condition.select(a.imag, b.imag))

    def _operand(self, other: Any) -> Complex:
        return other if isinstance(other, Complex) else self.lift(self.real.graph.node(other))

    def __add__(self, other: Any) -> Complex:
        other = self._operand(other)
        return Complex(self.real + other.real, self.imag + other.imag)

    def __mul__(self, other: Any) -> Complex:
        other = self._operand(other)
        return Complex(
            self.real * other.real - self.imag * other.imag,
            self.real * other.imag + self.imag * other.real,
        )

    def __truediv__(self, other: Any) -> Complex:
        other = self._operand(other)
        if other.imag is self.real.graph.zero:
            return Complex(self.real / other.real, self.imag / other.real)
        return self * other.conjugate() / other.norm()

    def __pow__(self, exponent: int) -> Complex:
        if exponent < 0:
            return self._operand(1) / self**-exponent
        result = self._operand(1)
        for bit in f"{exponent:b}":
            result = result * result * self if bit == "1" else result * result
        return result

    def conjugate(self) -> Complex:
        return Complex(self.real, -self.imag)

    def norm(self) -> Node:
        return self.real * self.real + self.imag * self.imag

    def turned(self, quarters: int) -> Complex:
        """Return this value times i or −i."""
        return Complex(-quarters * self.imag, quarters * self.real)

    def exp(self) -> Complex:
        return Complex(self.imag.call("cos"), self.imag.call("sin")) * _exp(self.real)

    def log(self) -> Complex:
        return Complex(self.norm().call("log") / 2, self.imag.call("atan2", self.real))

    def sqrt(self) -> Complex:
        """Return the root, with the larger part first so that nothing cancels."""
        a, b = self.real, self.imag
        if b is a.graph.zero:
            return Complex((a < 0).select(0, a.call("sqrt")), (a < 0).select((-a).call("sqrt"), 0))
        radius = self.norm().call("sqrt")
        real = ((radius + a) / 2).call("sqrt")
        imag = ((radius - a) / 2).call("sqrt") * (b < 0).select(-1, 1)
        is_left = a.call("estimate") < 0
        # At 0 both parts vanish, and a limit would have to cross the cut.
        on_right = real.equals(0).select(imag, b / (2 * real))
        return Complex(is_left.select(b / (2 * imag), real), is_left.select(imag, on_right))

    def power(self, exponent: Value) -> Complex:
        if isinstance(exponent, Node) and exponent.op == "number":
            n, root = exponent.detail.as_integer_ratio()
            if root <= 2:
                return (self if root == 1 else self.sqrt()) ** n
        return (self.log() * exponent).exp()

    def hyperbolic(self, first: str, second: str) -> Complex:
        """Return cosh for ("cosh", "sinh") and sinh for the reverse."""
        return Complex(
            self.real.call(first) * self.imag.call("cos"),
            self.real.call(second) * self.imag.call("sin"),
        )


def _exp(x: Node) -> Node:
    return x.graph.one if x is x.graph.zero else x.call("exp")


def _cosh(z: Complex) -> Complex:
    return z.hyperbolic("cosh", "sinh")


def _sinh(z: Complex) -> Complex:
    return z.hyperbolic("sinh", "cosh")


def _tanh(z: Complex) -> Complex:
    return _sinh(z) / _cosh(z)


# The principal values of the inverse functions: DLMF 4.23(iv) and 4.37(iv).
def _asinh(z: Complex) -> Complex:
    return (z + (z * z + 1).sqrt()).log()


def _acosh(z: Complex) -> Complex:
    return (z + (z + 1).sqrt() * (z + -1).sqrt()).log()


def _atanh(z: Complex) -> Complex:
    return ((z + 1).log() + (z * -1 + 1).log() * -1) / 2


def _turned(function: Callable[[Complex], Complex]) -> Callable[[Complex], Complex]:
    """Return z ↦ −i f(iz), which makes sin of sinh, and so on."""
    return lambda z: function(z.turned(1)).turned(-1)


Value = Node | Complex

COMPLEX_RULES: dict[str, Callable[..., Value]] = {
    "re": lambda z: z.real,
    "im": lambda z: z.imag,
    "conjugate": Complex.conjugate,
    "Abs": lambda z: z.norm().call("sqrt"),
    "arg": lambda z: z.log().imag,
    "exp": Complex.exp,
    "log": Complex.log,
    "cosh": _cosh,
    "sinh": _sinh,
    "tanh": _tanh,
    "cos": lambda z: _cosh(z.turned(1)),
    "sin": _turned(_sinh),
    "tan": _turned(_tanh),
    "sinc": lambda z: _turned(_sinh)(z) / z,
    "asinh": _asinh,
    "acosh": _acosh,
    "atanh": _atanh,
    "asin": _turned(_asinh),
    "acos": lambda z: _turned(_asinh)(z) * -1 + z.real.graph.make("pi") / 2,
    "atan": _turned(_atanh),
    "acot": lambda z: _turned(_atanh)(z**-1),
    "Pow": Complex.power,
    "UnevaluatedExpr": lambda z: z,
}
