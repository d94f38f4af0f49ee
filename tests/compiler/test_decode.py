"""Compressed weights of every bit width give the outputs of the same weights uncompressed."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.graphs import constant, graph, op, tensor, with_custom
from tests.support.rig import SIMD_TARGETS, Case, check
from tmbench.model.compression import decoded, encode
from tmbench.model.graph import LookupTable


def weights(rng, shape, bits, axis, type="int8"):
    """A constant, and the DECODE that gives the same values."""
    channels = 1 if axis is None else shape[axis]
    stride = int(rng.integers(2 ** (bits - 1), 2**bits)) + 1
    tables = rng.integers(-127, 128, (channels, stride)).astype(type)
    lookup = LookupTable(bits, rng.integers(0, stride, shape, np.uint8), tables, axis)
    scales = None if type == "float32" else rng.uniform(0.001, 0.002, channels)
    plain = constant(decoded(lookup), type, scales, axis=axis or 0)
    output = replace(plain, data=None)
    parts = [constant(np.frombuffer(part, np.uint8)) for part in encode(lookup)]
    return plain, output, op("TFLM_DECODE", parts, [output])


def case(rng, kind, bits):
    inputs, outputs = (int(n) for n in rng.choice([1, 3, 8, 13, 16, 37, 64], 2))
    per_channel = rng.random() < 0.6 and outputs > 1
    options = {"padding": "SAME", "stride_w": 1, "stride_h": 1}
    if kind == "FULLY_CONNECTED":
        inputs, options = inputs * 5, {}
        shapes = [2, inputs], [outputs, inputs], [2, outputs]
    elif kind == "CONV_2D":
        size = int(rng.choice([1, 3]))
        shapes = [1, 4, 5, inputs], [outputs, size, size, inputs], [1, 4, 5, outputs]
    else:
        options["depth_multiplier"] = 1
        shapes = [1, 4, 5, outputs], [1, 3, 3, outputs], [1, 4, 5, outputs]
    axis = (3 if kind == "DEPTHWISE_CONV_2D" else 0) if per_channel else None
    plain, filter, decode = weights(rng, shapes[1], bits, axis)
    source, result = tensor(shapes[0], "int8", 0.05, 3), tensor(shapes[2], "int8", 0.2, -4)
    bias = constant(
        rng.integers(-999, 999, outputs), "int32", 0.05 * np.array(plain.quantization.scales)
    )
    return compressed(
        graph(decode, op(kind, [source, filter, bias], [result], **options)),
        twin=graph(op(kind, [source, plain, bias], [result], **options)),
    )


def compressed(model, twin):
    return Case(with_custom(model), twin=twin)


def addend(rng, type):
    plain, addend, decode = weights(rng, [7, 11], 3, None, type)
    scale = None if type == "float32" else 0.002
    source, result = tensor([7, 11], type, scale), tensor([7, 11], type, scale)
    return compressed(
        graph(decode, op("ADD", [source, addend], [result])),
        twin=graph(op("ADD", [source, plain], [result])),
    )


@pytest.mark.parametrize("target", ["x86", *SIMD_TARGETS])
def test_every_width_in_every_packing(target):
    rng = np.random.default_rng(len(target))
    kinds = ("FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D")
    cases = [case(rng, kind, bits) for kind in kinds for bits in range(1, 8)]
    check(cases + [addend(rng, type) for type in ("int8", "int16", "float32")], target)
