"""Building a subgraph from operators that refer to Tensor objects rather than to indices."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tmbench.model.graph import ABSENT, Array, Operator, Quantization, Subgraph, Tensor


@dataclass(frozen=True, eq=False)
class LinkedOperator:
    """An operator with its tensors. None is an optional input that was left out."""

    name: str
    inputs: tuple[Tensor | None, ...]
    outputs: tuple[Tensor, ...]
    options: Mapping[str, Any] = field(default_factory=dict)
    intermediates: tuple[Tensor, ...] = ()
    stored: Operator | None = None  # as it was read, for its version and custom options

    def input(self, position: int) -> Tensor:
        tensor = self.inputs[position]
        if tensor is None:
            raise ValueError(f"input {position} is missing")
        return tensor

    def optional(self, position: int) -> Tensor | None:
        return self.inputs[position] if position < len(self.inputs) else None

    @property
    def output(self) -> Tensor:
        return self.outputs[0]


def constant(values: Array, name: str = "", quantization: Quantization | None = None) -> Tensor:
    return Tensor(name, values.dtype.name, values.shape, quantization, values.tobytes())


def link(subgraph: Subgraph) -> list[LinkedOperator]:
    tensors = subgraph.tensors
    return [
        LinkedOperator(
            operator.name,
            tuple(None if index == ABSENT else tensors[index] for index in operator.inputs),
            tuple(tensors[index] for index in operator.outputs),
            operator.options,
            tuple(tensors[index] for index in operator.intermediates),
            operator,
        )
        for operator in subgraph.operators
    ]


def unlink(
    operators: Sequence[LinkedOperator],
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    name: str = "",
) -> Subgraph:
    """Makes a subgraph of the operators, with only the tensors that are in use."""
    used = (t for o in operators for t in (*o.inputs, *o.outputs, *o.intermediates) if t)
    index = {t: i for i, t in enumerate(dict.fromkeys([*inputs, *used, *outputs]))}

    def indices(tensors: Iterable[Tensor | None]) -> tuple[int, ...]:
        return tuple(ABSENT if tensor is None else index[tensor] for tensor in tensors)

    unlinked = tuple(
        replace(
            o.stored if o.stored and o.stored.name == o.name else Operator(o.name, (), ()),
            inputs=indices(o.inputs),
            outputs=indices(o.outputs),
            options=o.options,
            intermediates=indices(o.intermediates),
        )
        for o in operators
    )
    return Subgraph(tuple(index), unlinked, indices(inputs), indices(outputs), name)


def calls(options: Mapping[str, Any]) -> dict[str, int]:
    """Picks those of an operator's options that are numbers of subgraphs."""
    return {key: value for key, value in options.items() if key.endswith("subgraph_index")}


def renumber_calls(subgraph: Subgraph, new_number: Callable[[int], int]) -> Subgraph:
    operators = tuple(
        replace(o, options={**o.options, **{k: new_number(n) for k, n in calls(o.options).items()}})
        for o in subgraph.operators
    )
    return replace(subgraph, operators=operators)


class SubgraphBuilder:
    def __init__(self) -> None:
        self.operators: list[LinkedOperator] = []

    def add(
        self, name: str, inputs: Sequence[Tensor | None], outputs: Sequence[Tensor], **options: Any
    ) -> Tensor:
        """Returns the first output."""
        self.operators.append(LinkedOperator(name, tuple(inputs), tuple(outputs), options))
        return outputs[0]

    def reshape(self, source: Tensor, output: Tensor) -> Tensor:
        return self.add("RESHAPE", [source, constant(np.array(output.shape, np.int32))], [output])

    def extend(self, subgraph: Subgraph) -> None:
        self.operators += link(subgraph)

    def subgraph(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], name: str) -> Subgraph:
        return unlink(self.operators, inputs, outputs, name)
