"""Gives every tensor the shape that follows from the inputs', and folds the shape arithmetic.

A file's shapes are placeholders wherever the batch was left open. LiteRT works them out as it runs;
TFLM takes them as they stand.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tmbench.converter.folding import folded
from tmbench.converter.net import (
    MOST_OPERATORS,
    CannotMend,
    Change,
    Net,
    Replacement,
    Rewritten,
    ShapeOpenUntilRun,
    at,
    called_by,
    ints,
    reading,
    with_options,
    within_limits,
    without_unused,
)
from tmbench.converter.resizing import (
    Adjustment,
    Resize,
    adjusted,
    require_no_stale_constants,
    require_same_rounds,
    resize_of,
)
from tmbench.converter.rewrites import tensor_lists
from tmbench.model.editing import LinkedOperator
from tmbench.model.graph import OPEN_SHAPE, Tensor
from tmbench.model.operators import output_shapes
from tmbench.model.operators.shapes import NotStatic, Shape, ShapeError

_RESHAPED = Change("Set a tensor's shape to the one that follows from the model's inputs")
_FOLDED = Change("Replaced an operator that computes a shape by its constant result")
_UNROLLED = Change("Unrolled a WHILE whose tensors change shape from round to round")
_MOST_STEPS = 10 * MOST_OPERATORS


def rewrite(net: Net, shapes: Sequence[Shape]) -> Rewritten:
    before: Mapping[LinkedOperator, LinkedOperator] = {}
    resize = resize_of(net.inputs, shapes)
    if list(shapes) != [tensor.shape for tensor in net.inputs]:
        try:
            first = _Walk({}, resize)
            first.net(net, [tensor.shape for tensor in net.inputs])
            before = first.seen
        except CannotMend:
            pass  # the stored shape is a placeholder that cannot work, so no constant is for it
    walk = _Walk(before, resize)
    result = walk.net(net, shapes)
    if not resize.is_left_open:
        require_no_stale_constants(before, walk.seen)
    return result, walk.changes


def _shaped(tensor: Tensor, shape: Shape) -> Tensor:
    unsupported = None if tensor.unsupported == OPEN_SHAPE else tensor.unsupported
    return within_limits(
        replace(tensor, shape=shape, shape_signature=None, unsupported=unsupported)
    )


def _like(tensor: Tensor, value: Tensor) -> Tensor:
    """Gives `tensor` the shape of `value`. A tensor that was a list also takes the items' type."""
    if tensor.type == "variant":
        tensor = replace(tensor, type=value.type, quantization=value.quantization)
    return _shaped(tensor, value.shape)


