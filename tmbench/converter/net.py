"""A model as rewrites see it: operators that hold their tensors, and the nets that they call."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from tmbench.model import limits
from tmbench.model.editing import LinkedOperator, SubgraphBuilder, calls, constant, link, unlink
from tmbench.model.graph import Graph, Subgraph, Tensor
from tmbench.model.operators.shapes import NotStatic, ShapeError

MOST_OPERATORS = 20_000  # with every call and every unrolled loop written out
_DEEPEST_CALL = 16

# What a change does to the model's results, from least to most.
Effect = Literal["none", "rounding", "precision", "quantisation"]


class CannotMend(Exception):
    """The model cannot be converted. The message is a clause that says why."""


class ShapeOpenUntilRun(CannotMend):
    """An operator's shape is known only at run time. Unrolling its loop may yet settle it."""


@dataclass(frozen=True)
class Change:
    text: str
    effect: Effect = "none"


@dataclass(frozen=True, eq=False)
class Net:
    """A subgraph. An operator that calls another subgraph holds that one's Net in its options."""

    operators: tuple[LinkedOperator, ...]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    name: str = ""

    def all_operators(self) -> Iterator[LinkedOperator]:
        for operator in self.operators:
            yield operator
            for called in called_by(operator).values():
                yield from called.all_operators()


Rewritten = tuple[Net, list[Change]]


def called_by(operator: LinkedOperator) -> dict[str, Net]:
    return {key: value for key, value in operator.options.items() if isinstance(value, Net)}


def from_graph(graph: Graph, first: int) -> Net:
    """Links the subgraph `first`. Each call gets its own net, as callers' shapes may differ."""
    count = 0

    def net(number: int, depth: int) -> Net:
        nonlocal count
        subgraph = graph.subgraphs[number]
        count += 1 + len(subgraph.operators)
        if depth > _DEEPEST_CALL or count > MOST_OPERATORS:
            raise CannotMend(
                f"its subgraphs nest more than {_DEEPEST_CALL} deep, or hold more than "
                f"{MOST_OPERATORS:,} operators"
            )
        operators = tuple(
            with_options(o, **{key: net(n, depth + 1) for key, n in calls(o.options).items()})
            for o in link(subgraph)
        )
        inputs, outputs = (
            tuple(subgraph.tensors[index] for index in ends)
            for ends in (subgraph.inputs, subgraph.outputs)
        )
        return Net(operators, inputs, outputs, subgraph.name)

    return net(first, 0)


def to_subgraphs(main: Net) -> tuple[Subgraph, ...]:
    nets, subgraphs = [main], []
    for net in nets:  # this list grows as calls are met
        operators = []
        for operator in net.operators:
            called = called_by(operator)
            numbers = {key: len(nets) + position for position, key in enumerate(called)}
            nets += called.values()
            operators.append(with_options(operator, **numbers))
        subgraphs.append(unlink(operators, net.inputs, net.outputs, net.name))
    return tuple(subgraphs)


def with_options(operator: LinkedOperator, **options: Any) -> LinkedOperator:
    return replace(operator, options={**operator.options, **options})


def with_input(operator: LinkedOperator, position: int, tensor: Tensor) -> LinkedOperator:
    return replace(
        operator, inputs=(*operator.inputs[:position], tensor, *operator.inputs[position + 1 :])
    )


def reading(operator: LinkedOperator, instead: Mapping[Tensor, Tensor]) -> LinkedOperator:
    """Makes the operator read other tensors in place of some of its inputs."""
    return replace(operator, inputs=tuple(t and instead.get(t, t) for t in operator.inputs))


def with_tensors(operator: LinkedOperator, instead: Mapping[Tensor, Tensor]) -> LinkedOperator:
    """Replaces tensors among both the inputs and the outputs."""
    outputs = tuple(instead.get(tensor, tensor) for tensor in operator.outputs)
    return replace(reading(operator, instead), outputs=outputs)


def without_unused(net: Net) -> Net:
    """Drops the operators that no output needs, except those that may have a side effect."""
    needed, kept = set(net.outputs), []
    for operator in reversed(net.operators):
        has_effect = (
            not operator.outputs
            or called_by(operator)
            or any(tensor and tensor.is_variable for tensor in operator.inputs + operator.outputs)
        )
        if has_effect or needed.intersection(operator.outputs):
            needed.update(filter(None, operator.inputs))
            kept.append(operator)
    return replace(net, operators=tuple(reversed(kept)))


