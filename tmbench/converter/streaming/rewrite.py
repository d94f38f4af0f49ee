"""Writes the model that takes one step's frames, and keeps earlier columns in variables."""

from dataclasses import replace

import numpy as np

from tmbench.converter.streaming.columns import slice_ranges
from tmbench.converter.streaming.plan import Plan
from tmbench.model.editing import LinkedOperator, SubgraphBuilder, constant
from tmbench.model.graph import Graph, Signature, Tensor


def streamed(graph: Graph, plan: Plan) -> Graph:
    writer = _Writer(plan)
    for operator in plan.streams.operators:
        if operator in plan.by_columns:
            writer.add_by_columns(operator)
        if operator in plan.whole:
            writer.add_whole(operator)
    outputs = [writer.named(writer.whole(tensor), tensor) for tensor in graph.outputs]
    main, start = writer.main, writer.start
    if start.operators:
        main.operators.insert(0, LinkedOperator("CALL_ONCE", (), (), {"init_subgraph_index": 1}))
    first = main.subgraph([writer.frames], outputs, graph.main.name)
    # A model that was cut short may have a signature that still names its former outputs.
    moved = dict(zip(graph.main.outputs, first.outputs, strict=True))
    signatures = tuple(
        Signature(
            old.key,
            0,
            dict.fromkeys(old.inputs, first.inputs[0]),
            {name: moved[at] for name, at in old.outputs.items() if at in moved},
        )
        for old in graph.signatures
    )
    subgraphs = (first, start.subgraph([], [], "start")) if start.operators else (first,)
    return replace(graph, subgraphs=subgraphs, signatures=signatures)


class _Writer:
    """Collects the new operators. The keys of its tables are the original's tensors."""

    def __init__(self, plan: Plan):
        self.plan, self.streams = plan, plan.streams
        self.main, self.start = SubgraphBuilder(), SubgraphBuilder()
        self.histories: dict[Tensor, Tensor] = {}  # each stream's last columns, the new ones too
        self.recomputed: dict[Tensor, Tensor] = {}
        self.frames = self.streams.of[self.streams.source].shortened(self.streams.source, plan.step)
        self._keep(self.streams.source, self.frames)

    def add_by_columns(self, operator: LinkedOperator) -> None:
        result = self.streams.of[operator.output]
        new = self.plan.step // result.period
        read = self.streams.last_columns_read(operator, new, result.length)
        inputs = [self._last(t, read) if t and t.data is None else t for t in operator.inputs]
        outputs = [result.shortened(tensor, new) for tensor in operator.outputs]
        self.main.operators.append(self.streams.maps[operator].shorten(inputs, outputs))
        for tensor, columns in zip(operator.outputs, outputs, strict=True):
            self._keep(tensor, columns)

    def add_whole(self, operator: LinkedOperator) -> None:
        outputs = tuple(replace(tensor) for tensor in operator.outputs)
        self.recomputed |= zip(operator.outputs, outputs, strict=True)
        if read := self.streams.cuts_from_history(operator):
            cut = replace(outputs[0], shape=tuple(map(len, slice_ranges(operator) or ())))
            history = self._last(operator.input(0), read)
            self.main.operators.append(self.streams.maps[operator].shorten([history], [cut]))
            self.main.reshape(cut, outputs[0])
        else:
            inputs = tuple(tensor and self.whole(tensor) for tensor in operator.inputs)
            self.main.operators.append(replace(operator, inputs=inputs, outputs=outputs))

    def whole(self, tensor: Tensor) -> Tensor:
        if self.streams.is_kept_whole(tensor):
            return self._last(tensor, self.streams.of[tensor].length)
        return self.recomputed.get(tensor, tensor)

    def named(self, tensor: Tensor, output: Tensor) -> Tensor:
        return tensor if tensor.name == output.name else self.main.reshape(tensor, replace(output))

    def _keep(self, tensor: Tensor, new: Tensor) -> None:
        """Joins the new columns to those in a variable, and stores the last of them again."""
        stream = self.streams.of[tensor]
        wanted = self.plan.kept.get(tensor, 0)
        older = wanted - new.shape[stream.axis] // stream.width
        if older <= 0:
            self.histories[tensor] = new
            return
        name = f"stream/{len(self.histories)}"
        like = replace(stream.shortened(tensor, older), name=name)
        read = self.main.add("READ_VARIABLE", [handle := _handle(self.main, name)], [like])
        history = replace(stream.shortened(tensor, wanted), name=f"{name}/window")
        self.main.add("CONCATENATION", [read, new], [history], axis=stream.axis)
        self.histories[tensor] = history
        _assign(self.main, handle, self._last(tensor, older))
        zero = tensor.quantization.zero_points[0] if tensor.quantization else 0
        zeros = constant(np.full(like.shape, zero, like.dtype), name, tensor.quantization)
        _assign(self.start, _handle(self.start, name), zeros)

    def _last(self, tensor: Tensor, columns: int) -> Tensor:
        stream, history = self.streams.of[tensor], self.histories[tensor]
        part = replace(stream.shortened(tensor, columns), name=f"{history.name}/last{columns}")
        if part.size == history.size:
            return history
        sizes = np.array(part.shape, np.int32)
        starts = np.array(history.shape, np.int32) - sizes
        return self.main.add("SLICE", [history, constant(starts), constant(sizes)], [part])


def _handle(builder: SubgraphBuilder, name: str) -> Tensor:
    return builder.add("VAR_HANDLE", [], [Tensor(name, "resource", ())], shared_name=name)


def _assign(builder: SubgraphBuilder, handle: Tensor, value: Tensor) -> None:
    builder.operators.append(LinkedOperator("ASSIGN_VARIABLE", (handle, value), ()))
