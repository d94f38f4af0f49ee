"""An ONNX node, as the function that translates it sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tmbench.model.graph import Array
from tmbench.model.operators.shapes import Shape
from tmbench.onnx_reader.builder import Builder
from tmbench.onnx_reader.values import Constant, Operand, Unsupported, Value

STATIC_SHAPES = (
    "A microcontroller needs every shape before it runs. Use a mask or a fixed size in the source "
    "model, or do this step outside the model."
)


@dataclass(frozen=True)
class Node:
    op: str
    opset: int
    attributes: Mapping[str, Any]
    inputs: Sequence[Operand | None]
    input_types: Sequence[str]  # as in the file, by NumPy's names; "" for one that is left out
    shapes: Sequence[Shape]  # of the outputs, as onnxruntime found them
    types: Sequence[str]
    is_read: Sequence[bool]  # for each output, whether anything needs it

    @property
    def x(self) -> Operand:
        return self.input(0)

    @property
    def shape(self) -> Shape:
        return self.shapes[0]

    @property
    def given(self) -> list[Operand]:
        return [x for x in self.inputs if x is not None]

    def get(self, attribute: str, default: Any = None) -> Any:
        return self.attributes.get(attribute, default)

    def axis(self, default: int, rank: int | None = None) -> int:
        return range(len(self.x.shape) if rank is None else rank)[int(self.get("axis", default))]

    def optional(self, position: int) -> Operand | None:
        """An empty tensor counts as one that is left out."""
        found = self.inputs[position] if position < len(self.inputs) else None
        return found if found is not None and found.size else None

    def input(self, position: int) -> Operand:
        if (found := self.inputs[position]) is None:
            raise ValueError(f"input {position} is missing")
        return found

    def constant(self, position: int, what: str) -> Constant:
        if not isinstance(found := self.input(position), Constant):
            raise Unsupported(
                f"it computes its {what} as it runs", f"Export the model with constant {what}."
            )
        return found

    def sizes(self, position: int) -> Array | None:
        """Reads an input that decides the output's shape. Returns None if it is left out."""
        self.require_fixed_shape(position)
        found = self.optional(position)
        return found.values.ravel() if isinstance(found, Constant) else None

    def require_fixed_shape(self, position: int) -> None:
        """Refuses the node if this input, which decides the output's shape, is no constant."""
        if isinstance(self.optional(position), Value):
            raise Unsupported("its output's shape depends on the data", STATIC_SHAPES)

    def listed(self, attribute: str, position: int) -> list[int] | None:
        """Reads numbers that older opsets give as an attribute, and newer ones as an input."""
        if attribute in self.attributes:
            return list(self.attributes[attribute])
        found = self.sizes(position)
        return None if found is None else [int(number) for number in found]


# A translation returns the node's output, or a list of its first outputs. None in that list stands
# for an output that nothing reads.
Translate = Callable[[Builder, Node], Operand | Sequence[Operand | None]]
