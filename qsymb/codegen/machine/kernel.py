"""Vector machine code, through llvmlite, the compiler under Numba.

The graph is already typed and in single-assignment form, so it goes straight to LLVM. That takes
milliseconds where inferring the types of thousands of Python statements takes minutes.

A program is cut into short functions, which hand their values on through slots in the caller's
workspace. So the stack stays small, and compiling takes linear time, however long the program.
"""

import ctypes
import struct
import weakref
from collections.abc import Iterator, Sequence
from functools import cache
from types import ModuleType
from typing import Any

from qsymb.codegen.graph.functions import FUNCTIONS
from qsymb.codegen.graph.nodes import BOOLEAN, Node, ancestry
from qsymb.codegen.graph.schedule import Block, schedule
from qsymb.codegen.machine.vector_math import vectorised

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
# Operations in one function. LLVM takes more than linear time in this, and the stack holds them.
SEGMENT = 1500
ATTRIBUTES = 'attributes #0 = { nounwind "probe-stack"="inline-asm" }'


@cache
def _llvm() -> ModuleType:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding


@cache
def lanes() -> int:
    """Return how many points machine code takes at once."""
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

    def __init__(self, fuses: bool = True) -> None:
        self.fuses = fuses
        self.width = width = lanes()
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


def _segments(blocks: Sequence[Block]) -> Iterator[list[Block]]:
    """Group the blocks, and cut the long ones, into runs of at most SEGMENT operations."""
    run: list[Block] = []
    room = SEGMENT
    for block in blocks:
        start = 0
        while start < len(block.nodes):
            nodes = block.nodes[start : start + room]
            run.append(Block(block.when, nodes, []))
            start, room = start + len(nodes), room - len(nodes)
            if not room:
                yield run
                run, room = [], SEGMENT
    yield run


def _straight_line(
    assembly: Assembly, outputs: Sequence[Node], n_args: int
) -> tuple[list[str], int]:
    """Return functions that go from the first slots, the arguments, to the outputs after them.

    The number of slots in use comes second.
    """
    segments = list(_segments(schedule(outputs)[0]))
    # Each value's last reader, as (segment, block).
    last_read: dict[Node, tuple[int, int]] = {}
    for n, segment in enumerate(segments):
        for m, block in enumerate(segment):
            tests = [test for test, _ in block.when]
            last_read |= dict.fromkeys([*tests, *(a for x in block.nodes for a in x.args)], (n, m))
    last_read |= dict.fromkeys(outputs, (len(segments) - 1, len(segments[-1])))
    assembly.places = {x: ("%slots", x.detail) for x in ancestry(outputs) if x.op == "arg"}
    functions, count = [], n_args + len(outputs)
    free_after: list[list[int]] = [[] for _ in segments]
    free: list[int] = []
    for n, segment in enumerate(segments):
        for m, block in enumerate(segment):
            results = [node for node in block.nodes if last_read[node] > (n, m)]
            assembly.block(Block(block.when, block.nodes, results))
            for node in results:
                if last_read[node][0] > n:
                    slot, count = (free.pop(), count) if free else (count, count + 1)
                    assembly.places[node] = "%slots", slot
                    assembly.store(node, ("%slots", slot))
                    free_after[last_read[node][0]].append(slot)
        free += free_after[n]
        if segment is segments[-1]:
            for position, node in enumerate(outputs):
                assembly.store(node, ("%slots", n_args + position))
        functions.append(assembly.finish(f"@segment{n}(ptr noalias %slots)"))
    return functions, count


def _each_lane(template: str) -> str:
    return "\n".join(template.replace("#", str(lane)) for lane in range(lanes()))


def loop_over_points(body: str, definitions: Sequence[str], n_args: int, n_outputs: int) -> str:
    """Return a module whose `kernel` runs `body` on %slots, for some points at a time.

    The arguments are in the first slots. The body leaves the outputs after them, and then a mask.
    Lanes past the last point repeat it, so there is no separate loop for the remainder.
    """
    width = lanes()
    return _KERNEL.format(
        definitions="\n".join([*definitions, ATTRIBUTES]),
        body=body,
        width=width,
        real=f"<{width} x double>",
        mask=f"<{width} x i1>",
        size=8 * width,
        n_args=n_args,
        n_outputs=n_outputs,
        flag=n_args + n_outputs,
        points=_each_lane(
            "%wanted# = add i64 %first, #\n"
            "%point# = call i64 @llvm.smin.i64(i64 %wanted#, i64 %last)\n"
            f"%row# = getelementptr [{n_outputs} x double], ptr %out, i64 %point#"
        ),
        gather=_each_lane(
            "%step# = mul i64 %point#, %stride\n"
            "%source# = getelementptr i8, ptr %start, i64 %step#\n"
            "%x# = load double, ptr %source#, align 1\n"
            "%into# = getelementptr double, ptr %argument, i64 #\n"
            "store double %x#, ptr %into#"
        ),
        scatter=_each_lane(
            "%from# = getelementptr double, ptr %result, i64 #\n"
            "%y# = load double, ptr %from#\n"
            "%entry# = getelementptr double, ptr %row#, i64 %j\n"
            "store double %y#, ptr %entry#"
        ),
    )


