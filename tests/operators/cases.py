"""For each operator, a function from (rng, type) to one random case of it."""

import math
from functools import partial

import numpy as np

from tests.kernels import layers, recurrent
from tests.kernels.layers import ACTIVATIONS, pick
from tests.support.graphs import constant, graph, op, tensor
from tests.support.rig import Case

_QUANTIZED = ("int8", "int16", "uint8")


def shape_of(rng, least=1, most=4):
    """Picks a shape. Its last length is often a vector's width or near it."""
    last = pick(rng, 1, 3, 4, 8, 16, 32, int(rng.integers(1, 40)))
    return [*rng.integers(1, 5, rng.integers(least, most + 1) - 1).tolist(), last]


def like(rng, shape, type, span=4.0):
    """Makes a tensor whose real values reach about as far as `span`."""
    if type not in _QUANTIZED:
        return tensor(shape, type)
    zero = {"int8": rng.integers(-128, 128), "uint8": rng.integers(0, 256), "int16": 0}[type]
    steps = 32768 if type == "int16" else 128
    return tensor(shape, type, span * rng.uniform(0.5, 2) / steps, zero)


def same(source, shape=None, type=None):
    """Makes a tensor with the quantisation of `source`."""
    found = source.quantization
    steps = (found.scales, found.zero_points[0]) if found else ()
    return tensor(source.shape if shape is None else shape, type or source.type, *steps)


def values(rng, like, low=None, high=None):
    if like.type == "float32":
        return rng.uniform(-4 if low is None else low, high or 4, like.shape)
    if like.type == "bool":
        return rng.integers(0, 2, like.shape)
    limits = np.iinfo(like.dtype)
    low = max(limits.min, -40000) if low is None else low
    return rng.integers(low, high or min(limits.max, 40000) + 1, like.shape)


def case(rng, *operators, given=None, exact=None):
    """`given` has the values of those inputs that cannot be just anything."""
    model, given = graph(*operators), given or {}
    sample = [given[t] if t in given else values(rng, t) for t in model.inputs]
    return Case(model, [sample], exact=exact)


def numbers(*items):
    return constant(np.array(items).reshape(np.shape(items[0]) if len(items) == 1 else -1), "int32")


def unary(name, rng, type, positive=False, output=None, **options):
    source = like(rng, shape_of(rng), type)
    given = {}
    if positive:
        low = source.quantization.zero_points[0] if source.quantization else 0.01
        given[source] = values(rng, source, low)
    result = like(rng, source.shape, type)
    if output and type != "float32":
        result = tensor(source.shape, type, *output.get(type, (2**-8, 0)))
    return case(rng, op(name, [source], [result], **options), given=given)


def relu6(rng, type):
    source = like(rng, shape_of(rng), type, 8)
    return case(rng, op("RELU6", [source], [same(source)]))


def rounding(rng, type):
    source = tensor([41], type)
    return case(rng, op("ROUND", [source], [same(source)]), given={source: np.arange(-20, 21) / 4})


def softmax(rng, type):
    source = like(rng, shape_of(rng), type, pick(rng, 1, 4, 20))
    outputs = {
        "float32": [()],
        "int16": [(2**-15, 0)],
        "int8": [(2**-8, -128), (2**-8, -128), (2**-16, -32768)],
    }
    steps = pick(rng, *outputs.get(type, [(2**-8, 0)]))
    result = tensor(source.shape, "int16" if steps[1:] == (-32768,) else type, *steps)
    return case(rng, op("SOFTMAX", [source], [result], beta=pick(rng, 1.0, 1.0, 0.4)))


def broadcast_shapes(rng, count=2):
    shape = shape_of(rng)
    if rng.random() < 0.4:
        return [shape] * (count + 1)
    parts = [[pick(rng, n, n, 1) for n in shape][rng.integers(len(shape)) :] for _ in range(count)]
    parts[rng.integers(count)] = pick(rng, shape, shape, parts[0])
    return [*parts, np.broadcast_shapes(*parts)]


