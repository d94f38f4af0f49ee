"""What is known of each operator, whatever runs it: its traits, its shape rule and its values.

The converter, the compiler and the check all read this one table.
"""

from collections.abc import Callable, Mapping, Sequence
from enum import Flag, auto
from typing import NamedTuple

import numpy as np

from tmbench.model.operators import arithmetic, shapes
from tmbench.model.operators.arithmetic import Function, along_axes, along_option, of
from tmbench.model.operators.shapes import Applied, Shape, ShapeError


class Trait(Flag):
    NONE = 0
    ELEMENTWISE = auto()  # an output element depends only on the same element of each input
    LOGIC = auto()  # it gives or takes flags
    MOVES = auto()  # it only moves data, and computes nothing
    RESHAPES = auto()  # the output is the first input's bytes
    REARRANGES = auto()  # the output is elements of the first input, at places that the rest give
    PICKS = auto()  # each output is the largest or the least of some input values
    STATE = auto()  # it keeps or uses values from one inference to the next
    CUSTOM = auto()  # a model holds it as a custom operator


class Facts(NamedTuple):
    traits: Trait = Trait.NONE
    shape: Callable[[Applied], Sequence[int]] | None = None  # of its one output
    values: Function | None = None  # only for operators that shape arithmetic is made of
    several_shapes: Callable[[Applied], list[Sequence[int]]] | None = None  # in place of `shape`


def _each(names: str, facts: Facts) -> dict[str, Facts]:
    return dict.fromkeys(names.split(), facts)


def _unary(values: Function | None = None, traits: Trait = Trait.NONE) -> Facts:
    return Facts(Trait.ELEMENTWISE | traits, shapes.first, values and of(values))


def _binary(values: Function | None = None, traits: Trait = Trait.NONE) -> Facts:
    return Facts(Trait.ELEMENTWISE | traits, shapes.broadcast, values and of(values))


def _reduction(values: Function | None = None, traits: Trait = Trait.NONE) -> Facts:
    return Facts(traits, shapes.reduce, values and along_axes(values))


_PLAIN, _MOVES = Trait.NONE, Trait.MOVES
_RESHAPES, _REARRANGES = _MOVES | Trait.RESHAPES, _MOVES | Trait.REARRANGES

