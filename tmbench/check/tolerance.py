"""Which tensors may differ from TFLM's by float rounding, and by how much."""

from collections.abc import Set
from enum import Enum

import numpy as np

from tmbench.check.promise import TensorId
from tmbench.model.graph import Array, Graph, Operator, Subgraph, Tensor
from tmbench.model.operators import Trait, operators_with

TOLERANCE = 1e-4  # math libraries differ in their last bit, and so does a fused multiply-add


class Tolerance(Enum):
    NONE = 0
    OF_EACH_VALUE = 1
    OF_THE_LARGEST = 2  # a sum's error depends on its terms, however small it comes out


_CALLERS = {"CALL_ONCE", "IF", "WHILE"}
_MOVE = operators_with(Trait.MOVES) | _CALLERS
_PICK = operators_with(Trait.PICKS)
_EXACT_ON_FLOATS = {"DEQUANTIZE", "QUANTIZE", *_MOVE}
# Terms can cancel inside these, so a result near 0 may be wrong in more than its last bits.
_CANCELLING = {
    *("ADD_N", "COS", "ELU", "FLOOR_DIV", "FLOOR_MOD", "GELU", "HARD_SWISH", "LOG", "LOGISTIC"),
    *("POW", "SIN", "TANH"),
}
_BY_ELEMENT = (operators_with(Trait.ELEMENTWISE) - _CANCELLING) | _PICK


def rescales(operator: Operator, output: Tensor) -> bool:
    """Whether a quantised output is rounded, so that another rounding could move it by a step."""
    return output.quantization is not None and operator.name not in _MOVE | _PICK


def tolerances(graph: Graph, same: Set[TensorId] = frozenset()) -> dict[TensorId, Tolerance]:
    """The tensors that float arithmetic reaches. It does not reach through those in `same`,
    whose readers were given the same values on the target as in TFLM."""
    # Variables and calls can carry a rounded value to earlier operators, so go round until settled.
    in_state = in_calls = False
    while True:
        found: dict[TensorId, Tolerance] = {}
        carried = in_state, in_calls
        for number, subgraph in enumerate(graph.subgraphs):
            rounded = set(subgraph.inputs if number and in_calls else ())
            for operator in subgraph.operators:
                inherits = not rounded.isdisjoint(operator.inputs)
                computes = _computes_in_float(subgraph, operator)
                in_state |= inherits and operator.name == "ASSIGN_VARIABLE"
                inherits |= in_state and operator.name == "READ_VARIABLE"
                in_calls |= (inherits or computes) and (number > 0 or operator.name in _CALLERS)
                inherits |= in_calls and operator.name in _CALLERS
                if not (inherits or computes):
                    continue
                alone = not inherits and operator.name in _BY_ELEMENT
                for index in operator.outputs:
                    found[number, index] = (
                        Tolerance.OF_EACH_VALUE if alone else Tolerance.OF_THE_LARGEST
                    )
                    if (number, index) not in same:
                        rounded.add(index)
        if carried == (in_state, in_calls):
            return found


def allowance(tensor: Tensor, expected: Array, tolerance: Tolerance) -> Array:
    """Returns how far each element may be from `expected`."""
    if tolerance is Tolerance.NONE or tensor.type != "float32":
        one_step = tolerance is not Tolerance.NONE and tensor.quantization is not None
        return np.broadcast_to(float(one_step), expected.shape)
    sizes = np.where(np.isfinite(expected), np.abs(expected), 0)
    smallest = np.finfo(np.float32).smallest_normal  # vector units take anything less for zero
    if tolerance is Tolerance.OF_EACH_VALUE:
        return np.asarray(TOLERANCE * sizes + smallest)
    return np.broadcast_to(TOLERANCE * sizes.max(initial=0) + smallest, expected.shape)


def _computes_in_float(subgraph: Subgraph, operator: Operator) -> bool:
    return operator.name not in _EXACT_ON_FLOATS and any(
        subgraph.tensors[index].type == "float32" for index in operator.outputs if index >= 0
    )
