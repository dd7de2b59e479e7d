"""A program as a machine-code loop over points.

A program is cut into short functions, which hand their values on through slots in the caller's
workspace. So the stack stays small, and compiling takes linear time, however long the program.
"""

import ctypes
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from qsymb.codegen.graph.nodes import Node, ancestry, rewrite
from qsymb.codegen.graph.schedule import Block, schedule
from qsymb.codegen.machine.assembly import ATTRIBUTES, Assembly, lanes, link
from qsymb.codegen.machine.vector_math import vectorised

# Operations in one function. LLVM takes more than linear time in this, and the stack holds them.
SEGMENT = 2500
# A program this short waits on its own results, so it takes two registers of points at once.
SHORT = 400
# Up to so many outputs are put in rows by shuffling vectors, and more of them one at a time.
MOST_SHUFFLED = 9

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


class MachineCode(NamedTuple):
    """A function of the SIGNATURE, and the bytes of workspace that it needs after the flags."""

    run: Callable[..., int]
    workspace: int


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
    assembly: Assembly, outputs: Sequence[Node], n_args: int, name: str
) -> tuple[list[str], int]:
    """Return functions that go from the first slots, the arguments, to the outputs after them.

    The one called `name` runs them all. The number of slots in use comes second.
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
        functions.append(assembly.finish(f"@{name}{n}(ptr noalias %slots)"))
    assembly.lines += [f"call void @{name}{n}(ptr %slots)" for n in range(len(segments))]
    functions.append(assembly.finish(f"@{name}(ptr noalias %slots)"))
    return functions, count


def _shuffle(n_outputs: int, width: int) -> str:
    """Return the code that writes the outputs of a full vector of points, row after row."""
    count = n_outputs * width
    order = (f"i32 {j * width + lane}" for lane in range(width) for j in range(n_outputs))
    return _SHUFFLE.format(all=f"<{count} x double>", order=f"<{count} x i32> <{', '.join(order)}>")


def _loop(body: str, n_args: int, n_outputs: int, width: int) -> str:
    """Return the function `kernel`, which runs `body` on %slots for `width` points at a time.

    The arguments are in the first slots. The body leaves the outputs after them, and then a mask.
    Lanes past the last point repeat it, so there is no separate loop for the remainder.
    """
    return _KERNEL.format(
        layout="\n".join(_LAYOUT.format(k=k) for k in range(n_args)),
        read="\n".join(
            _READ.format(k=k, next=k + 1, real=f"<{width} x double>", width=width)
            for k in range(n_args)
        ),
        body=body,
        shuffle=_shuffle(n_outputs, width) if n_outputs <= MOST_SHUFFLED else "br label %write",
        scatter="\n".join(_SCATTER.format(lane=lane, n_outputs=n_outputs) for lane in range(width)),
        gather="\n".join(_GATHER.format(lane=lane) for lane in range(width)),
        width=width,
        real=f"<{width} x double>",
        mask=f"<{width} x i1>",
        n_args=n_args,
        n_outputs=n_outputs,
        flag=n_args + n_outputs,
    )


def _main_test(outputs: Sequence[Node]) -> Node | None:
    """Return the condition by which most outputs are chosen, as that of a cold form is."""
    tests = Counter(node.args[0] for node in outputs if node.op == "select")
    return next((test for test, _ in tests.most_common(1)), None)


def compile_kernel(outputs: Sequence[Node], flag: Node, n_args: int) -> MachineCode:
    nodes = [*outputs, flag]
    versions = {"whole": vectorised(nodes)}
    if (test := _main_test(outputs)) is not None:
        # Stepping over a long branch block by block can cost more than all the rest.
        usual = rewrite(nodes, lambda node, *_: node.graph.false if node is test else None)
        versions |= {"test": vectorised([test]), "usual": vectorised(usual)}
    width = lanes() * (2 if len(ancestry(versions.get("usual", versions["whole"]))) < SHORT else 1)
    assembly = Assembly(width)
    parts = [_straight_line(assembly, version, n_args, name) for name, version in versions.items()]
    functions, n_slots = [text for part, _ in parts for text in part], max(n for _, n in parts)
    body = "call void @whole(ptr %slots)"
    if test is not None:
        assembly.lines.append("call void @test(ptr %slots)")
        mask = assembly.emit(f"load {assembly.mask}, ptr {assembly.place(('%slots', n_args))}")
        assembly.lines += [f"br i1 {assembly.any(mask)}, label %some, label %none", "some:", body]
        assembly.lines += ["ret void", "none:", "call void @usual(ptr %slots)"]
        functions.append(assembly.finish("@either(ptr noalias %slots)"))
        body = "call void @either(ptr %slots)"
    loop = _loop(body, n_args, len(outputs), width)
    text = "\n".join([*assembly.declarations.values(), *functions, ATTRIBUTES, loop])
    return MachineCode(link(text, "kernel", SIGNATURE), 512 + 8 * width * n_slots)


_LAYOUT = """%offset_at{k} = getelementptr [2 x i64], ptr %layout, i64 {k}, i64 0
%stride_at{k} = getelementptr [2 x i64], ptr %layout, i64 {k}, i64 1
%offset{k} = load i64, ptr %offset_at{k}
%stride{k} = load i64, ptr %stride_at{k}
%located{k} = add i64 %base, %offset{k}
%start{k} = inttoptr i64 %located{k} to ptr
%dense{k} = icmp eq i64 %stride{k}, 8"""
_READ = """read{k}:
%argument{k} = getelementptr {real}, ptr %slots, i64 {k}
%together{k} = and i1 %dense{k}, %full
br i1 %together{k}, label %adjacent{k}, label %apart{k}
adjacent{k}:
%source{k} = getelementptr double, ptr %start{k}, i64 %first
%x{k} = load {real}, ptr %source{k}, align 1
store {real} %x{k}, ptr %argument{k}
br label %read{next}
apart{k}:
call void @gather(ptr %argument{k}, ptr %start{k}, i64 %stride{k}, i64 %first, i64 %last)
br label %read{next}"""
_GATHER = """%wanted{lane} = add i64 %first, {lane}
%point{lane} = call i64 @llvm.smin.i64(i64 %wanted{lane}, i64 %last)
%step{lane} = mul i64 %point{lane}, %stride
%source{lane} = getelementptr i8, ptr %start, i64 %step{lane}
%x{lane} = load double, ptr %source{lane}, align 1
%into{lane} = getelementptr double, ptr %argument, i64 {lane}
store double %x{lane}, ptr %into{lane}"""
_SHUFFLE = """%columns = load {all}, ptr %results, align 64
%rows = shufflevector {all} %columns, {all} poison, {order}
store {all} %rows, ptr %first_row, align 1
br label %flag"""
_SCATTER = """%wanted{lane} = add i64 %first, {lane}
%point{lane} = call i64 @llvm.smin.i64(i64 %wanted{lane}, i64 %last)
%from{lane} = getelementptr double, ptr %result, i64 {lane}
%y{lane} = load double, ptr %from{lane}
%entry{lane} = getelementptr [{n_outputs} x double], ptr %out, i64 %point{lane}, i64 %j
store double %y{lane}, ptr %entry{lane}"""
_KERNEL = """
declare i64 @llvm.smin.i64(i64, i64)
define internal void @gather(ptr noalias %argument, ptr %start, i64 %stride, i64 %first, i64 %last)
#0 {{
{gather}
ret void
}}
define i64 @kernel(i64 %base, ptr %layout, i64 %n, ptr %out, ptr %flags) #0 {{
begin:
%address = ptrtoint ptr %flags to i64
%past = add i64 %address, %n
%padded = add i64 %past, 512
%aligned = and i64 %padded, -256
%slots = inttoptr i64 %aligned to ptr
%results = getelementptr {real}, ptr %slots, i64 {n_args}
%last = sub i64 %n, 1
{layout}
br label %loop
loop:
%first = phi i64 [0, %begin], [%next, %flag]
%before = phi i{width} [0, %begin], [%seen, %flag]
%next = add i64 %first, {width}
%full = icmp sle i64 %next, %n
br label %read0
{read}
read{n_args}:
{body}
br i1 %full, label %whole, label %write
whole:
%first_row = getelementptr [{n_outputs} x double], ptr %out, i64 %first
{shuffle}
write:
br label %column
column:
%j = phi i64 [0, %write], [%j1, %column]
%j1 = add i64 %j, 1
%result = getelementptr {real}, ptr %results, i64 %j
{scatter}
%unwritten = icmp slt i64 %j1, {n_outputs}
br i1 %unwritten, label %column, label %flag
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