def binary(name, rng, type, *, output=None, fused=False, keeps=False, divides=False):
    a_shape, b_shape, shape = broadcast_shapes(rng)
    a = like(rng, a_shape, type)
    b = same(a, b_shape) if keeps else like(rng, b_shape, type)
    result = same(a, shape) if keeps else like(rng, shape, output or type, 8)
    b_values = values(rng, b)
    if divides:
        zero = b.quantization.zero_points[0] if b.quantization else 0
        b_values = np.where(b_values == zero, zero ^ 1, b_values)
    if rng.random() < 0.3:
        steps = (b.quantization.scales, b.quantization.zero_points[0]) if b.quantization else ()
        b = constant(b_values, type, *steps)
    options = {"fused_activation_function": pick(rng, *ACTIVATIONS)} if fused else {}
    given = {b: b_values} | ({a: values(rng, a, -20000, 20000)} if type == "int32" else {})
    if divides and type == "int8":  # a small dividend makes TFLM shift by more than 31 bits
        given[a] = (
            a.quantization.zero_points[0] + rng.integers(64, 192, a.shape) + 128
        ) % 256 - 128
    if type == "int32":
        given[b] = b_values // 2 | divides
    return case(rng, op(name, [a, b], [result], **options), given=given)


def compare(name, rng, type):
    """The inputs take only a few values, so that some are equal."""
    a_shape, b_shape, shape = broadcast_shapes(rng)
    a = like(rng, a_shape, type)
    b = pick(rng, same(a, b_shape), like(rng, b_shape, type))
    given = {t: rng.integers(0, 2 if type == "bool" else 4, t.shape) for t in (a, b)}
    return case(rng, op(name, [a, b], [tensor(shape, "bool")]), given=given)


def prelu(rng, type):
    shape = shape_of(rng, 4)
    source = like(rng, shape, type)
    alpha = like(rng, [1, 1, shape[-1]], "float32" if type == "float32" else "int8", 0.5)
    return case(rng, op("PRELU", [source, alpha], [like(rng, shape, type)]))


def add_n(rng, type):
    first = like(rng, shape_of(rng), type)
    sources = [first, *(same(first) for _ in range(rng.integers(1, 4)))]
    return case(rng, op("ADD_N", sources, [like(rng, first.shape, type, 16)]))


def select(rng, type):
    *shapes, shape = broadcast_shapes(rng, 3)
    a = like(rng, shapes[1], type)
    sources = [tensor(shapes[0], "bool"), a, same(a, shapes[2])]
    return case(rng, op("SELECT_V2", sources, [same(a, shape)]))


