"""Random layers with weights. Scales are chosen so that most outputs lie inside their range."""

import math
from dataclasses import dataclass

import numpy as np

from tests.support.graphs import constant, op, tensor

ACTIVATIONS = ("NONE", "NONE", "RELU", "RELU", "RELU6", "RELU_N1_TO_1")


@dataclass(frozen=True)
class Kind:
    """The types of a layer's operands."""

    activations: str
    weights: str
    bias: str


KINDS = {
    "int8": Kind("int8", "int8", "int32"),
    "int4": Kind("int8", "int4", "int32"),
    "16x8": Kind("int16", "int8", "int64"),
    "16x8-bias32": Kind("int16", "int8", "int32"),
    "float": Kind("float32", "float32", "float32"),
}


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def spread(type):
    """The standard deviation of evenly random values."""
    return {"int4": 4.6, "int8": 74, "int16": 18900, "float32": 0.58}[type]


def activations(rng, shape, type, deviation=1.0, **fields):
    """A tensor whose range is a few times `deviation`."""
    if type == "float32":
        return tensor(shape, type, **fields)
    zero_point = pick(rng, -128, 0, rng.integers(-128, 128)) if type == "int8" else 0
    scale = deviation / spread(type) * rng.uniform(1, 2)
    return tensor(shape, type, scale, zero_point, **fields)


def weights(rng, shape, type, depth, axis=None, known=True):
    """Makes weights whose sum of `depth` products is about as large as one input."""
    size = 1 / math.sqrt(depth) / spread(type)
    if type == "float32":
        values = rng.uniform(-size, size, shape)
        return constant(values, type) if known else tensor(shape, type)
    scale = size * rng.uniform(0.4, 1.2, 1 if axis is None else shape[axis])
    if not known:
        return tensor(shape, type, scale, axis=axis or 0)
    limit = {"int4": 8, "int8": 128, "int16": 32768}[type]
    values = rng.integers(pick(rng, -limit, 1 - limit, 1 - limit), limit, shape)
    return constant(values, type, scale, axis=axis or 0)


def bias(rng, channels, type, source, factors, known=True):
    if type == "float32":
        return constant(rng.normal(0, 0.5, channels), type) if known else tensor([channels], type)
    scale = np.float32(source.quantization.scales[0]) * np.float32(factors.quantization.scales)
    if not known:
        return tensor([channels], type, scale)
    return constant(rng.normal(0, 0.5, channels) / scale, type, scale)


def operands(rng, kind, shapes, depth, axis, channels, known=True):
    """The input, weights, bias and output of the given three shapes."""
    kind = KINDS[kind]
    source = activations(rng, shapes[0], kind.activations)
    factors = weights(rng, shapes[1], kind.weights, depth, axis, known)
    offsets = bias(rng, channels, kind.bias, source, factors)
    return source, factors, offsets, activations(rng, shapes[2], kind.activations, 2)


def extreme(rng, make):
    """An int8 layer whose channels shift far to the right, not at all, or to the left, and whose
    weights are few and small, so that not every output saturates."""
    name, (source, factors, *_), (output,), _, options = make(rng, "int8")
    axis = factors.quantization.axis
    count = factors.shape[axis] if len(factors.quantization.scales) > 1 else 1
    ratio = output.quantization.scales[0] / source.quantization.scales[0]
    scales = ratio * 2.0 ** rng.uniform(-34 if count > 1 else -2, pick(rng, -1, 2), count)
    scales[0] = ratio * pick(rng, 0.3, 0.7, 1.5)
    depth = factors.size / output.shape[-1]
    values = rng.integers(-1, 2, factors.shape) * (rng.random(factors.shape) < 3 / depth)
    factors = constant(values, "int8", scales, axis=axis)
    sums = rng.normal(0, 20, output.shape[-1]) * ratio / scales
    offsets = constant(sums.clip(-(2**30), 2**30), "int32", source.quantization.scales[0] * scales)
    return op(name, [source, factors, offsets], [output], **options)


def any_extreme(rng, kind, known=True):
    return extreme(
        rng, pick(rng, any_conv, any_depthwise, any_fully_connected, any_3x3, any_deep_conv)
    )


