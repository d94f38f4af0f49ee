"""Which of the model's tensors a program's log will show."""

from collections.abc import Mapping
from dataclasses import dataclass

from tmbench.model.graph import DTYPES, Graph, Tensor

TensorId = tuple[int, int]  # a subgraph, and the tensor's index in it


@dataclass(frozen=True)
class Shown:
    view: bool = False  # it never lies in memory whole, and is logged in parts or narrowed
    channels: tuple[int, ...] | None = None  # those of the last axis that are kept, in order


# An operator's output that is not in here is never stored. It is checked through what it feeds.
Promise = Mapping[TensorId, Shown]


def tensor_of(graph: Graph, key: TensorId) -> Tensor:
    return graph.subgraphs[key[0]].tensors[key[1]]


def shown_as(promise: Promise | None, key: TensorId) -> Shown:
    return (promise or {}).get(key, Shown())


def writers(graph: Graph) -> dict[TensorId, int]:
    """Maps each tensor that has values to compare to the index of the operator that writes it."""
    return {
        (number, index): layer
        for number, subgraph in enumerate(graph.subgraphs)
        for layer, operator in enumerate(subgraph.operators)
        for index in operator.outputs
        if index >= 0 and subgraph.tensors[index].type in DTYPES and subgraph.tensors[index].size
    }