def pool(name, rng, type):
    image = [pick(rng, 1, 1, 2), *rng.integers(1, 16, 2).tolist(), shape_of(rng)[-1]]
    window = pick(rng, image[1:3], *([int(rng.integers(1, n + 1)) for n in image[1:3]],) * 2)
    strides, padding = rng.integers(1, 4, 2).tolist(), pick(rng, "SAME", "VALID")
    spans = (1, 1) if padding == "SAME" else window
    sizes = [(n - w) // s + 1 for n, w, s in zip(image[1:3], spans, strides, strict=True)]
    source = like(rng, image, type)
    options = {
        **dict(zip(("filter_height", "filter_width"), window, strict=True)),
        **dict(zip(("stride_h", "stride_w"), strides, strict=True)),
        "padding": padding,
        "fused_activation_function": pick(rng, *ACTIVATIONS),
    }
    return case(rng, op(name, [source], [same(source, [image[0], *sizes, image[3]])], **options))


def reduce(name, rng, type):
    shape = shape_of(rng, 2)
    rank, keep = len(shape), pick(rng, True, False)
    axes = rng.choice(rank, rng.integers(1, rank), replace=False).tolist()
    axes = pick(rng, axes, [1, 2]) if rank == 4 else axes
    kept = [1 if i in axes else n for i, n in enumerate(shape) if keep or i not in axes]
    source = like(rng, shape, type)
    result = like(rng, kept, type, 12 if name == "SUM" else 4)
    result = (
        same(source, kept) if name.startswith("REDUCE") else pick(rng, result, same(source, kept))
    )
    given = {source: rng.random(shape) < 0.9} if type == "bool" else {}
    return case(rng, op(name, [source, numbers(axes)], [result], keep_dims=keep), given=given)


def arg_extreme(name, rng, type):
    shape = shape_of(rng, 2)
    source, axis = like(rng, shape, type), int(rng.integers(len(shape)))
    result = tensor(shape[:axis] + shape[axis + 1 :], "int32")
    operator = op(name, [source, numbers([axis])], [result], output_type="INT32")
    return case(rng, operator, given={source: rng.integers(-3, 3, shape)})


def cumsum(rng, type):
    source = like(rng, shape_of(rng), type)
    axis = numbers(int(rng.integers(len(source.shape))))
    options = {name: pick(rng, True, False) for name in ("exclusive", "reverse")}
    return case(rng, op("CUMSUM", [source, axis], [like(rng, source.shape, type, 20)], **options))


def quantize(rng, type):
    targets = {
        "float32": ("int8", "int16"),
        "int8": ("int8", "int16", "int32", "uint8"),
        "int16": ("int8", "int16", "int32"),
        "int32": ("int8", "int16"),
        "uint8": ("int8",),
    }

    def scaled(shape, type):
        return (
            tensor(shape, type, rng.uniform(5e-5, 2e-4))
            if type == "int32"
            else like(rng, shape, type)
        )

    source = scaled(shape_of(rng), type)
    return case(
        rng,
        op("QUANTIZE", [source], [scaled(source.shape, pick(rng, *targets.get(type, ["int8"])))]),
    )


def dequantize(rng, type):
    source = like(rng, shape_of(rng), type)
    return case(rng, op("DEQUANTIZE", [source], [tensor(source.shape, "float32")]))


def cast(rng, type):
    source = tensor(shape_of(rng), type)
    to = pick(rng, "float32", "int8", "int16", "int32", "uint32", "bool")
    given = (
        {source: values(rng, source, 0 if to == "uint32" else -100, 100)}
        if type == "float32"
        else {}
    )
    return case(rng, op("CAST", [source], [tensor(source.shape, to)]), given=given, exact=True)


def moved(name, rng, type):
    """Operators of one input, whose output's shape numpy gives."""
    source = like(rng, shape_of(rng, 2), type)
    shape, rank = list(source.shape), len(source.shape)
    extra, options = [], {}
    if name == "TRANSPOSE":
        order = rng.permutation(rank).tolist()
        extra, shape = [numbers(order)], [shape[i] for i in order]
    elif name == "REVERSE_V2":
        first = int(rng.integers(rank))
        extra = [numbers(list(range(first, int(rng.integers(first, rank)) + 1)))]
    elif name == "BROADCAST_TO":
        source = same(source, [pick(rng, n, 1) for n in shape])
        extra = [numbers(shape)]
    elif name == "RESHAPE":
        shape = [math.prod(shape)]
        extra = [numbers(shape)]
    elif name == "EXPAND_DIMS":
        extra, shape = [numbers([1])], [shape[0], 1, *shape[1:]]
    elif name == "SQUEEZE":
        source, options = same(source, [1, *shape]), {"squeeze_dims": (0,)}
    elif name == "SLICE":
        begin = [int(rng.integers(n)) for n in shape]
        shape = [int(rng.integers(1, n - b + 1)) for n, b in zip(shape, begin, strict=True)]
        extra = [pick(rng, numbers(begin), tensor([rank], "int32")), numbers(shape)]
        return case(rng, op(name, [source, *extra], [same(source, shape)]), given={extra[0]: begin})
    elif name == "SHAPE":
        return case(rng, op(name, [source], [tensor([rank], "int32")], out_type="INT32"))
    return case(rng, op(name, [source, *extra], [same(source, shape)], **options))


def strided_slice(rng, type):
    source = like(rng, shape_of(rng), type)
    index, rows, masks = [], [], {"begin_mask": 0, "end_mask": 0, "shrink_axis_mask": 0}
    for axis, n in enumerate(source.shape):
        low = int(rng.integers(n))
        high, step = int(rng.integers(low, n)), pick(rng, 1, 1, 2, -1, -2)
        begin, end = (low, high + 1) if step > 0 else (high, low - 1 - n)
        mask = pick(rng, None, None, *masks) if axis else None
        if mask == "shrink_axis_mask":
            end, step = begin + 1, 1
        if mask:
            masks[mask] |= 1 << axis
        part = slice(
            None if mask == "begin_mask" else begin, None if mask == "end_mask" else end, step
        )
        index.append(begin if mask == "shrink_axis_mask" else part)
        rows.append((begin, end, step))
    bounds = [numbers(list(column)) for column in zip(*rows, strict=True)]
    result = same(source, np.empty(source.shape)[tuple(index)].shape)
    return case(rng, op("STRIDED_SLICE", [source, *bounds], [result], **masks))


def parts(name, rng, type):
    shape = shape_of(rng, 2)
    axis, count = int(rng.integers(len(shape))), int(rng.integers(2, 5))
    sizes = rng.integers(1, 20, count).tolist()
    sizes = {"SPLIT": sizes[:1] * count, "PACK": [1] * count, "UNPACK": [1] * count}.get(
        name, sizes
    )
    whole = like(rng, [*shape[:axis], sum(sizes), *shape[axis + 1 :]], type)
    kept = "PACK" not in name
    pieces = [same(whole, [*shape[:axis], *[n] * kept, *shape[axis + 1 :]]) for n in sizes]
    operators = {
        "CONCATENATION": op(name, pieces, [whole], axis=axis),
        "PACK": op(name, pieces, [whole], axis=axis, values_count=count),
        "UNPACK": op(name, [whole], pieces, axis=axis, num=count),
        "SPLIT": op(name, [numbers(axis), whole], pieces, num_splits=count),
        "SPLIT_V": op(name, [whole, numbers(sizes), numbers(axis)], pieces, num_splits=count),
    }
    return case(rng, operators[name])


def pad(name, rng, type):
    source = like(rng, shape_of(rng, 2), type)
    mirror = name == "MIRROR_PAD"
    margins = [rng.integers(0, min(n, 4) if mirror else 3, 2).tolist() for n in source.shape]
    shape = [n + sum(pair) for n, pair in zip(source.shape, margins, strict=True)]
    inputs = [source, numbers(margins), *([same(source, [1])] if name == "PADV2" else [])]
    options = {"mode": pick(rng, "REFLECT", "SYMMETRIC")} if mirror else {}
    return case(rng, op(name, inputs, [same(source, shape)], **options))


def blocks(name, rng, type):
    batches, height, width, depth = shape_of(rng, 4)
    block = int(rng.integers(1, 4))
    if "DEPTH" in name:
        space = like(rng, [batches, height * block, width * block, depth], type)
        cut = same(space, [batches, height, width, depth * block**2])
        extra, options = [], {"block_size": block}
    else:
        margins = rng.integers(0, 2, (2, 2))
        height, width = height + 2, width + 2
        sizes = np.array([height * block, width * 2]) - margins.sum(axis=1)
        space = like(rng, [batches, *sizes, depth], type)
        cut = same(space, [batches * block * 2, height, width, depth])
        extra, options = [numbers([block, 2]), numbers(margins)], {}
    source, result = (space, cut) if name.startswith("SPACE") else (cut, space)
    return case(rng, op(name, [source, *extra], [result], **options))


def resize(name, rng, type):
    source, sizes = like(rng, shape_of(rng, 4), type), rng.integers(1, 12, 2).tolist()
    option = pick(rng, None, "align_corners", *["half_pixel_centers"] * ("BILINEAR" in name))
    result = same(source, [source.shape[0], *sizes, source.shape[3]])
    return case(
        rng, op(name, [source, numbers(sizes)], [result], **({option: True} if option else {}))
    )


def gather(name, rng, type):
    source = like(rng, shape_of(rng, 2), type)
    shape, count = list(source.shape), int(rng.integers(1, 6))
    if name == "GATHER_ND":
        depth = int(rng.integers(1, len(shape) + 1))
        places, shape = rng.integers(0, shape[:depth], (count, depth)), [count, *shape[depth:]]
        options = {}
    else:
        axis = int(rng.integers(len(shape))) if name == "GATHER" else 0
        places, shape[axis] = rng.integers(0, shape[axis], count), count
        options = {"axis": axis} if name == "GATHER" else {}
    indices, result = pick(rng, numbers(places), tensor(places.shape, "int32")), same(source, shape)
    inputs = [source, indices]
    if name == "EMBEDDING_LOOKUP":
        source = tensor(source.shape, type, 0.03 if type == "int8" else None)
        inputs, result = [indices, source], pick(rng, same(source, shape), tensor(shape, "float32"))
    return case(rng, op(name, inputs, [result], **options), given={indices: places}, exact=True)


def update_slice(rng, type):
    source = like(rng, shape_of(rng), type)
    update = same(source, [int(rng.integers(1, n + 1)) for n in source.shape])
    begin = tensor([len(source.shape)], pick(rng, "int32", "int64"))
    operator = op("DYNAMIC_UPDATE_SLICE", [source, update, begin], [same(source)])
    return case(rng, operator, given={begin: rng.integers(-2, 6, begin.shape)})


def fill(rng, type):
    shape, value = shape_of(rng), like(rng, [], type)
    return case(rng, op("FILL", [numbers(shape), value], [same(value, shape)]))


def broadcast_args(rng, type):
    a, b, shape = broadcast_shapes(rng)
    sources = [tensor([len(a)], type), tensor([len(b)], type)]
    operator = op("BROADCAST_ARGS", sources, [tensor([len(shape)], type)])
    return case(rng, operator, given=dict(zip(sources, (a, b), strict=True)))


def weighted(make, rng, type):
    kind = {"float32": "float", "int16": "16x8"}.get(type, type)
    return Case(graph(make(rng, kind)))


def each(make, names, **options):
    return {name: partial(make, name, **options) for name in names.split()}


_UNIT = {"int8": (2**-7, 0), "int16": (2**-15, 0)}

MAKERS = {
    **each(unary, "ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOGICAL_NOT NEG RELU SIN SQUARE"),
    **each(unary, "LOG RSQRT SQRT", positive=True),
    **each(unary, "TANH L2_NORMALIZATION", output=_UNIT),
    **each(unary, "LOGISTIC", output=_UNIT | {"int8": (2**-8, -128)}),
    **each(unary, "LOG_SOFTMAX", output={"int8": (2**-4, 127)}),
    **each(binary, "ADD MUL SUB", fused=True),
    **each(binary, "DIV", fused=True, divides=True),
    **each(binary, "FLOOR_DIV FLOOR_MOD SQUARED_DIFFERENCE LOGICAL_AND LOGICAL_OR"),
    **each(binary, "MAXIMUM MINIMUM", keeps=True),
    **each(compare, "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL"),
    **each(pool, "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D"),
    **each(reduce, "MEAN SUM REDUCE_ALL REDUCE_MAX REDUCE_MIN"),
    **each(arg_extreme, "ARG_MAX ARG_MIN"),
    **each(moved, "BROADCAST_TO EXPAND_DIMS RESHAPE REVERSE_V2 SHAPE SLICE SQUEEZE TRANSPOSE"),
    **each(moved, "ZEROS_LIKE"),
    **each(parts, "CONCATENATION PACK SPLIT SPLIT_V UNPACK"),
    **each(pad, "MIRROR_PAD PAD PADV2"),
    **each(blocks, "BATCH_TO_SPACE_ND DEPTH_TO_SPACE SPACE_TO_BATCH_ND SPACE_TO_DEPTH"),
    **each(resize, "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR"),
    **each(gather, "EMBEDDING_LOOKUP GATHER GATHER_ND"),
    "ADD_N": add_n,
    "BROADCAST_ARGS": broadcast_args,
    "CAST": cast,
    "CUMSUM": cumsum,
    "DEQUANTIZE": dequantize,
    "DYNAMIC_UPDATE_SLICE": update_slice,
    "FILL": fill,
    "LEAKY_RELU": lambda rng, type: unary("LEAKY_RELU", rng, type, alpha=pick(rng, 0.2, 1.5, -0.3)),
    "PRELU": prelu,
    "QUANTIZE": quantize,
    "RELU6": relu6,
    "ROUND": rounding,
    "SELECT_V2": select,
    "SOFTMAX": softmax,
    "STRIDED_SLICE": strided_slice,
    "BATCH_MATMUL": partial(weighted, layers.any_batch_matmul),
    "CONV_2D": partial(weighted, layers.any_conv),
    "DEPTHWISE_CONV_2D": partial(weighted, layers.any_depthwise),
    "FULLY_CONNECTED": partial(weighted, layers.any_fully_connected),
    "TRANSPOSE_CONV": partial(weighted, layers.any_transpose_conv),
    "SVDF": lambda rng, type: Case(graph(recurrent.any_svdf(rng, type))),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": lambda rng, type: Case(graph(recurrent.any_lstm(rng, type))),
}
