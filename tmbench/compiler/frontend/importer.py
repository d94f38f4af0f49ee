"""Turns a model's operators into nodes, noting every obstacle instead of stopping at one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from tmbench.compiler.frontend.diagnosis import diagnose
from tmbench.compiler.frontend.scope import Handle, Scope, Variables
from tmbench.compiler.ir import Ir, Source
from tmbench.compiler.lower import require_storable
from tmbench.compiler.lowering import Body, Cpu, Node, Obstacle, Origin, require
from tmbench.compiler.refusal import Located
from tmbench.model.graph import ABSENT, Graph, Operator, Tensor

# A subgraph is imported again for each call. These limits stop a damaged file from looping.
_DEEPEST_CALL = 16
_MOST_CALLED_OPERATORS = 100_000

# Imports an operator that works on subgraphs or variables. It gets the model's own tensors.
Structural = Callable[["Importer", Scope, Node], Node | None]


class Importer:
    def __init__(self, graph: Graph, cpu: Cpu, structural: Mapping[str, Structural]):
        self.graph = graph
        self.variables = Variables()
        self.obstacles: list[Located] = []
        self.callers: list[int] = []
        self._cpu = cpu
        self._structural = structural
        self._sources: dict[Tensor, Source] = {}
        self._called_operators = 0

    def model(self) -> Ir:
        """An operator with an obstacle is left out, so the IR is valid only if there is none."""
        scope = Scope(self.variables)

        def model_input(tensor: Tensor) -> None:
            require(tensor.data is None, f"{tensor.name!r} is a constant")
            require_storable(tensor)
            scope.write(tensor)

        def model_output(tensor: Tensor) -> None:
            require_storable(scope.read(tensor))

        inputs = self._edge(scope, self.graph.inputs, "input", model_input)
        nodes = self._nodes(0, scope)
        outputs = self._edge(scope, self.graph.outputs, "output", model_output)
        return Ir(self.graph, Body(inputs, nodes, outputs), self.variables.fills, self._sources)

    def call(
        self, subgraph: int, values: Sequence[Tensor | Handle], like: Sequence[Tensor]
    ) -> tuple[Body, list[Tensor | Handle]]:
        """Imports a subgraph. Returns its body without handles, and its results with them."""
        require(0 <= subgraph < len(self.graph.subgraphs), f"subgraph {subgraph} does not exist")
        require(subgraph not in self.callers, f"subgraph {subgraph} calls itself")
        callee = self.graph.subgraphs[subgraph]
        self._called_operators += len(callee.operators) + 1
        require(
            len(self.callers) < _DEEPEST_CALL and self._called_operators <= _MOST_CALLED_OPERATORS,
            f"its subgraphs nest over {_DEEPEST_CALL} deep, "
            f"or expand to over {_MOST_CALLED_OPERATORS:,} operators",
        )
        declared = [callee.tensors[index] for index in callee.inputs]
        require_alike(declared, like, f"the inputs of subgraph {subgraph}")
        scope, inputs = Scope(self.variables), []
        for tensor, value in zip(declared, values, strict=True):
            if isinstance(value, Handle):
                scope.name_variable(tensor, value)
            else:
                require(not tensor.is_variable, f"the input {tensor.name!r} is a variable")
                require_storable(tensor)
                inputs.append(scope.write(tensor))
        nodes = self._nodes(subgraph, scope)
        results = [scope.value(callee.tensors[index]) for index in callee.outputs]
        outputs = tuple(result for result in results if isinstance(result, Tensor))
        return Body(tuple(inputs), nodes, outputs, subgraph), results

    def _edge(
        self, scope: Scope, tensors: Sequence[Tensor], side: str, admit: Callable[[Tensor], None]
    ) -> tuple[Tensor, ...]:
        admitted = {}
        for tensor in dict.fromkeys(tensors):
            try:
                admit(tensor)
                admitted[tensor] = scope.read(tensor)
            except Obstacle as why:
                self.obstacles.append(Located(0, None, side, why.reason, why.remedy, why.kind))
                scope.stand_in(tensor)
        return tuple(admitted[tensor] for tensor in tensors if tensor in admitted)

    def _nodes(self, subgraph: int, scope: Scope) -> tuple[Node, ...]:
        tensors = self.graph.subgraphs[subgraph].tensors
        nodes = []
        self.callers.append(subgraph)
        for index, operator in enumerate(self.graph.subgraphs[subgraph].operators):
            try:
                original = node_of(operator, tensors, self._cpu, Origin(subgraph, index))
                if node := self._node(original, scope):
                    nodes.append(node)
                    for position in operator.outputs:
                        if isinstance(value := scope.value(tensors[position]), Tensor):
                            self._sources[value] = Source(subgraph, position)
            except Obstacle as why:
                self.obstacles.append(
                    Located(subgraph, index, operator.name, why.reason, why.remedy, why.kind)
                )
                # Its outputs count as written, so later operators report only their own faults.
                for output in (tensors[i] for i in operator.outputs if i != ABSENT):
                    scope.stand_in(output)
        self.callers.pop()
        return tuple(nodes)

    def _node(self, node: Node, scope: Scope) -> Node | None:
        if node.name in self._structural and node.custom == (node.name == "TFLM_DECODE"):
            return self._structural[node.name](self, scope, node)
        diagnose(node)
        inputs = tuple(tensor and scope.read(tensor) for tensor in node.inputs)
        for output in node.outputs:
            require(output.data is None, f"it writes to the constant {output.name!r}")
            require(output not in node.inputs, f"it both reads and writes {output.name!r}")
        require(len(set(node.outputs)) == len(node.outputs), "it writes one tensor twice")
        return replace(node, inputs=inputs, outputs=tuple(map(scope.write, node.outputs)))


def node_of(operator: Operator, tensors: Sequence[Tensor], cpu: Cpu, origin: Origin) -> Node:
    require(ABSENT not in operator.outputs, "an output is missing")
    return Node(
        operator.name,
        operator.options,
        tuple(None if index == ABSENT else tensors[index] for index in operator.inputs),
        tuple(tensors[index] for index in operator.outputs),
        tuple(tensors[index] for index in operator.intermediates),
        operator.custom,
        cpu,
        (origin,),
    )


def require_alike(these: Sequence[Tensor], those: Sequence[Tensor], what: str) -> None:
    require(len(these) == len(those), f"{what} are {len(these)} in number, not {len(those)}")
    for this, that in zip(these, those, strict=True):
        require(this.type == that.type, f"among {what}, {this.name!r} is not {that.type}")
        if this.nbytes != that.nbytes:
            raise Obstacle(
                f"among {what}, {this.name!r} has shape {list(this.shape)} and "
                f"{that.name!r} has {list(that.shape)}: shapes are known only at run time",
                "Convert the model with static shapes, and with loops unrolled.",
                "open_shape",
            )
