"""What a report says of the ESP32-S3's vector kernels, which are used only when asked for."""

from dataclasses import replace

from tmbench.compiler.ir import all_nodes
from tmbench.compiler.lower import lowered
from tmbench.compiler.program import Program
from tmbench.compiler.schedule.costs import node_cycles
from tmbench.hardware.core import Core

_NOT_RUN = (
    "No real ESP32-S3 has run these vector kernels. Here C++ twins stand in for their "
    "instructions. On the chip, the library's first reset tries each kernel on known values, and "
    "returns an error if they come out wrong."
)


def vector_notes(program: Program, core: Core) -> tuple[str, ...]:
    """Returns the notes. There are none if the model has no use for the vector unit."""
    if core.simd != "pie":
        return ()
    nodes = [node for node in all_nodes(program.candidates.ir.main) if not node.bodies]
    if any(node.cpu.simd == "pie" for node in nodes):
        return (_NOT_RUN,) if any(lowered(node).kernel == "pie" for node in nodes) else ()
    pairs = [(node, replace(node, cpu=replace(node.cpu, simd="pie"))) for node in nodes]
    taken = [(plain, other) for plain, other in pairs if lowered(other).kernel == "pie"]
    if not taken:
        return ()
    saved = sum(max(node_cycles(plain) - node_cycles(other), 0) for plain, other in taken)
    times = program.cycles / max(program.cycles - saved, 1)
    return (
        "This code leaves the ESP32-S3's vector unit unused, so TFLM with ESP-NN is likely to be "
        f"faster. --kernels simd uses it, and by a rough estimate is {times:.1f} times as fast as "
        "this, but no real chip has run those kernels.",
    )