_KERNEL = """
{definitions}
declare i64 @llvm.smin.i64(i64, i64)
define i64 @kernel(i64 %base, ptr %layout, i64 %n, ptr %out, ptr %flags) #0 {{
begin:
%address = ptrtoint ptr %flags to i64
%past = add i64 %address, %n
%padded = add i64 %past, 128
%aligned = and i64 %padded, -64
%slots = inttoptr i64 %aligned to ptr
%last = sub i64 %n, 1
br label %loop
loop:
%first = phi i64 [0, %begin], [%next, %flag]
%before = phi i{width} [0, %begin], [%seen, %flag]
%next = add i64 %first, {width}
%full = icmp sle i64 %next, %n
{points}
br label %read
read:
%k = phi i64 [0, %loop], [%k1, %adjacent], [%k1, %apart]
%k1 = add i64 %k, 1
%unread = icmp slt i64 %k, {n_args}
br i1 %unread, label %column, label %compute
column:
%offset_at = getelementptr [2 x i64], ptr %layout, i64 %k, i64 0
%stride_at = getelementptr [2 x i64], ptr %layout, i64 %k, i64 1
%offset = load i64, ptr %offset_at
%stride = load i64, ptr %stride_at
%located = add i64 %base, %offset
%start = inttoptr i64 %located to ptr
%argument = getelementptr {real}, ptr %slots, i64 %k
%dense = icmp eq i64 %stride, 8
%together = and i1 %dense, %full
br i1 %together, label %adjacent, label %apart
adjacent:
%source = getelementptr double, ptr %start, i64 %first
%x = load {real}, ptr %source, align 1
store {real} %x, ptr %argument
br label %read
apart:
{gather}
br label %read
compute:
{body}
%results = getelementptr {real}, ptr %slots, i64 {n_args}
br label %write
write:
%j = phi i64 [0, %compute], [%j1, %write]
%j1 = add i64 %j, 1
%result = getelementptr {real}, ptr %results, i64 %j
{scatter}
%unwritten = icmp slt i64 %j1, {n_outputs}
br i1 %unwritten, label %write, label %flag
flag:
%mask_at = getelementptr {real}, ptr %slots, i64 {flag}
%mask = load {mask}, ptr %mask_at
%bytes = zext {mask} %mask to <{width} x i8>
%flags_at = getelementptr i8, ptr %flags, i64 %first
store <{width} x i8> %bytes, ptr %flags_at, align 1
%bits = bitcast {mask} %mask to i{width}
%seen = or i{width} %before, %bits
%more = icmp slt i64 %next, %n
br i1 %more, label %loop, label %done
done:
%any = zext i{width} %seen to i64
ret i64 %any
}}
"""
# flagged = kernel(base, layout, n_points, out, workspace), for at least one point. For each
# argument, `layout` holds the offset of its first value from `base` and then its stride, in bytes.
# The workspace begins with a byte for each point, its flag.
SIGNATURE = ctypes.CFUNCTYPE(
    ctypes.c_int64,
    ctypes.c_int64,
    ctypes.c_void_p,
    ctypes.c_int64,
    ctypes.c_void_p,
    ctypes.c_void_p,
)


def workspace_bytes(n_slots: int) -> int:
    """Return how much workspace a kernel needs after its flags."""
    return 128 + 8 * lanes() * n_slots


def compile_kernel(outputs: Sequence[Node], flag: Node, n_args: int) -> tuple[Any, int]:
    """Return a function of the SIGNATURE, and its `workspace_bytes`."""
    assembly = Assembly()
    functions, n_slots = _straight_line(assembly, vectorised([*outputs, flag]), n_args)
    body = "\n".join(f"call void @segment{n}(ptr %slots)" for n in range(len(functions)))
    definitions = [*assembly.declarations.values(), *functions]
    text = loop_over_points(body, definitions, n_args, len(outputs))
    return link(text, "kernel", SIGNATURE), workspace_bytes(n_slots)
