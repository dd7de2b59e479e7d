"""Vector machine code, through llvmlite, the compiler under Numba.

The graph is already typed and in single-assignment form, so it goes straight to LLVM. That takes
milliseconds where inferring the types of thousands of Python statements takes minutes.
"""

import struct
import weakref
from functools import cache
from types import ModuleType
from typing import Any

from qsymb.codegen.graph.functions import FUNCTIONS
from qsymb.codegen.graph.nodes import BOOLEAN, Node
from qsymb.codegen.graph.schedule import Block

BINARY = {
    "add": "fadd",
    "sub": "fsub",
    "mul": "fmul",
    "div": "fdiv",
    "lt": "fcmp olt",
    "le": "fcmp ole",
    "eq": "fcmp oeq",
    "and": "and",
    "or": "or",
}
INSTRUCTIONS = {"sqrt": "sqrt", "abs": "fabs", "floor": "floor", "fma": "fma"}
ATTRIBUTES = 'attributes #0 = { nounwind alignstack=64 "probe-stack"="inline-asm" }'


@cache
def _llvm() -> ModuleType:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding


@cache
def lanes() -> int:
    """Return how many doubles fit in a vector register."""
    return 8 if _llvm().get_host_cpu_features().get("avx512f") else 4


def _release(engine: Any, context: Any) -> None:
    engine.close()
    context.close()


def link(text: str, name: str, signature: Any) -> Any:
    """Compile LLVM text, and return one function. The code lives as long as that does."""
    llvm = _llvm()
    context = llvm.create_context()
    target = llvm.Target.from_default_triple().create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=llvm.get_host_cpu_features().flatten(),
        opt=1,
        jit=True,
    )
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text, context), target)
    engine.finalize_object()
    function = signature(engine.get_function_address(name))
    # The collector frees a cycle in any order, but an engine must go before its context.
    weakref.finalize(function, _release, engine, context).atexit = False
    return function