class _Walk:
    """Goes through a net in order, and gives each tensor its shape."""

    def __init__(self, before: Mapping[LinkedOperator, LinkedOperator], resize: Resize):
        self.changes: list[Change] = []
        self.seen: dict[LinkedOperator, LinkedOperator] = {}  # each operator, with its shapes
        self._before = before
        self._resize = resize
        self._steps = 0

    def net(self, net: Net, shapes: Sequence[Shape]) -> Net:
        return self._called(net, [_shaped(*pair) for pair in zip(net.inputs, shapes, strict=True)])

    def _called(self, net: Net, arguments: Sequence[Tensor]) -> Net:
        inputs = tuple(_like(*pair) for pair in zip(net.inputs, arguments, strict=True))
        operators: list[LinkedOperator] = []
        outputs = self._inline(net, inputs, operators, keep=set(net.outputs))
        return without_unused(Net(tuple(operators), inputs, outputs, net.name))

    def _inline(
        self, net: Net, inputs: Sequence[Tensor], into: list[LinkedOperator], keep: set[Tensor]
    ) -> tuple[Tensor, ...]:
        """Appends the net's operators to `into`, on new tensors.

        Tensors in `keep` are not folded.
        """
        if len(inputs) != len(net.inputs):
            raise CannotMend("it calls a subgraph with the wrong number of inputs")
        new = dict(zip(net.inputs, inputs, strict=True))
        for stored in without_unused(net).operators:
            self._steps += 1
            if self._steps > _MOST_STEPS or len(into) > MOST_OPERATORS:
                raise CannotMend(f"unrolled, it would have more than {MOST_OPERATORS:,} operators")
            with at(stored):
                op = reading(stored, new)
                if op.name == "WHILE":
                    if self._before:
                        require_same_rounds(op, stored, self._resize)
                    outputs = self._loop(op, into)
                elif tensor_lists.is_list_operator(op):
                    replacement = Replacement(op)
                    outputs = [tensor_lists.output_of(op, replacement)]
                    into += replacement.operators
                    self.changes.append(tensor_lists.CHANGE)
                else:
                    outputs = self._operator(stored, op, into, keep)
                new.update(zip(stored.outputs, outputs, strict=True))
        return tuple(new.get(tensor, tensor) for tensor in net.outputs)

    def _operator(
        self,
        stored: LinkedOperator,
        op: LinkedOperator,
        into: list[LinkedOperator],
        keep: set[Tensor],
    ) -> Sequence[Tensor]:
        if stored in self._before:
            is_fixed = [tensor is None or tensor.data is not None for tensor in stored.inputs]
            if (changed := adjusted(op, self._before[stored], is_fixed, self._resize)) is not op:
                self.changes.append(Adjustment(f"Adjusted {op.name} to the new shape"))
                op = changed
        op, shapes = self._branches(op) if called_by(op) else (op, _shapes(stored, op))
        outputs = tuple(
            tensor if tensor.is_variable else _shaped(tensor, shape)
            for tensor, shape in zip(op.outputs, shapes, strict=True)
        )
        self.seen[stored] = op = replace(op, outputs=outputs)
        if not keep.intersection(stored.outputs) and (values := folded(op)) is not None:
            self.changes.append(_FOLDED)
            return [replace(t, data=v.tobytes()) for t, v in zip(outputs, values, strict=True)]
        self.changes += [
            _RESHAPED for t, s in zip(stored.outputs, shapes, strict=True) if t.shape != s
        ]
        into.append(_settled(op))
        return outputs

    def _branches(self, op: LinkedOperator) -> tuple[LinkedOperator, list[Shape]]:
        arguments = [tensor.shape for tensor in op.inputs[op.name == "IF" :] if tensor]
        nets = {key: self.net(called, arguments) for key, called in called_by(op).items()}
        results = {tuple(tensor.shape for tensor in net.outputs) for net in nets.values()}
        if len(results) > 1:
            raise NotStatic("its branches give different shapes")
        return with_options(op, **nets), list(results.pop())

    def _loop(self, op: LinkedOperator, into: list[LinkedOperator]) -> Sequence[Tensor]:
        carried = self._first_values(op, into)
        op = replace(op, inputs=carried)
        shapes, so_far = [tensor.shape for tensor in carried], len(self.changes)
        try:
            nets = {key: self._called(called, carried) for key, called in called_by(op).items()}
            if [tensor.shape for tensor in nets["body_subgraph_index"].outputs] == shapes:
                outputs = tuple(_like(*pair) for pair in zip(op.outputs, carried, strict=True))
                into.append(replace(with_options(op, **nets), outputs=outputs))
                return outputs
        except ShapeOpenUntilRun:
            pass
        condition, body = op.options["cond_subgraph_index"], op.options["body_subgraph_index"]
        while True:
            (more,) = self._inline(condition, carried, into, set())
            self._steps += 1
            if more.data is None or self._steps > _MOST_STEPS:
                raise NotStatic(
                    "its tensors change shape from round to round, and the number of rounds is "
                    "not known before it runs"
                )
            if not more.values.all():
                self.changes[so_far:] = [_UNROLLED]
                return carried
            carried = self._inline(body, carried, into, set())

    def _first_values(self, loop: LinkedOperator, into: list[LinkedOperator]) -> tuple[Tensor, ...]:
        """Returns the loop's inputs. A blank list becomes zeros, in its shape after one round."""
        carried = tuple(loop.input(position) for position in range(len(loop.inputs)))
        if not any(map(tensor_lists.is_blank, carried)):
            return carried
        so_far, new = len(self.changes), Replacement(loop)
        after = self._inline(loop.options["body_subgraph_index"], carried, [], set())
        del self.changes[so_far:]
        carried = tuple(
            tensor_lists.zeros(later, new)
            if tensor_lists.is_blank(first) and not tensor_lists.is_blank(later)
            else first
            for first, later in zip(carried, after, strict=True)
        )
        into += new.operators
        return carried


def _shapes(stored: LinkedOperator, op: LinkedOperator) -> list[Shape]:
    """Returns the outputs' shapes. Without a rule, the file's hold if no input has changed."""
    pairs = zip(stored.inputs, op.inputs, strict=False)
    unchanged = all(old.shape == new.shape for old, new in pairs if old and new)
    is_open = any(-1 in (tensor.shape_signature or ()) for tensor in stored.outputs)
    try:
        shapes = output_shapes(op)
    except ShapeError:
        if is_open or not unchanged:
            raise
        shapes = None
    if shapes is None and not unchanged:
        raise CannotMend("tmbench cannot change the shape of this operator's inputs")
    return [tensor.shape for tensor in stored.outputs] if shapes is None else shapes


def _settled(op: LinkedOperator) -> LinkedOperator:
    """Removes what could contradict the shapes that were worked out."""
    if op.name == "RESHAPE":  # the options may hold a shape too, and it may be another
        return replace(op, inputs=(op.input(0), ints(op.output.shape)), options={})
    if op.name == "CONCATENATION" and op.output.size:  # TFLM has no empty tensors
        return replace(op, inputs=tuple(tensor for tensor in op.inputs if tensor and tensor.size))
    return op
