"""Finds which nodes of an ONNX graph matter, in which order, and which of them give constants."""

import graphlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import onnx

from tmbench.onnx_reader.document import OWN_DOMAINS, Damaged

_OF_SHAPES = ("Shape", "Size", "EyeLike")  # the input's values do not matter
_RANDOM = ("Random", "Bernoulli", "Multinomial")


def kind_of(node: onnx.NodeProto) -> str:
    return node.op_type if node.domain in OWN_DOMAINS else f"{node.domain}.{node.op_type}"


def name_of(node: onnx.NodeProto) -> str:
    """A node without a name goes by its output's."""
    return node.name or next(filter(None, node.output), node.op_type)


def described(node: onnx.NodeProto) -> str:
    return f"{kind_of(node)[:100]} {name_of(node)[:200]!r}"


def branches(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (attribute.g for attribute in node.attribute if attribute.HasField("g"))


def defined_in(graph: onnx.GraphProto) -> set[str]:
    return {
        *(value.name for value in graph.input),
        *(tensor.name for tensor in graph.initializer),
        *(name for node in graph.node for name in node.output if name),
    }


def read_by(node: onnx.NodeProto) -> list[str]:
    """Lists the node's inputs, and the outer values that its branches use."""
    names = [name for name in node.input if name]
    for graph in branches(node):
        inner = [name for part in graph.node for name in read_by(part)]
        names += {*inner, *(value.name for value in graph.output)} - defined_in(graph)
    return names


def needed_for(graph: onnx.GraphProto, outputs: Iterable[str]) -> list[onnx.NodeProto]:
    """Lists the nodes that these values depend on, each after the nodes that it reads."""
    nodes = list(graph.node)
    given = {value.name for value in graph.input} | {tensor.name for tensor in graph.initializer}
    makers: dict[str, int] = {}
    for at, node in enumerate(nodes):
        for name in filter(None, node.output):
            if makers.setdefault(name, at) != at or name in given:
                raise Damaged(f"the value {name!r} is written twice")

    def makers_of(names: Iterable[str]) -> set[int]:
        if missing := [name for name in names if name not in makers and name not in given]:
            raise Damaged(f"nothing computes the value {missing[0]!r}")
        return {makers[name] for name in names if name in makers}

    before: dict[int, set[int]] = {}
    waiting = list(makers_of(list(outputs)))
    while waiting:
        if (at := waiting.pop()) not in before:
            before[at] = makers_of(read_by(nodes[at]))
            waiting += before[at]
    if all(other < at for at, others in before.items() for other in others):
        return [nodes[at] for at in sorted(before)]
    try:
        return [nodes[at] for at in graphlib.TopologicalSorter(before).static_order()]
    except graphlib.CycleError as cycle:
        raise Damaged(f"{described(nodes[cycle.args[1][0]])} depends on itself") from None


def computed_values(nodes: Sequence[onnx.NodeProto], inputs: Iterable[str]) -> set[str]:
    """Finds the values that differ from one inference to the next. The rest are constants."""
    computed = set(inputs)
    for node in nodes:
        read = node.input[:1] if node.op_type == "CastLike" else read_by(node)
        varies = kind_of(node) not in _OF_SHAPES and not computed.isdisjoint(read)
        if varies or node.op_type.startswith(_RANDOM):
            computed.update(filter(None, node.output))
    return computed


def submodel(
    model: onnx.ModelProto,
    nodes: Sequence[onnx.NodeProto],
    outputs: Collection[str],
    cuts: Mapping[str, onnx.ValueInfoProto] | None = None,
) -> onnx.ModelProto:
    """Makes a model with only these nodes and outputs, and with no shapes but the inputs'.

    Each value in `cuts` becomes an input. What its node computes is then named by `recomputed`.
    """
    cuts = cuts or {}
    part = onnx.ModelProto(ir_version=max(model.ir_version, 4), opset_import=model.opset_import)
    graph, read = part.graph, {*outputs, *(name for node in nodes for name in read_by(node))}
    graph.name = "model"
    graph.node.extend(nodes)
    for node in graph.node:
        node.output[:] = [recomputed(name) if name in cuts else name for name in node.output]
    graph.initializer.extend(t for t in model.graph.initializer if t.name in read)
    graph.input.extend([*real_inputs(model.graph), *cuts.values()])
    graph.output.extend(
        onnx.ValueInfoProto(name=recomputed(name) if name in cuts else name) for name in outputs
    )
    return part


def recomputed(name: str) -> str:
    return f"{name} (on equal inputs)"


def real_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Lists the inputs without the weights, which older exporters put among them."""
    weights = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def with_branches_taken(model: onnx.ModelProto, conditions: Mapping[str, bool]) -> onnx.ModelProto:
    """Replaces each If on one of these conditions by the nodes of the branch that it takes."""
    result = onnx.ModelProto()
    result.CopyFrom(model)
    result.graph.ClearField("node")
    for node in model.graph.node:
        if kind_of(node) != "If" or not node.input or node.input[0] not in conditions:
            result.graph.node.append(node)
            continue
        wanted = "then_branch" if conditions[node.input[0]] else "else_branch"
        branch = onnx.GraphProto()
        for attribute in node.attribute:
            if attribute.name == wanted:
                branch.CopyFrom(attribute.g)
        if len(branch.output) != len(node.output):
            raise Damaged(f"a branch of {described(node)} does not give its outputs")
        # Two branches may use the same names.
        _rename(branch, {name: f"{node.output[0]}/{name}" for name in defined_in(branch)})
        result.graph.initializer.extend(branch.initializer)
        result.graph.node.extend(branch.node)
        for inner, outer in zip(branch.output, node.output, strict=True):
            result.graph.node.append(onnx.helper.make_node("Identity", [inner.name], [outer]))
    return result


def _rename(graph: onnx.GraphProto, names: Mapping[str, str]) -> None:
    for value in graph.output:
        value.name = names.get(value.name, value.name)
    for tensor in graph.initializer:
        tensor.name = names.get(tensor.name, tensor.name)
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
        for inner in branches(node):
            _rename(inner, names)