def convolution(
    rng,
    kind,
    image,
    channels,
    taps=(1, 1),
    strides=(1, 1),
    dilations=(1, 1),
    padding="SAME",
    *,
    groups=1,
    depthwise=False,
    activation=None,
    known=True,
):
    """`image` is the input's shape."""
    spans = [
        1 if padding == "SAME" else (t - 1) * d + 1 for t, d in zip(taps, dilations, strict=True)
    ]
    sizes = [(n - span) // s + 1 for n, span, s in zip(image[1:3], spans, strides, strict=True)]
    shape = (1, *taps, channels) if depthwise else (channels, *taps, image[3] // groups)
    axis = pick(rng, None, *[3 if depthwise else 0] * 4)
    shapes = image, shape, (image[0], *sizes, channels)
    *inputs, output = operands(
        rng, kind, shapes, math.prod(shape) / channels, axis, channels, known
    )
    options = {
        "padding": padding,
        "stride_h": strides[0],
        "stride_w": strides[1],
        "dilation_h_factor": dilations[0],
        "dilation_w_factor": dilations[1],
        "fused_activation_function": activation or pick(rng, *ACTIVATIONS),
    }
    if depthwise:
        options["depth_multiplier"] = channels // image[3]
    return op("DEPTHWISE_CONV_2D" if depthwise else "CONV_2D", inputs, [output], **options)


def _geometry(rng, depth):
    """An image, and taps, strides, dilations and padding that suit it."""
    taps = pick(rng, (1, 1), (3, 3), (3, 3), tuple(rng.integers(1, 6, 2).tolist()))
    strides = pick(rng, (1, 1), (1, 1), (2, 2), tuple(rng.integers(1, 4, 2).tolist()))
    dilations = pick(rng, (1, 1), (1, 1), (1, 1), tuple(rng.integers(1, 4, 2).tolist()))
    padding = pick(rng, "SAME", "SAME", "VALID")
    least = [
        1 if padding == "SAME" else (t - 1) * d + 1 for t, d in zip(taps, dilations, strict=True)
    ]
    sizes = [n + int(rng.integers(0, 9)) for n in least]
    return (pick(rng, 1, 1, 1, 2), *sizes, depth), taps, strides, dilations, padding


def _count(rng):
    """Picks a number of channels: often one that is a vector's width or near it."""
    return pick(rng, 1, 3, 4, 8, 16, 32, 64, *rng.integers(1, 41, 5).tolist())


def any_conv(rng, kind, known=True):
    groups = pick(rng, 1, 1, 1, 1, 2, 3)
    image, *window = _geometry(rng, groups * _count(rng))
    return convolution(rng, kind, image, groups * _count(rng), *window, groups=groups, known=known)


def any_depthwise(rng, kind, known=True):
    image, *window = _geometry(rng, _count(rng))
    channels = image[3] * pick(rng, 1, 1, 1, 1, 2, 3, 8)
    return convolution(rng, kind, image, channels, *window, depthwise=True, known=known)


def any_3x3(rng, kind, known=True):
    """The commonest layers, on images that are wide or deep enough for loops and far offsets."""
    width, depth = pick(rng, (rng.integers(2, 40), _count(rng)), (rng.integers(9, 30), 200))
    image = (1, int(rng.integers(3, 12)), int(width) + 1, depth)
    strides, padding = pick(rng, (1, 1), (1, 1), (2, 2)), pick(rng, "SAME", "SAME", "VALID")
    depthwise = depth > 64 or pick(rng, False, True)
    channels = depth if depthwise else _count(rng)
    return convolution(
        rng, kind, image, channels, (3, 3), strides, padding=padding, depthwise=depthwise
    )


def any_deep_conv(rng, kind, known=True):
    """Three taps in x, on an even width and enough channels for Winograd's method."""
    image = (
        pick(rng, 1, 1, 2),
        *(2 * rng.integers(3, 7, 2)).tolist(),
        4 * int(rng.integers(6, 11)),
    )
    taps, strides = (pick(rng, 1, 2, 3, 3), 3), (pick(rng, 1, 1, 2), 1)
    dilations, padding = (pick(rng, 1, 1, 2), 1), pick(rng, "SAME", "SAME", "VALID")
    return convolution(
        rng, kind, image, 2 * int(rng.integers(8, 20)), taps, strides, dilations, padding
    )


def fully_connected(rng, kind, rows, depth, channels, activation=None, known=True):
    axis = None if kind == "int4" else pick(rng, None, 0)
    shapes = (rows, depth), (channels, depth), (rows, channels)
    source, factors, offsets, output = operands(rng, kind, shapes, depth, axis, channels, known)
    return op(
        "FULLY_CONNECTED",
        [source, factors, pick(rng, offsets, offsets, None)],
        [output],
        fused_activation_function=activation or pick(rng, *ACTIVATIONS),
    )


def any_fully_connected(rng, kind, known=True):
    depth = pick(rng, _count(rng), int(rng.integers(1, 200)), int(rng.integers(200, 900)))
    return fully_connected(rng, kind, pick(rng, 1, 1, 1, 2, 3, 9), depth, _count(rng), known=known)


def any_transpose_conv(rng, kind, known=True):
    taps, strides = rng.integers(1, 5, 2).tolist(), rng.integers(1, 3, 2).tolist()
    strides = pick(rng, strides, strides, (1, 3))
    image = (pick(rng, 1, 1, 2), *rng.integers(1, 6, 2).tolist(), _count(rng))
    padding, channels = pick(rng, "SAME", "VALID"), _count(rng)
    sizes = [
        n * s if padding == "SAME" else (n - 1) * s + max(t, s)
        for n, s, t in zip(image[1:3], strides, taps, strict=True)
    ]
    shapes = image, (channels, *taps, image[3]), (image[0], *sizes, channels)
    depth = math.prod(taps) * image[3]
    source, factors, offsets, output = operands(rng, kind, shapes, depth, 0, channels, known)
    return op(
        "TRANSPOSE_CONV",
        [constant(shapes[2], "int32"), factors, source, *pick(rng, [offsets], [offsets], [])],
        [output],
        padding=padding,
        stride_h=strides[0],
        stride_w=strides[1],
        fused_activation_function=pick(rng, *ACTIVATIONS),
    )


def any_batch_matmul(rng, kind, known=True):
    type = KINDS[kind].activations
    rows, depth, channels = int(rng.integers(1, 8)), _count(rng), _count(rng)
    batches = rng.integers(1, 4, rng.integers(0, 4)).tolist()
    lefts, rights = ([pick(rng, n, n, 1) for n in batches] for _ in range(2))
    adj_x, adj_y = pick(rng, False, False, True), pick(rng, False, True)
    left = activations(rng, (*lefts, *(rows, depth)[:: -1 if adj_x else 1]), type)
    shape = (*rights, *(depth, channels)[:: -1 if adj_y else 1])
    if known:
        right = weights(rng, shape, type, depth)
    else:
        right = activations(rng, shape, type, depth**-0.5)
    output = activations(rng, (*map(max, lefts, rights), rows, channels), type, 2)
    return op("BATCH_MATMUL", [left, right], [output], adj_x=adj_x, adj_y=adj_y)
