"""SVDF, which makes features by a product, and then filters each feature's history."""

import numpy as np

from tmbench.compiler.engines.common.vectors import vectors_of
from tmbench.compiler.engines.common.window import Layout, line_of
from tmbench.compiler.engines.common.work import Product, Weighted
from tmbench.compiler.lowering import Call, Lowered, Node, Op, Parameter, Scratch, require
from tmbench.compiler.numerics.quantization import limits, wide_scale, zero_point
from tmbench.compiler.numerics.rescale import Rescale, channel_scales, float_rescale
from tmbench.compiler.ops.common.checks import (
    expect_elements,
    expect_output,
    expect_shape,
    expect_type,
)
from tmbench.compiler.ops.common.convolution import lower_work
from tmbench.compiler.ops.common.elementwise import clamp_parameters
from tmbench.compiler.ops.common.weighted import check_bias, constant_weights


def svdf(node: Node) -> Lowered:
    source, state, bias = node.input(0), node.input(4), node.optional(3)
    feature_weights, time_weights = constant_weights(node, 1), constant_weights(node, 2)
    (batches, depth), (filters, memory) = source.shape, time_weights.shape
    rank = node.options["rank"]
    require(rank > 0 and filters % rank == 0, f"its rank of {rank} does not suit {filters} filters")
    expect_elements(source, time_weights)
    require(state.is_variable, "its state is not a variable tensor")
    units, quantized = filters // rank, source.type == "int8"
    expect_type(feature_weights, source.type)
    expect_type(state, *(("int8", "int16") if quantized else ("float32",)))
    expect_type(time_weights, state.type)
    expect_shape(node, feature_weights, [filters, depth])
    expect_shape(node, state, [batches, filters * memory])
    output = expect_output(node, [batches, units], source.type)
    total = "int32" if quantized else "float32"
    check_bias(bias, units, total)
    offsets = constant_weights(node, 3).values.ravel() if bias else np.zeros(units, total)

    vectors = vectors_of(node)
    lanes = vectors.dots.get(state.type, 1)
    parameters: dict[str, Parameter] = {
        "batches": batches,
        "units": units,
        "rank": rank,
        "memory": memory,
        "lanes": lanes if vectors.partial else 1,
        "in_words": not vectors.partial and lanes > 1 and memory % lanes == 0,
        "scaled": quantized,
        "state_zero": zero_point(state) if quantized else 0,
    }
    if quantized:
        scales = channel_scales(source, feature_weights, wide_scale(state), filters)
        rescale = Rescale(total, state.type, *limits(state), 0, scales)
        layer = Weighted(source.type, feature_weights, None, rescale, zero_point(source))
        factor, shift = channel_scales(state, time_weights, wide_scale(output), 1)[0].tolist()
        parameters |= {"multiplier": factor, "shift": shift, "zero": zero_point(output)}
        parameters |= clamp_parameters(output)
        sums = time_weights.values.reshape(units, -1).sum(axis=1, dtype=np.int64)
        offsets = (offsets - zero_point(state) * sums).astype(total)
    else:
        layer = Weighted(source.type, feature_weights, None, float_rescale(None))
        parameters |= clamp_parameters(output, node.options["fused_activation_function"])

    matrix = np.arange(feature_weights.size, dtype=np.int32).reshape(filters, depth)
    features = Scratch(batches * filters, state.type)
    layout = Layout(line_of(batches), depth, depth, filters)
    product = lower_work(Product(node, layer, range(filters), matrix, source, features, layout))
    in_time = Call("svdf.h", "svdf", parameters, (features, time_weights, offsets, state, output))
    return Lowered((*product.calls, in_time), product.kernel, {source: 0})


OPS = {
    "SVDF": Op(
        svdf, ("int8", "float32"), note="For int8, it ignores a fused activation, as TFLM does."
    ),
}