OPERATORS: Mapping[str, Facts] = {
    # Element by element
    **_each(
        "ADD_N COS DEQUANTIZE ELU EXP GELU HARD_SWISH LEAKY_RELU LOG LOGISTIC QUANTIZE RELU RELU6 "
        "RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SIGN SIN SQUARE TANH",
        _unary(),
    ),
    **_each("POW PRELU SQUARED_DIFFERENCE", _binary()),
    "ABS": _unary(np.abs),
    "ADD": _binary(np.add),
    "CAST": _unary(np.asarray),
    "CEIL": _unary(np.ceil),
    "DIV": Facts(Trait.ELEMENTWISE, shapes.broadcast, arithmetic.divide),
    "FLOOR": _unary(np.floor),
    "FLOOR_DIV": _binary(np.floor_divide),
    "FLOOR_MOD": _binary(np.mod),
    "MAXIMUM": _binary(np.maximum, Trait.PICKS),
    "MINIMUM": _binary(np.minimum, Trait.PICKS),
    "MUL": _binary(np.multiply),
    "NEG": _unary(np.negative),
    "SQRT": _unary(np.sqrt),
    "SUB": _binary(np.subtract),
    # Flags
    "EQUAL": _binary(np.equal, Trait.LOGIC),
    "GREATER": _binary(np.greater, Trait.LOGIC),
    "GREATER_EQUAL": _binary(np.greater_equal, Trait.LOGIC),
    "LESS": _binary(np.less, Trait.LOGIC),
    "LESS_EQUAL": _binary(np.less_equal, Trait.LOGIC),
    "LOGICAL_AND": _binary(np.logical_and, Trait.LOGIC),
    "LOGICAL_NOT": _unary(np.logical_not, Trait.LOGIC),
    "LOGICAL_OR": _binary(np.logical_or, Trait.LOGIC),
    "NOT_EQUAL": _binary(np.not_equal, Trait.LOGIC),
    "SELECT": Facts(Trait.LOGIC | _MOVES, shapes.select, arithmetic.select_rows),
    "SELECT_V2": _binary(np.where, Trait.LOGIC | _MOVES),
    # Along axes
    **_each("CUMSUM L2_NORMALIZATION LOG_SOFTMAX SOFTMAX", Facts(_PLAIN, shapes.first)),
    **_each("ARG_MAX ARG_MIN MEAN", _reduction()),
    "REDUCE_ALL": _reduction(np.all, Trait.LOGIC),
    "REDUCE_ANY": _reduction(np.any, Trait.LOGIC),
    "REDUCE_MAX": _reduction(np.max, Trait.PICKS),
    "REDUCE_MIN": _reduction(np.min, Trait.PICKS),
    "REDUCE_PROD": _reduction(np.prod),
    "SUM": _reduction(np.sum),
    # Weights and windows
    **_each("CONV_2D DEPTHWISE_CONV_2D", Facts(_PLAIN, shapes.convolution)),
    **_each("AVERAGE_POOL_2D L2_POOL_2D", Facts(_PLAIN, shapes.pool)),
    "BATCH_MATMUL": Facts(_PLAIN, shapes.batch_matmul),
    "EMBEDDING_LOOKUP": Facts(_PLAIN, shapes.embedding_lookup),  # it may also dequantise
    "FULLY_CONNECTED": Facts(_PLAIN, shapes.fully_connected),
    "MAX_POOL_2D": Facts(Trait.PICKS, shapes.pool),
    "RESIZE_BILINEAR": Facts(_PLAIN, shapes.resize),
    "TRANSPOSE_CONV": Facts(_PLAIN, shapes.first_values),
    # Data movement
    **_each("DEPTH_TO_SPACE SPACE_TO_DEPTH", Facts(_REARRANGES, shapes.space_and_depth)),
    **_each("MIRROR_PAD PAD PADV2", Facts(_MOVES, shapes.pad)),
    "BATCH_TO_SPACE_ND": Facts(_MOVES, shapes.batch_to_space),
    "BROADCAST_TO": Facts(
        _MOVES, shapes.broadcast_to, lambda op, x, _: np.broadcast_to(x, op.outputs[0].shape)
    ),
    "CONCATENATION": Facts(_MOVES, shapes.concatenation, along_option(np.concatenate)),
    "DYNAMIC_UPDATE_SLICE": Facts(_MOVES, shapes.first),
    "EXPAND_DIMS": Facts(_RESHAPES, shapes.expand_dims, arithmetic.unchanged),
    "FILL": Facts(
        _MOVES, shapes.first_values, lambda op, _, value: np.full(op.outputs[0].shape, value)
    ),
    "GATHER": Facts(
        _REARRANGES, shapes.gather, lambda op, x, indices: np.take(x, indices, op.options["axis"])
    ),
    "GATHER_ND": Facts(_MOVES, shapes.gather_nd),
    "PACK": Facts(_MOVES, shapes.pack, along_option(np.stack)),
    "RESHAPE": Facts(_RESHAPES, shapes.reshape, arithmetic.unchanged),
    "RESIZE_NEAREST_NEIGHBOR": Facts(_MOVES, shapes.resize),
    "REVERSE_V2": Facts(_REARRANGES, shapes.first),
    "SLICE": Facts(_REARRANGES, shapes.box, arithmetic.box),
    "SPACE_TO_BATCH_ND": Facts(_MOVES, shapes.space_to_batch),
    "SPLIT": Facts(
        _MOVES, None, lambda op, axis, x: np.split(x, len(op.outputs), axis.item()), shapes.split
    ),
    "SPLIT_V": Facts(_MOVES, several_shapes=shapes.split),
    "SQUEEZE": Facts(_RESHAPES, shapes.squeeze, arithmetic.unchanged),
    "STRIDED_SLICE": Facts(_REARRANGES, shapes.strided_slice, arithmetic.strided_slice),
    "TILE": Facts(_MOVES, shapes.tile, of(np.tile)),
    "TRANSPOSE": Facts(_REARRANGES, shapes.transpose, of(np.transpose)),
    "UNPACK": Facts(
        _MOVES, None, lambda op, x: np.moveaxis(x, op.options["axis"], 0), shapes.unpack
    ),
    "ZEROS_LIKE": Facts(_MOVES, shapes.first, of(np.zeros_like)),
    # Shapes
    "BROADCAST_ARGS": Facts(
        _PLAIN, shapes.broadcast_args, lambda op, a, b: np.broadcast_shapes(tuple(a), tuple(b))
    ),
    "RANGE": Facts(
        _PLAIN,
        shapes.number_range,
        lambda op, start, _, step: start + step * np.arange(op.outputs[0].size),
    ),
    "RANK": Facts(_PLAIN, lambda op: ()),
    "SHAPE": Facts(_PLAIN, lambda op: (len(shapes.first(op)),)),
    # State
    **_each("ASSIGN_VARIABLE READ_VARIABLE", Facts(Trait.STATE | _MOVES)),
    **_each("SVDF UNIDIRECTIONAL_SEQUENCE_LSTM VAR_HANDLE", Facts(Trait.STATE)),
    # Custom operators
    **_each(
        "SignalEnergy SignalFftAutoScale SignalFilterBank SignalFilterBankLog "
        "SignalFilterBankSquareRoot SignalIrfft SignalPCAN SignalRfft SignalWindow",
        Facts(Trait.CUSTOM),
    ),
    **_each(
        "SignalDelay SignalFilterBankSpectralSubtraction SignalFramer SignalOverlapAdd "
        "SignalStacker",
        Facts(Trait.CUSTOM | Trait.STATE),
    ),
    "CIRCULAR_BUFFER": Facts(Trait.CUSTOM | Trait.STATE | _MOVES),
    "TFLM_DECODE": Facts(Trait.CUSTOM | _MOVES),
    "TFLite_Detection_PostProcess": Facts(Trait.CUSTOM, several_shapes=shapes.detections),
}


def facts_of(name: str) -> Facts:
    """Looks the operator up. One that the table lacks has no traits and no rules."""
    return OPERATORS.get(name, Facts())


def operators_with(trait: Trait, without: Trait = Trait.NONE) -> frozenset[str]:
    """The names of those that have any of the traits in `trait`, and none in `without`."""
    return frozenset(
        name
        for name, facts in OPERATORS.items()
        if facts.traits & trait and not facts.traits & without
    )


def output_shapes(op: Applied) -> list[Shape] | None:
    """Returns None if the operator has no rule, and raises ShapeError if its inputs do not fit."""
    facts = facts_of(op.name)
    if facts.several_shapes:
        found = facts.several_shapes(op)
    elif facts.shape:
        found = [facts.shape(op)]
    else:
        return None
    if len(found) != len(op.outputs) or any(n < 0 for shape in found for n in shape):
        raise ShapeError(f"it cannot take an input of {list(op.input(0).shape)}")
    return [tuple(map(int, shape)) for shape in found]