class Assembly:
    """The LLVM text of functions on vectors, written one function after another.

    `places` says where each value that outlives its function is kept: a pointer, and a slot there.
    """

    def __init__(self, width: int, fuses: bool = True) -> None:
        self.fuses = fuses
        self.width = width
        self.real, self.mask, self.ints = (
            f"<{width} x {kind}>" for kind in ("double", "i1", "i64")
        )
        self.declarations: dict[str, str] = {}
        self.places: dict[Node, tuple[str, int]] = {}
        self.lines: list[str] = []
        self.names: dict[Node, str] = {}
        self.label = "entry"

    def finish(self, head: str) -> str:
        """Return the function that has been written, and begin the next."""
        lines, self.lines, self.names, self.label = self.lines, [], {}, "entry"
        return "\n".join([f"define internal void {head} #0 {{", "entry:", *lines, "ret void", "}"])

    def place(self, where: tuple[str, int]) -> str:
        return self.emit(f"getelementptr {self.real}, ptr {where[0]}, i64 {where[1]}")

    def store(self, node: Node, where: tuple[str, int]) -> None:
        self.lines.append(f"store {self.typed(node)}, ptr {self.place(where)}")

    def emit(self, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def constant(self, kind: str, value: object) -> str:
        return f"splat ({kind} {value})"

    def kind(self, node: Node) -> str:
        return self.mask if node.op in BOOLEAN else self.real

    def value(self, node: Node) -> str:
        if node in self.names:
            return self.names[node]
        if node in self.places:
            return self.emit(f"load {self.kind(node)}, ptr {self.place(self.places[node])}")
        if node.op in BOOLEAN:
            return self.constant("i1", node.op)
        number = float(node.detail if node.op == "number" else node.op)
        return self.constant("double", f"0x{struct.pack('>d', number).hex()}")

    def typed(self, node: Node) -> str:
        return f"{self.kind(node)} {self.value(node)}"

    def call(self, result: str, name: str, *args: tuple[str, str]) -> str:
        self.declarations.setdefault(
            name, f"declare {result} @{name}({', '.join(kind for kind, _ in args)})"
        )
        return f"call {result} @{name}({', '.join(map(' '.join, args))})"

    def any(self, mask: str) -> str:
        bits = self.emit(f"bitcast {self.mask} {mask} to i{self.width}")
        return self.emit(f"icmp ne i{self.width} {bits}, 0")

    def lanewise(self, function: str, count: int) -> str:
        """Define the vector form of a function of the C library, and return its name."""
        lines = []
        for lane in range(self.width):
            lines += [
                f"%a{n}.{lane} = extractelement {self.real} %a{n}, i32 {lane}" for n in range(count)
            ]
        result = "poison"
        for lane in range(self.width):
            args = [("double", f"%a{n}.{lane}") for n in range(count)]
            lines.append(f"%s{lane} = {self.call('double', function, *args)}")
            lines.append(
                f"%r{lane} = insertelement {self.real} {result}, double %s{lane}, i32 {lane}"
            )
            result = f"%r{lane}"
        name = f"vector.{function}"
        parameters = ", ".join(f"{self.real} %a{n}" for n in range(count))
        head = f"define internal {self.real} @{name}({parameters}) #0 {{"
        self.declarations[name] = "\n".join([head, *lines, f"ret {self.real} {result}", "}"])
        return name

    def from_bits(self, node: Node) -> str:
        """Return ⌊log₂ x⌋ or 2ˣ. A whole number added to 2⁵² is the low bits of the sum."""
        real, ints, shift = self.real, self.ints, self.constant("i64", 52)
        offset = self.value(node.graph.node(2**52 + 1023))
        if node.op == "power2":
            moved = self.emit(f"fadd {self.typed(node.args[0])}, {offset}")
            bits = self.emit(f"bitcast {real} {moved} to {ints}")
            return f"bitcast {ints} {self.emit(f'shl {ints} {bits}, {shift}')} to {real}"
        bits = self.emit(f"bitcast {self.typed(node.args[0])} to {ints}")
        bits = self.emit(f"lshr {ints} {bits}, {shift}")
        bits = self.emit(f"or {ints} {bits}, {self.constant('i64', (1023 + 52) << 52)}")
        return f"fsub {real} {self.emit(f'bitcast {ints} {bits} to {real}')}, {offset}"

    def instruction(self, node: Node) -> str:
        if node.op in BINARY:
            fused = " contract" if self.fuses and node.op in ("add", "sub", "mul") else ""
            return (
                f"{BINARY[node.op]}{fused} {self.typed(node.args[0])}, {self.value(node.args[1])}"
            )
        if node.op == "neg":
            return f"fneg {self.typed(node.args[0])}"
        if node.op == "not":
            return f"xor {self.typed(node.args[0])}, {self.constant('i1', 'true')}"
        if node.op == "select":
            return f"select {', '.join(map(self.typed, node.args))}"
        if node.op in ("exponent", "power2"):
            return self.from_bits(node)
        if node.op in INSTRUCTIONS:
            name = f"llvm.{INSTRUCTIONS[node.op]}.v{self.width}f64"
        else:
            name = self.lanewise(str(FUNCTIONS[node.op].c), len(node.args))
        return self.call(self.real, name, *((self.real, self.value(arg)) for arg in node.args))

    def block(self, block: Block) -> None:
        before, branch = self.label, f"branch{len(self.lines)}"
        if block.when:
            taken = every = self.constant("i1", "true")
            for test, wanted in block.when:
                mask = self.value(test) if wanted else self.emit(f"xor {self.typed(test)}, {every}")
                taken = self.emit(f"and {self.mask} {taken}, {mask}")
            self.lines += [f"br i1 {self.any(taken)}, label %{branch}, label %after.{branch}"]
            self.lines += [f"{branch}:"]
        for node in block.nodes:
            self.names[node] = self.emit(self.instruction(node))
        if block.when:
            self.label = f"after.{branch}"
            self.lines += [f"br label %{self.label}", f"{self.label}:"]
            for node in block.results:
                sources = f"[{self.names[node]}, %{branch}], [zeroinitializer, %{before}]"
                self.names[node] = self.emit(f"phi {self.kind(node)} {sources}")
