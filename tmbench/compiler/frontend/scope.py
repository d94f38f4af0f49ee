"""What each tensor of a subgraph stands for, at one place where that subgraph is called."""

from dataclasses import dataclass, replace

from tmbench.compiler.lower import require_storable
from tmbench.compiler.lowering import Obstacle, require
from tmbench.model.graph import Tensor


@dataclass(frozen=True)
class Handle:
    """The name of a resource variable."""

    container: str
    name: str


class Variables:
    """The tensors that outlive an inference, each with the byte that a reset fills it with."""

    def __init__(self) -> None:
        self._by_key: dict[object, Tensor] = {}
        self.fills: dict[Tensor, int] = {}

    def get(self, key: object, like: Tensor, fill: int) -> Tensor:
        require_storable(like)
        if key not in self._by_key:
            self._by_key[key] = replace(like, is_variable=True, data=None, lookup=None)
            self.fills[self._by_key[key]] = fill & 0xFF
        variable = self._by_key[key]
        require(variable.nbytes == like.nbytes, f"{like.name!r} and its variable differ in size")
        return variable


def first_zero_point(tensor: Tensor) -> int:
    quantization = tensor.quantization
    return quantization.zero_points[0] if quantization and quantization.zero_points else 0


class Scope:
    """Maps the model's tensors to those of the IR."""

    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self._values: dict[Tensor, Tensor | Handle] = {}

    def value(self, tensor: Tensor) -> Tensor | Handle:
        if tensor.is_variable:
            fill = first_zero_point(tensor) if tensor.type == "int8" else 0
            return self._variables.get(tensor, tensor, fill)
        if tensor in self._values:
            return self._values[tensor]
        if tensor.data is not None:
            return tensor
        require(tensor.size == 0, f"it reads {tensor.name!r}, which nothing has written")
        return replace(tensor, data=b"")

    def read(self, tensor: Tensor) -> Tensor:
        value = self.value(tensor)
        if isinstance(value, Handle):
            raise Obstacle(f"{tensor.name!r} is a resource variable, not a tensor")
        return value

    def write(self, tensor: Tensor) -> Tensor:
        """Returns a new tensor each time, unless it is a variable."""
        if tensor.is_variable:
            return self.read(tensor)
        self._values[tensor] = fresh = replace(tensor, data=None, lookup=None)
        return fresh

    def name_variable(self, tensor: Tensor, handle: Handle) -> None:
        self._values[tensor] = handle

    def stand_in(self, tensor: Tensor) -> None:
        """Records `tensor` as written, although the operator that writes it cannot be built."""
        resource = tensor.type == "resource"
        self._values[tensor] = Handle("", tensor.name) if resource else replace(tensor, data=None)
