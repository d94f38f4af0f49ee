"""Replaces a CAST from or to uint8. TFLM has that type only in QUANTIZE, DEQUANTIZE and RESHAPE."""

from dataclasses import replace

from tmbench.converter.net import Change, EachOperator, Replacement, ints
from tmbench.model.editing import LinkedOperator
from tmbench.model.graph import Quantization, Tensor


@EachOperator
def rewrite(op: LinkedOperator, new: Replacement) -> Change | None:
    if op.name != "CAST" or "uint8" not in (op.input(0).type, op.output.type):
        return None
    source, output = op.input(0), op.output
    if source.type == "uint8":
        # CAST ignores a scale, so the bytes are read with a scale of 1.
        levels = new.step(
            "RESHAPE", [source, ints(source.shape)], _with_scale_one(source, "uint8", 0)
        )
        source = new.step("DEQUANTIZE", [levels], levels, type="float32")
    if output.type == "uint8":
        shifted = new.combine("SUB", new.cast(source, "int32"), ints(128))
        signed = new.step("CAST", [shifted], _with_scale_one(output, "int8", -128))
        new.reshape(new.step("QUANTIZE", [signed], _with_scale_one(output, "uint8", 0)), output)
        return Change("Replaced a CAST to uint8 by a CAST to int8 and a QUANTIZE")
    if output.type == "int8":  # above 127 an integer wraps around, and a float is undefined
        source = new.cast(source, "int32")
    new.cast(source, output.type)
    new.ends_in(output)
    return Change("Replaced a CAST from uint8 by DEQUANTIZE")


def _with_scale_one(tensor: Tensor, type: str, zero_point: int) -> Tensor:
    return replace(tensor, type=type, quantization=Quantization((1.0,), (zero_point,)))