@contextmanager
def at(operator: LinkedOperator) -> Iterator[None]:
    """Names the operator in any error, so that a rewrite can assume an undamaged file."""
    where = operator.name + (f" ({operator.output.name!r})" if operator.outputs else "")
    try:
        with np.errstate(all="ignore"):
            yield
    except CannotMend as reason:
        raise type(reason)(f"{where}: {reason}") from None
    except ShapeError as reason:
        kind = ShapeOpenUntilRun if isinstance(reason, NotStatic) else CannotMend
        raise kind(f"{where}: {reason}") from None
    except (ArithmeticError, AssertionError, LookupError, TypeError, ValueError) as error:
        raise CannotMend(f"{where}: its tensors and options do not fit together") from error


class Replacement(SubgraphBuilder):
    """Collects what replaces one operator: other operators, or constants for its outputs."""

    def __init__(self, operator: LinkedOperator):
        super().__init__()
        self.constants: dict[Tensor, Tensor] = {}
        self._name = operator.output.name if operator.outputs else operator.name

    def step(
        self,
        name: str,
        inputs: Sequence[Tensor],
        like: Tensor,
        *,
        shape: Sequence[int] | None = None,
        type: str | None = None,
        **options: Any,
    ) -> Tensor:
        """Adds an operator and returns its new output, which is as `like` unless told otherwise."""
        output = Tensor(
            f"{self._name}/{name.lower()}_{len(self.operators)}",
            type or like.type,
            like.shape if shape is None else tuple(shape),
            None if type else like.quantization,
        )
        return self.add(name, inputs, [within_limits(output)], **options)

    def combine(self, name: str, a: Tensor, b: Tensor) -> Tensor:
        """Adds an element-wise operator on two tensors that have one type and no scales."""
        return self.step(name, [a, b], a, shape=np.broadcast_shapes(a.shape, b.shape), type=a.type)

    def cast(self, tensor: Tensor, type: str) -> Tensor:
        """Gives the stored numbers another type, and ignores their scale."""
        if tensor.type == type:
            return tensor
        if tensor.data is not None:
            return constant(tensor.values.astype(type), tensor.name)
        return self.step("CAST", [tensor], tensor, type=type)

    def ends_in(self, output: Tensor) -> None:
        """Makes the last operator write to `output`."""
        self.operators[-1] = replace(self.operators[-1], outputs=(output,))


# A rule fills the replacement and says what it changed, or returns None to keep the operator.
Rule = Callable[[LinkedOperator, Replacement], Change | None]


@dataclass(frozen=True)
class EachOperator:
    """A rewrite that tries one rule on every operator, in called nets too."""

    rule: Rule

    def __call__(self, net: Net) -> Rewritten:
        operators, changes = [], []
        constants: dict[Tensor, Tensor] = {}
        for operator in net.operators:
            operator = reading(operator, constants)
            for key, called in called_by(operator).items():
                called, inner = self(called)
                operator = with_options(operator, **{key: called})
                changes += inner
            replacement = Replacement(operator)
            with at(operator):
                change = self.rule(operator, replacement)
            operators += replacement.operators if change else [operator]
            constants |= replacement.constants
            changes += [change] if change else []
            if len(operators) > MOST_OPERATORS:
                raise CannotMend(f"it would have more than {MOST_OPERATORS:,} operators")
        outputs = tuple(constants.get(tensor, tensor) for tensor in net.outputs)
        return replace(net, operators=tuple(operators), outputs=outputs), changes


def within_limits(tensor: Tensor) -> Tensor:
    size = math.prod(filter(None, tensor.shape)) * max(replace(tensor, shape=()).nbytes, 1)
    if size > limits.TENSOR_BYTES or len(tensor.shape) > limits.RANK:
        raise CannotMend(f"{tensor.name!r} would be {list(tensor.shape)}, which is too large")
    return tensor


def ints(values: Any) -> Tensor:
    return constant(np.array(values, np.int32))


def floats(values: Any) -> Tensor:
    return constant(np.array(values, np.float32))
