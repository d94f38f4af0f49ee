"""What became of each operator of the model, and of each of its tensors."""

from tmbench.check.promise import Promise, Shown
from tmbench.compiler.code import steps
from tmbench.compiler.lowering import Origin
from tmbench.compiler.program import Program
from tmbench.results import Layer


def layers_of(program: Program) -> tuple[Layer, ...]:
    """Lists the main subgraph's operators, and then those of each subgraph that it can call."""
    kernels: dict[Origin, str] = {}
    fused: dict[Origin, int] = {}
    subgraphs = {0}
    for step in steps(program.statements):
        first, *others = step.origins
        if step.kernel:
            kernels.setdefault(first, step.kernel)
        fused |= dict.fromkeys(others, first.operator)
        subgraphs.add(step.enters or 0)

    def layer(origin: Origin, op: str) -> Layer:
        idle = "fused" if origin in fused else "look-up table" if op == "TFLM_DECODE" else "folded"
        return Layer(
            index=origin.operator,
            subgraph=origin.subgraph,
            op=op,
            kernel=kernels.get(origin, idle),
            fused_into=None if origin in kernels else fused.get(origin),
            removed_macs=None if origin.subgraph else program.removed_macs.get(origin.operator),
        )

    return tuple(
        layer(Origin(number, index), operator.name)
        for number in sorted(subgraphs)
        for index, operator in enumerate(program.graph.subgraphs[number].operators)
    )


def promise_of(program: Program) -> Promise:
    return {
        (source.subgraph, source.tensor): Shown(
            trace.in_parts or source.channels is not None, source.channels
        )
        for step in steps(program.statements)
        for trace in step.traces
        for source in [trace.source]
    }
