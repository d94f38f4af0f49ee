"""Where TFLM gives a wrong answer without an error. Nothing else excuses a difference."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from flatbuffers import flexbuffers

from tmbench.model.compression import known_fault
from tmbench.model.graph import Array, Model, Operator, Subgraph, Tensor


@dataclass(frozen=True)
class Computation:
    """An operator, with the values that TFLM read and wrote."""

    operator: Operator
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    values: Callable[[Tensor], Array]


@dataclass(frozen=True)
class Affected:
    """Elements of one output, and the range that the right answer lies in."""

    mask: Array
    low: Array | float = -math.inf
    high: Array | float = math.inf


@dataclass(frozen=True)
class Defect:
    operator: str
    reason: str
    # A defect has one of these two. `spoils` finds an operator that makes the model's answer wrong
    # for any input, and `affects` finds the single elements that are wrong.
    spoils: Callable[[Operator, Sequence[Tensor], Sequence[Tensor]], bool] | None = None
    affects: Callable[[Computation, Tensor], Affected | None] | None = None
    unwritten: bool = False  # the affected values mean nothing, and TFLM does not write them


def wrong_answer(model: Model) -> str | None:
    """Says why TFLM would run the model to a wrong answer, or returns None if it would not."""
    if reason := known_fault(model):
        return reason
    for number, subgraph in enumerate(model.graph.subgraphs):
        for layer, operator in enumerate(subgraph.operators):
            for defect in _of(operator):
                with suppress(IndexError, ValueError):  # a malformed operator, which TFLM refuses
                    if defect.spoils and defect.spoils(operator, *_tensors(subgraph, operator)):
                        where = f" of subgraph {number}" if number else ""
                        return f"in layer {layer}{where}, {defect.reason}"
    return None


def may_be_excused(operator: Operator) -> bool:
    return any(defect.affects for defect in _of(operator))


def leaves_unwritten(operator: Operator) -> bool:
    return any(defect.unwritten for defect in _of(operator))


def affected(
    subgraph: Subgraph, operator: Operator, output: Tensor, values: Callable[[Tensor], Array]
) -> tuple[Defect, Affected] | None:
    """The elements of `output` in which TFLM cannot be trusted, given what the operator read."""
    call = Computation(operator, *_tensors(subgraph, operator), values)
    for defect in _of(operator):
        with np.errstate(all="ignore"), suppress(IndexError, KeyError, ValueError):
            if defect.affects and (found := defect.affects(call, output)):
                return defect, found
    return None


def _of(operator: Operator) -> Iterator[Defect]:
    return (defect for defect in DEFECTS if defect.operator == operator.name)


def _tensors(subgraph: Subgraph, operator: Operator) -> tuple[list[Tensor], list[Tensor]]:
    return (
        [subgraph.tensors[index] for index in operator.inputs if index >= 0],
        [subgraph.tensors[index] for index in operator.outputs if index >= 0],
    )


def _scale(tensor: Tensor) -> float:
    return tensor.quantization.scales[0] if tensor.quantization else 1.0


def _zero(tensor: Tensor) -> int:
    return tensor.quantization.zero_points[0] if tensor.quantization else 0


def _frozen_batch(operator: Operator, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> bool:
    source, block = inputs[:2]
    spread, whole = source.shape[0], outputs[0].shape[0]
    if operator.name == "SPACE_TO_BATCH_ND":
        spread, whole = whole, spread
    return block.data is not None and spread != whole * math.prod(block.values.ravel().tolist())


def _frozen_parts(_: Operator, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> bool:
    return sum(tensor.size for tensor in inputs) != outputs[0].size


def _int32_bias(_: Operator, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> bool:
    return outputs[0].type == "int16" and len(inputs) > 3 and inputs[3].type == "int32"


def _on_int16(_: Operator, inputs: Sequence[Tensor], __: Sequence[Tensor]) -> bool:
    return inputs[0].type == "int16"


def _small_quotients(call: Computation, output: Tensor) -> Affected | None:
    """A quotient that is shifted by more than 31 bits is under half a step, so it rounds to 0."""
    if output.type != "int8":
        return None
    a, b = (call.values(tensor).astype(np.int64) - _zero(tensor) for tensor in call.inputs)
    a = np.where(b < 0, -a, a)
    _, exponent = math.frexp(_scale(call.inputs[0]) / (_scale(call.inputs[1]) * _scale(output)))
    headroom = 31 - np.frexp(np.where(a < 0, -a - 1, a))[1]
    shift = headroom + np.frexp(b)[1] - 1 - exponent
    return Affected(shift > 31, _zero(output), _zero(output))


def _beyond_int32(call: Computation, output: Tensor) -> Affected | None:
    if call.inputs[0].type != "float32":
        return None
    steps = (call.values(call.inputs[0]) / np.float32(_scale(output))).astype(np.float64)
    limits = np.iinfo(output.dtype)
    return Affected(
        ~(np.maximum(np.abs(steps), np.abs(steps + _zero(output))) < 2**31),
        np.where(steps > 0, limits.max, limits.min),  # NaN may become anything
        np.where(steps < 0, limits.min, limits.max),
    )


def _beyond_the_type(call: Computation, output: Tensor) -> Affected | None:
    if call.inputs[0].type != "float32" or output.dtype.kind not in "iu":
        return None
    whole, limits = np.trunc(call.values(call.inputs[0]).astype(np.float64)), np.iinfo(output.dtype)
    return Affected(~((whole >= limits.min) & (whole <= limits.max)))


def _long_rows(call: Computation, output: Tensor) -> Affected | None:
    source = call.inputs[0]
    if source.type != "int8":
        return None
    x = call.values(source) * (_scale(source) * float(call.operator.options.get("beta", 1.0)))
    x = x - x.max(axis=-1, keepdims=True)
    total = np.exp(x).sum(axis=-1, keepdims=True)
    limit, right = 4096, x - np.log(total)
    if call.operator.name == "SOFTMAX":
        limit, right = 512 if output.type == "int8" else 4096, np.exp(right)
    limits = np.iinfo(output.dtype)
    steps = np.clip(right / _scale(output) + _zero(output), limits.min, limits.max)
    return Affected(total >= limit * 0.999, steps - 1, steps + 1)


def _older_slots(_: Computation, output: Tensor) -> Affected | None:
    slots = np.arange(output.shape[1]).reshape(1, -1, 1, 1)
    return None if output.is_variable else Affected(slots < output.shape[1] - 1)


def _outside_the_band(call: Computation, output: Tensor) -> Affected:
    options = flexbuffers.Loads(call.operator.custom_options)
    index = np.arange(output.size).reshape(output.shape)
    return Affected((index < options["start_index"]) | (index >= options["end_index"]))


def _not_valid(call: Computation, output: Tensor) -> Affected | None:
    frames, valid = call.outputs
    return Affected(np.asarray(not call.values(valid).all())) if output is frames else None


def _past_the_count(call: Computation, output: Tensor) -> Affected | None:
    count = call.outputs[3]
    if output is count:
        return None
    rows = np.arange(output.shape[1]).reshape(1, -1, *(1 for _ in output.shape[2:]))
    return Affected(rows >= call.values(count).ravel()[0])


_FROZEN = (
    "the file gives {} a shape that is only settled at run time, and TFLM keeps that shape and so "
    "computes with part of the values"
)
_UNWRITTEN = "TFLM leaves {} as it finds them in the arena"

DEFECTS = (
    Defect("SPACE_TO_BATCH_ND", _FROZEN.format("SPACE_TO_BATCH_ND's output"), _frozen_batch),
    Defect("BATCH_TO_SPACE_ND", _FROZEN.format("BATCH_TO_SPACE_ND's input"), _frozen_batch),
    Defect("CONCATENATION", _FROZEN.format("an input of CONCATENATION"), _frozen_parts),
    Defect("TRANSPOSE_CONV", "TFLM's int16 TRANSPOSE_CONV misreads an int32 bias", _int32_bias),
    Defect("GREATER", "TFLM's int16 GREATER ignores its inputs' scales", _on_int16),
    Defect("DIV", "TFLM's int8 DIV shifts small quotients past 31 bits", affects=_small_quotients),
    Defect(
        "QUANTIZE",
        "TFLM's QUANTIZE overflows on NaN and on values of 2**31 steps or more",
        affects=_beyond_int32,
    ),
    Defect(
        "CAST",
        "TFLM's CAST is undefined for a float that the integer type cannot hold",
        affects=_beyond_the_type,
    ),
    Defect(
        "LOG_SOFTMAX",
        "TFLM's int8 LOG_SOFTMAX overflows where a row's exponentials add up to 4,096",
        affects=_long_rows,
    ),
    Defect(
        "SOFTMAX",
        "TFLM's int8 SOFTMAX overflows where a row's exponentials add up to 512",
        affects=_long_rows,
    ),
    Defect(
        "CIRCULAR_BUFFER",
        _UNWRITTEN.format("the older slots of a CIRCULAR_BUFFER that is not a variable"),
        affects=_older_slots,
    ),
    Defect(
        "SignalEnergy",
        _UNWRITTEN.format("the values outside SignalEnergy's band"),
        affects=_outside_the_band,
        unwritten=True,
    ),
    Defect(
        "SignalFramer",
        _UNWRITTEN.format("frames that are not valid"),
        affects=_not_valid,
        unwritten=True,
    ),
    Defect(
        "SignalStacker",
        _UNWRITTEN.format("frames that are not valid"),
        affects=_not_valid,
        unwritten=True,
    ),
    Defect(
        "TFLite_Detection_PostProcess",
        _UNWRITTEN.format("the rows after the last detection"),
        affects=_past_the_count,
        unwritten=True,
    ),
)
