"""Vector machine code, through llvmlite, the compiler under Numba.

The graph is already typed and in single-assignment form, so it goes straight to LLVM. That takes
milliseconds where inferring the types of thousands of Python statements takes minutes.
"""

import ctypes
import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from qsymb.codegen.functions import FUNCTIONS
from qsymb.codegen.graph import BOOLEAN, Node, ancestry
from qsymb.codegen.schedule import Block, schedule
from qsymb.codegen.vector_math import vectorised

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
INSTRUCTIONS = {"sqrt": "sqrt", "abs": "fabs", "floor": "floor"}
# LLVM's optimising passes take more than linear time in the length of a block.
MAX_OPTIMISED_NODES = 6000

# doubted = kernel(base, layout, n_points, out, flags). For each argument, `layout` holds the offset
# of its first value from `base` and then its stride, both in bytes.
Kernel = ctypes.CFUNCTYPE(
    ctypes.c_int64,
    ctypes.c_int64,
    ctypes.c_void_p,
    ctypes.c_int64,
    ctypes.c_void_p,
    ctypes.c_void_p,
)


class _Assembly:
    """The LLVM text of a loop that takes `width` points at a time.

    Lanes past the last point repeat it, so there is no separate loop for the remainder.
    """

    def __init__(self, width: int) -> None:
        self.width = width
        self.real, self.mask, self.ints, self.pointers = (
            f"<{width} x {kind}>" for kind in ("double", "i1", "i64", "ptr")
        )
        self.lines: list[str] = []
        self.declarations: dict[str, str] = {}
        self.names: dict[Node, str] = {}
        self.label = "loop"

    def emit(self, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def constant(self, kind: str, value: object) -> str:
        return f"splat ({kind} {value})"

    def spread(self, scalar: str) -> str:
        first = self.emit(f"insertelement {self.ints} poison, i64 {scalar}, i32 0")
        every = f"<{self.width} x i32> zeroinitializer"
        return self.emit(f"shufflevector {self.ints} {first}, {self.ints} poison, {every}")

    def kind(self, node: Node) -> str:
        return self.mask if node.op in BOOLEAN else self.real

    def value(self, node: Node) -> str:
        if node in self.names:
            return self.names[node]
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
            # Only Horner steps are fused: elsewhere a·b − c·d must stay 0 when the products agree.
            is_step = node.op in ("add", "sub") and any(arg.op == "number" for arg in node.args)
            fused = " contract" if is_step or node.op == "mul" else ""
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
        if block.guard:
            taken = every = self.constant("i1", "true")
            for test, wanted in block.guard:
                mask = self.value(test) if wanted else self.emit(f"xor {self.typed(test)}, {every}")
                taken = self.emit(f"and {self.mask} {taken}, {mask}")
            self.lines += [f"br i1 {self.any(taken)}, label %{branch}, label %after.{branch}"]
            self.lines += [f"{branch}:"]
        for node in block.nodes:
            self.names[node] = self.emit(self.instruction(node))
        if block.guard:
            self.label = f"after.{branch}"
            self.lines += [f"br label %{self.label}", f"{self.label}:"]
            for node in block.results:
                sources = f"[{self.names[node]}, %{branch}], [zeroinitializer, %{before}]"
                self.names[node] = self.emit(f"phi {self.kind(node)} {sources}")

    def either(self, test: str, fast: Callable[[], str], general: Callable[[], str]) -> str:
        """Branch on a scalar, and return the list of sources for a phi of the two results."""
        name = f"choice{len(self.lines)}"
        self.lines.append(f"br i1 {test}, label %{name}.fast, label %{name}.general")
        sources = []
        for side, emit in (("fast", fast), ("general", general)):
            self.lines.append(f"{name}.{side}:")
            sources.append(f"[{emit()}, %{name}.{side}]")
            self.lines.append(f"br label %{name}")
        self.lines.append(f"{name}:")
        self.label = name
        return ", ".join(sources)

    def masked(self, access: str, start: str, offsets: str, value: str) -> str:
        """Return a gather or a scatter of all lanes, at offsets in bytes."""
        places = self.emit(f"getelementptr i8, ptr {start}, {self.ints} {offsets}")
        where = [(self.pointers, places), ("i32", "1"), (self.mask, self.constant("i1", "true"))]
        name = f"llvm.masked.{access}.v{self.width}f64.v{self.width}p0"
        if access == "gather":
            return self.call(self.real, name, *where, (self.real, value))
        return self.call("void", name, (self.real, value), *where)

    def load(self, position: int, index: str) -> str:
        offset, stride = (
            self.emit(f"load i64, ptr {self.emit(f'getelementptr i64, ptr %layout, i64 {n}')}")
            for n in (2 * position, 2 * position + 1)
        )
        start = self.emit(f"inttoptr i64 {self.emit(f'add i64 %base, {offset}')} to ptr")

        def adjacent() -> str:
            place = self.emit(f"getelementptr double, ptr {start}, i64 %first")
            return self.emit(f"load {self.real}, ptr {place}, align 1")

        def apart() -> str:
            offsets = self.emit(f"mul {self.ints} {index}, {self.spread(stride)}")
            return self.emit(self.masked("gather", start, offsets, "zeroinitializer"))

        is_adjacent = self.emit(f"and i1 %full, {self.emit(f'icmp eq i64 {stride}, 8')}")
        return self.emit(f"phi {self.real} {self.either(is_adjacent, adjacent, apart)}")

    def store(self, outputs: Sequence[Node], index: str) -> None:
        def adjacent() -> str:
            place = self.emit("getelementptr double, ptr %out, i64 %first")
            self.lines.append(f"store {self.typed(outputs[0])}, ptr {place}, align 8")
            return ""

        def apart() -> str:
            row = self.constant("i64", 8 * len(outputs))
            offsets = self.emit(f"mul {self.ints} {index}, {row}")
            for position, node in enumerate(outputs):
                start = self.emit(f"getelementptr double, ptr %out, i64 {position}")
                self.lines.append(self.masked("scatter", start, offsets, self.value(node)))
            return ""

        self.either("%full" if len(outputs) == 1 else "false", adjacent, apart)

    def module(self, outputs: Sequence[Node], doubt: Node) -> str:
        width, ints = self.width, self.ints
        lanes = ", ".join(f"i64 {lane}" for lane in range(width))
        wanted = self.emit(f"add {ints} {self.spread('%first')}, <{lanes}>")
        last = self.spread(self.emit("sub i64 %n, 1"))
        index = self.emit(self.call(ints, f"llvm.smin.v{width}i64", (ints, wanted), (ints, last)))
        for node in ancestry([*outputs, doubt]):
            if node.op == "arg":
                self.names[node] = self.load(node.detail, index)
        for block in schedule([*outputs, doubt])[0]:
            self.block(block)
        self.store(outputs, index)
        found = self.any(self.value(doubt))
        return _MODULE.format(
            declarations="\n".join(self.declarations.values()),
            body="\n".join(self.lines),
            doubt=self.typed(doubt),
            found=found,
            width=width,
            label=self.label,
        )


_MODULE = """
{declarations}
define i64 @kernel(i64 %base, ptr %layout, i64 %n, ptr %out, ptr %flags) #0 {{
entry:
br label %loop
loop:
%first = phi i64 [0, %entry], [%next, %{label}]
%before = phi i1 [false, %entry], [%doubted, %{label}]
%next = add i64 %first, {width}
%full = icmp sle i64 %next, %n
{body}
%bytes = zext {doubt} to <{width} x i8>
%place = getelementptr i8, ptr %flags, i64 %first
store <{width} x i8> %bytes, ptr %place, align 1
%doubted = or i1 %before, {found}
%more = icmp slt i64 %next, %n
br i1 %more, label %loop, label %done
done:
%result = zext i1 %doubted to i64
ret i64 %result
}}
attributes #0 = {{ nounwind "probe-stack"="inline-asm" }}
"""
# `flags` needs this many bytes past its last point.
PADDING = 8


@cache
def _llvm() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding


def compile_kernel(outputs: Sequence[Node], doubt: Node) -> Any:
    """Return a `Kernel` that writes the outputs and `doubt` of at least one point."""
    llvm = _llvm()
    *outputs, doubt = vectorised([*outputs, doubt])
    features = llvm.get_host_cpu_features()
    assembly = _Assembly(8 if features.get("avx512f") else 4)
    module = llvm.parse_assembly(assembly.module(outputs, doubt), llvm.create_context())
    target = llvm.Target.from_default_triple().create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=features.flatten(),
        opt=1 if len(assembly.names) <= MAX_OPTIMISED_NODES else 0,
        jit=True,
    )
    engine = llvm.create_mcjit_compiler(module, target)
    engine.finalize_object()
    kernel: Any = Kernel(engine.get_function_address("kernel"))
    kernel.engine = engine  # It owns the code.
    return kernel
