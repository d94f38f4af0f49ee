"""Removes the QUANTIZE after each input and the DEQUANTIZE before each output."""

from dataclasses import replace

from tmbench.converter.net import CannotMend, Change, Net, Rewritten, with_tensors, without_unused
from tmbench.model.editing import LinkedOperator
from tmbench.model.graph import Tensor

_EDGE_TYPES = ("float32", "uint8")


def rewrite(net: Net) -> Rewritten:
    inner: dict[Tensor, Tensor] = {}
    dropped: list[LinkedOperator] = []
    changes = []
    for tensor in net.inputs:
        if tensor.type in _EDGE_TYPES:
            readers = [op for op in net.operators if tensor in op.inputs]
            op = _only_conversion(tensor, "input", readers)
            inner[tensor] = _required_int8(tensor, "input", op.output)
            dropped.append(op)
            changes.append(
                Change(
                    f"Changed the {tensor.type} input {tensor.name!r} to {_described(op.output)}"
                )
            )
    for tensor in dict.fromkeys(net.outputs):
        if tensor.type in _EDGE_TYPES:
            op = _only_conversion(
                tensor, "output", [o for o in net.operators if tensor in o.outputs]
            )
            inner[tensor] = _required_int8(tensor, "output", op.input(0))
            changes.append(
                Change(
                    f"Changed the {tensor.type} output {tensor.name!r} to {_described(op.input(0))}"
                )
            )

    # Programs find inputs and outputs by name, so the new ones take the old names.
    named = {new: replace(new, name=old.name) for old, new in inner.items()}

    def renamed(tensor: Tensor) -> Tensor:
        return named.get(tensor, tensor)

    operators = tuple(with_tensors(op, named) for op in net.operators if op not in dropped)
    inputs, outputs = (
        tuple(renamed(inner.get(t, t)) for t in ends) for ends in (net.inputs, net.outputs)
    )
    return without_unused(Net(operators, inputs, outputs, net.name)), changes


def _only_conversion(tensor: Tensor, side: str, operators: list[LinkedOperator]) -> LinkedOperator:
    names = [op.name for op in operators]
    if (
        names not in (["QUANTIZE"], ["DEQUANTIZE"])
        or not operators[0].outputs
        or not operators[0].optional(0)
    ):
        raise CannotMend(
            f"its {side} {tensor.name!r} cannot become int8, because "
            f"{' and '.join(dict.fromkeys(names)) or 'nothing'} computes with it in {tensor.type}. "
            "For a float model, give --quantize and --input"
        )
    return operators[0]


def _required_int8(tensor: Tensor, side: str, inner: Tensor) -> Tensor:
    if inner.type != "int8" or not inner.quantization:
        raise CannotMend(
            f"its {side} {tensor.name!r} cannot become int8, because the network is "
            f"{inner.type} there"
        )
    return inner


def _described(tensor: Tensor) -> str:
    assert tensor.quantization
    scale, zero_point = tensor.quantization.scales[0], tensor.quantization.zero_points[0]
    return f"int8, with the scale {scale:.9g} and the zero point {zero_point}"
