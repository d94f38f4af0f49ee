"""For each ONNX operator, a maker of random models. It returns the names of the outputs."""

import itertools
import math

import numpy as np
from onnx import TensorProto

F = np.float32


def unary(since=11, low=-4, high=4, **ranges):
    def make(m, op):
        m.since(since)
        given = {key: m.random.uniform(*ends) for key, ends in ranges.items() if m.pick(0, 1, 1)}
        return m.node(op, m.x(m.shape(0, 6), low, high), **given)

    return make


def broadcasting(m, count=2):
    shape = m.shape(1, 6)
    shapes = [[m.pick(n, n, 1) for n in shape][m.between(0, len(shape)) :] for _ in range(count)]
    shapes[m.between(0, count - 1)] = m.pick(shape, [m.pick(n, 1) for n in shape])
    return shapes


def binary(since=11, types=("float32", "int32", "int64"), counts=(2,), **choices):
    def make(m, op):
        m.since(max(since, 12))
        type, attributes = m.pick(*types), {key: m.pick(*c) for key, c in choices.items()}
        if op == "Mod" and type == "float32":
            attributes["fmod"] = 1

        def values(shape):
            if type == "bool":
                return np.asarray(m.floats(shape) > 0)
            sizes = m.floats(shape, 1, 9) * np.sign(m.floats(shape))
            return np.asarray(np.round(sizes) if "Equal" in op else sizes).astype(type)

        first, *rest = map(values, broadcasting(m, m.pick(*counts)))
        inputs = [m.scrambled(first), *map(m.either, rest)]
        return m.node(op, *inputs[:: m.pick(1, -1)], **attributes)

    return make


def clip(m, op):
    low, high = m.pick((0, 6), (0, 1), (-1, 1), (None, 2), (0, None), (-0.5, None), (3, 1))
    ends = [None if end is None else m.either(np.array(end, F)) for end in (low, high)]
    return m.node(op, m.x(m.shape(), -8, 8), *ends)


def power(m, op):
    m.since(15)
    exponent = m.pick(2, 3, 1, 0, -1, -2, 0.5, -0.5, 1.7)
    x = m.x(m.shape(), 0.2 if exponent < 0 or exponent % 1 else -3, 3)
    whole = np.array(exponent, F if exponent % 1 else m.pick(F, np.int64))
    return m.node(op, *m.pick((x, whole), (x, whole), (np.array(2.5, F), x)))


def prelu(m, op):
    shape = m.shape(1, 5)
    slopes = [m.pick(n, 1) for n in shape][m.between(0, len(shape) - 1) :]
    return m.node(op, m.x(shape), m.either(m.floats(slopes)))


def where(m, op):
    first, *rest = broadcasting(m, 3)
    type = m.pick(F, F, np.int64)
    choices = (m.either(m.floats(shape, -9, 9).astype(type)) for shape in rest)
    return m.node(op, m.scrambled(np.asarray(m.floats(first) > 0)), *choices)


def cast(m, op):
    m.since(15)
    type = m.pick("float32", "int32", "int64", "bool", "uint8", "int8", "float64")
    values = m.floats(m.shape(), 0 if type == "uint8" else -100, 100)
    x = m.scrambled(values > 0 if type == "bool" else values.astype(type))
    if op == "CastLike":
        return m.node(op, x, np.zeros(1, m.pick(F, np.int64)))
    return m.node(op, x, to=m.pick(*(getattr(TensorProto, t) for t in ("FLOAT", "INT64", "BOOL"))))


def special_values(m, op):
    values = m.random.choice([np.inf, -np.inf, np.nan, 1], m.shape()).astype(F)
    signs = m.pick({}, {"detect_negative": 0}, {"detect_positive": 0}) if op == "IsInf" else {}
    return m.node(op, m.scrambled(values), **signs)


def gelu(m, op):
    m.since(20)
    return m.node(op, m.x(m.shape(), -6, 6), approximate=m.pick("none", "tanh"))


def data(m, shape):
    """Makes values of a random type, for an operator that only moves them."""
    type = m.pick(F, F, F, np.int64, np.int8, np.uint8)
    return m.floats(shape, 0, 100).astype(type)


def an_axis(m, rank):
    return m.between(-rank, rank - 1)


def some_axes(m, rank):
    axes = m.random.permutation(rank)[: m.between(1, rank)].tolist()
    return [axis - m.pick(0, rank) for axis in axes]


def with_axes(m, op, x, axes, as_input_since, **attributes):
    if m.opset >= as_input_since:
        return m.node(op, x, axes, **attributes)
    return m.node(op, x, axes=axes, **attributes)


def reshape(m, op):
    """A chain, so that the runs of each axis are split and merged in every way."""
    factors = [m.pick(2, 2, 3, 1) for _ in range(m.between(2, 8))]

    def regrouped():
        ends = sorted({0, len(factors), *m.between(0, len(factors), 6)})
        order = m.pick(factors, factors, m.random.permutation(factors).tolist())
        return [math.prod(order[a:b]) for a, b in itertools.pairwise(ends)]

    x = m.scrambled(data(m, regrouped()))
    for _ in range(3):
        shape = regrouped()
        shape[m.between(0, len(shape) - 1)] = -1
        x = m.node("Reshape", x, shape)
        x = m.node("Transpose", x, perm=m.pick(None, m.random.permutation(len(shape)).tolist()))
    return x


def squeeze(m, op):
    shape = m.shape()
    axes = some_axes(m, len(shape))
    ones = [axis % len(shape) for axis in axes]
    if op == "Unsqueeze":
        shape = [n for axis, n in enumerate(shape) if axis not in ones]
    else:
        shape = [1 if axis in ones else n for axis, n in enumerate(shape)]
    return with_axes(m, op, m.x(shape), axes, 13)


def flatten(m, op):
    shape = m.shape()
    return m.node(op, m.x(shape), axis=an_axis(m, len(shape)))


def concat(m, op):
    shape = m.shape(1, 6)
    axis, parts = an_axis(m, len(shape)), []
    for at in range(m.pick(1, 2, 3, 12)):
        shape[axis] = m.between(0 if at else 1, 3)
        values = m.floats(shape)
        parts.append(values if not values.size else m.either(values) if at else m.scrambled(values))
    return m.node(op, *parts, axis=axis)


def split(m, op):
    shape, count = m.shape(1, 6), m.between(2, 4)
    axis, sizes = an_axis(m, len(shape)), m.pick([2] * count, m.between(1, 3, count))
    shape[axis] = sum(sizes)
    x, common = m.scrambled(data(m, shape)), {"axis": axis, "outputs": count}
    if len(set(sizes)) == 1:
        return m.node(op, x, num_outputs=count if m.opset >= 18 else None, **common)
    return m.node(op, x, sizes, **common) if m.opset >= 13 else m.node(op, x, split=sizes, **common)


def strided(m, op):
    shape = m.shape(1, 6)
    axes, bounds = some_axes(m, len(shape)), []
    for axis in axes:
        length, step = shape[axis], m.pick(1, 1, 2, 3, -1, -2)
        first, last = sorted(m.between(0, length - 1, 2))[:: np.sign(step)]
        end = last + np.sign(step)
        end = m.pick(int(end), 2**63 - 1) if step > 0 else int(end) if end >= 0 else -(2**63)
        bounds.append((first - m.pick(0, length), end, step))
    starts, ends, steps = map(list, zip(*bounds, strict=True))
    return m.node(op, m.scrambled(data(m, shape)), starts, ends, axes, steps)


def indices(m, length, shape):
    return np.asarray(m.random.integers(-np.array(length), length, shape))


def gather(m, op):
    shape = m.shape()
    axis = an_axis(m, len(shape))
    taken = indices(m, shape[axis], m.shape(0, 2))
    x = data(m, shape)
    inputs = m.pick((m.scrambled, m.either), (m.either, m.scrambled))
    return m.node(op, inputs[0](x), inputs[1](taken), axis=axis)


def gather_nd(m, op):
    m.since(12)
    shape = m.shape(2, 4)
    shared = m.between(0, 1)
    lengths = shape[shared : m.between(shared + 1, len(shape))]
    taken = indices(m, lengths, [*shape[:shared], *m.shape(1, 2), len(lengths)])
    return m.node(op, m.x(shape), m.either(taken), batch_dims=shared)


def by_element(m, op):
    shape = m.shape(1, 4)
    axis, part = an_axis(m, len(shape)), [m.between(1, n) for n in shape]
    if op == "GatherElements":
        return m.node(op, m.x(shape), m.either(indices(m, shape[axis], part)), axis=axis)
    places = np.argsort(m.floats(shape), axis)[tuple(map(slice, part))]
    return m.node(op, m.x(shape), places, m.x(part), axis=axis)


def scatter_nd(m, op):
    shape = m.shape(1, 5)
    depth = m.between(1, len(shape))
    every = np.moveaxis(np.indices(shape[:depth]), 0, -1)
    box = every[tuple(slice(m.between(0, n - 1), None) for n in shape[:depth])]
    places = m.pick(box, m.random.permutation(every.reshape(-1, depth))[:3])
    return m.node(op, m.x(shape), places, m.x([*places.shape[:-1], *shape[depth:]]))


def pad(m, op):
    m.since(m.pick(11, 19))
    mode = m.pick("constant", "constant", "reflect", "edge", *["wrap"] * (m.opset >= 19))
    shape = [n + 2 for n in m.shape(1, 5)]
    axes = some_axes(m, len(shape)) if m.opset >= 18 and m.pick(0, 1) else None
    pads = m.between(-(mode == "constant"), 2, 2 * len(axes or shape))
    x = data(m, shape)
    fill = m.pick(None, np.array(7, x.dtype))
    return m.node(op, m.scrambled(x), pads, fill, *[axes] * bool(axes), mode=mode)


def expand(m, op):
    shape, target = broadcasting(m)
    return m.node(op, m.scrambled(data(m, shape)), target or [1])


def tile(m, op):
    shape = m.shape(1, 4)
    return m.node(op, m.x(shape), m.between(1, 3, len(shape)))


def blocks(m, op):
    block, (batch, depth, height, width) = m.between(2, 3), m.shape(4, 4)
    if op == "SpaceToDepth":
        return m.node(op, m.x([batch, depth, height * block, width * block]), blocksize=block)
    x = m.x([batch, depth * block**2, height, width])
    return m.node(op, x, blocksize=block, mode=m.pick("DCR", "CRD"))


def triangle(m, op):
    m.since(14)
    return m.node(op, m.x(m.shape(2, 4)), m.pick(None, -1, 1), upper=m.pick(0, 1))


def one_hot(m, op):
    shape = m.shape(1, 3)
    x = m.scrambled(indices(m, 4, shape))
    return m.node(op, x, 4, np.array([-1, 3], F), axis=an_axis(m, len(shape) + 1))


def window(m, dilates=True):
    """The lengths of an input's pixels, and attributes that suit them."""
    rank = m.between(1, 2)
    kernel = m.between(1, 4, rank)
    attributes = {"kernel_shape": kernel, "strides": m.pick(None, m.between(1, 3, rank))}
    mode = m.pick(None, None, None, None, "VALID", "SAME_UPPER", "SAME_LOWER")
    if mode:
        attributes["auto_pad"] = mode
        if attributes["strides"]:  # onnxruntime's pools go wrong where SAME would skip pixels
            attributes["strides"] = list(map(min, attributes["strides"], kernel))
    else:
        attributes["pads"] = m.pick(None, [m.between(0, taps - 1) for taps in kernel * 2])
        attributes["dilations"] = m.pick(None, m.between(1, 2, rank)) if dilates else None
    return [2 * taps + m.between(0, 4) for taps in kernel], attributes


def conv_parts(m, transposed=False):
    pixels, attributes = window(m)
    groups, depth, count = m.pick(1, 1, 2, 3), m.between(1, 3), m.between(1, 3)
    kernel = attributes["kernel_shape"]
    shape = [groups * depth, count] if transposed else [groups * count, depth]
    source = [m.pick(1, 1, 2), groups * depth, *pixels]
    return source, m.floats(shape + kernel), groups * count, attributes | {"group": groups}


def conv(m, op):
    source, weights, count, attributes = conv_parts(m, op == "ConvTranspose")
    if op == "ConvTranspose" and (strides := attributes["strides"]):
        if not attributes.get("auto_pad", "").startswith("SAME"):
            attributes["output_padding"] = [m.between(0, stride - 1) for stride in strides]
        if "pads" in attributes and m.pick(0, 0, 1):
            lengths = [(n - 1) * s + 1 for n, s in zip(source[2:], strides, strict=True)]
            attributes |= {"pads": None, "output_shape": lengths}
    weights = m.either(weights) if m.pick(0, 0, 1) else weights
    y = m.node(op, m.x(source), weights, m.pick(None, m.floats([count])), **attributes)
    for _ in range(m.between(0, 3)):  # these are fused into it
        numbers = m.floats(m.pick([], [count, *[1] * (len(source) - 2)]), 0.5, 2) * m.pick(1, -1)
        after = m.pick("Add", "Sub", "Mul", "Div", "Relu")
        operands = [y] if after == "Relu" else [y, numbers]
        y = m.node(after, *operands[:: -1 if after != "Div" and m.pick(0, 1) else 1])
    return y


def pool(m, op):
    pixels, attributes = window(m, dilates=m.opset >= 19 or op == "MaxPool")
    if "auto_pad" not in attributes and (op != "LpPool" or m.opset >= 18):
        attributes["ceil_mode"] = m.pick(0, 1)
    if op == "AveragePool":
        attributes["count_include_pad"] = m.pick(0, 1)
    if op == "LpPool":
        attributes["p"] = m.pick(1, 2, 3)
    return m.node(op, m.x([*m.shape(2, 2), *pixels]), **attributes)


def resize(m, op):
    m.since(m.pick(13, 19))
    mode = m.pick("nearest", "nearest", "linear", "linear", "cubic")
    shape = [*m.shape(2, 2), *m.between(2, 6, 2 if mode == "cubic" else m.between(1, 2))]
    places = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    attributes = {
        "mode": mode,
        "coordinate_transformation_mode": m.pick(
            *places, *["half_pixel_symmetric"] * (m.opset >= 19)
        ),
        "nearest_mode": m.pick(None, "round_prefer_ceil", "floor", "ceil"),
    }
    if mode == "cubic":
        attributes |= {"cubic_coeff_a": m.pick(None, -0.5), "exclude_outside": m.pick(0, 1)}
    if mode == "linear" and m.opset >= 18 and len(shape) == 4 and m.pick(0, 0, 1):
        attributes |= {"antialias": 1, "coordinate_transformation_mode": "half_pixel"}
    kept = 0 if m.opset >= 18 and m.pick(0, 1) else 2
    attributes["axes"] = None if kept else list(range(2, len(shape)))
    if m.pick(0, 1):
        scales = np.array([1] * kept + [m.pick(2, 2, 3, 1, 1.5, 0.5, 2.3) for _ in shape[2:]], F)
        return m.node(op, m.x(shape), None, scales, **attributes)
    sizes = shape[:kept] + m.between(1, 12, len(shape) - 2)
    return m.node(op, m.x(shape), None, None, sizes, **attributes)


def matmul(m, op):
    rows, depth, columns = m.shape(3, 3)
    left, right = (shape[-3:] for shape in broadcasting(m))
    left = m.pick([*left, rows, depth], [*left, rows, depth], [depth])
    right = m.pick([*right, depth, columns], [depth, columns], [depth])
    kinds = m.pick((m.scrambled, m.either), (m.either, m.scrambled))
    return m.node(op, kinds[0](m.floats(left)), kinds[1](m.floats(right)))


def gemm(m, op):
    (rows, depth, columns), turn_a, turn_b = m.shape(3, 3), m.pick(0, 1), m.pick(0, 1)
    a, b = [rows, depth][:: 1 - 2 * turn_a], [depth, columns][:: 1 - 2 * turn_b]
    bias = m.pick(None, [], [columns], [rows, 1], [rows, columns])
    inputs = m.x(a), m.either(m.floats(b)), None if bias is None else m.either(m.floats(bias))
    factors = {"alpha": m.pick(None, -0.5), "beta": m.pick(None, 0.0, 2.0)}
    return m.node(op, *inputs, transA=turn_a, transB=turn_b, **factors)


def einsum(m, op):
    m.since(12)
    equation = m.pick(
        *("ij,jk", "bij,bjk->bik", "bhqd,bhkd->bhqk", "...ij,...jk->...ik", "i,j->ji", "ijk->kj"),
        *("nctv,vw->nctw", "ij,jk,kl->li", "ij,ij->i", "i,i", "abc,cd->b"),
    )
    lengths = {letter: m.between(1, 3) for letter in sorted(set(equation))}
    terms = equation.partition("->")[0].replace("...", "..").split(",")
    first, *rest = (m.floats([lengths[letter] for letter in term]) for term in terms)
    return m.node(op, m.scrambled(first), *map(m.either, rest), equation=equation)


def attention(m, op):
    m.since(23)
    batch, shared, count, depth = m.shape(4, 4)
    heads, past = shared * m.between(1, 2), m.pick(0, 0, 2)
    attributes = {
        "scale": m.pick(None, 0.3),
        "softcap": m.pick(None, 2.0),
        "is_causal": m.pick(0, 1),
    }
    if m.pick(0, 1):
        inputs = [m.x([batch, n, count, depth]) for n in (heads, shared, shared)]
    else:
        inputs = [m.x([batch, count, n * depth]) for n in (heads, shared, shared)]
        attributes |= {"q_num_heads": heads, "kv_num_heads": shared}
    mask = m.floats([count, count + past])
    mask = m.pick(None, mask, (mask > 0) | (np.arange(count + past) == 0))
    inputs.append(None if mask is None else m.either(mask))
    inputs += [m.x([batch, shared, past, depth]) for _ in range(past)]
    return m.node(op, *inputs, outputs=3 if past else 1, **attributes)


def rotary(m, op):
    m.since(23)
    (batch, heads, count), half = m.shape(3, 3), m.between(1, 2)
    turned = m.pick(0, 2)
    attributes = {"interleaved": m.pick(0, 1), "rotary_embedding_dim": turned, "num_heads": heads}
    x = m.x(m.pick([batch, heads, count, 2 * half], [batch, count, heads * 2 * half]))
    width = turned // 2 or half
    if m.pick(0, 1):
        return m.node(op, x, *(m.floats([batch, count, width]) for _ in "cs"), **attributes)
    positions = m.either(m.random.integers(0, 6, (batch, count)))
    return m.node(op, x, m.floats([6, width]), m.floats([6, width]), positions, **attributes)


def reduction(m, op):
    shape = m.shape(1, 6)
    x, keep = m.x(shape, 0.8 if op in ("ReduceLogSum", "ReduceProd") else -2, 1.2), m.pick(None, 0)
    if m.pick(0, 0, 0, 1):
        return m.node(op, x, keepdims=keep)
    return with_axes(
        m, op, x, some_axes(m, len(shape)), 13 if op == "ReduceSum" else 18, keepdims=keep
    )


def position(m, op):
    m.since(12)
    shape = m.shape()
    options = {"keepdims": m.pick(0, 1), "select_last_index": m.pick(0, 1)}
    return m.node(op, m.scrambled(m.floats(shape).round()), axis=an_axis(m, len(shape)), **options)


def running_sum(m, op):
    shape = m.shape()
    options = {"exclusive": m.pick(0, 1), "reverse": m.pick(0, 1)}
    return m.node(op, m.x(shape), an_axis(m, len(shape)), **options)


def over_pixels(m, op):
    m.opset = min(m.opset, 21)  # onnxruntime has no newer GlobalLpPool
    return m.node(op, m.x(m.shape(3, 5)))


def along_axis(m, op):
    shape = m.shape(2, 5)
    extra = {"p": m.pick(1, 2)} if op == "LpNormalization" else {}
    m.opset = min(m.opset, 21)
    return m.node(op, m.x(shape), axis=m.pick(None, an_axis(m, len(shape))), **extra)


def channel_norm(m, op):
    groups = m.between(1, 3)
    channels, attributes = groups * m.between(1, 3), {"epsilon": m.pick(None, 0.1)}
    if op == "GroupNormalization":
        m.since(21)
        attributes["num_groups"] = groups
    pixels = m.between(3, 4, m.between(op != "BatchNormalization", 3))
    terms = [m.floats([channels], 0.5, 2) for _ in range(4 if op == "BatchNormalization" else 2)]
    return m.node(op, m.x([m.between(1, 2), channels, *pixels]), *terms, **attributes)


def layer_norm(m, op):
    m.since(17 if op == "LayerNormalization" else 23)
    shape = [*m.shape(0, 3), m.between(3, 6)]
    axis = an_axis(m, len(shape))
    count, outputs = (m.between(1, 2), m.pick(1, 3)) if op == "LayerNormalization" else (1, 1)
    terms = [m.either(m.floats(shape[axis:])) for _ in range(count)]
    return m.node(op, m.x(shape), *terms, axis=axis, epsilon=m.pick(None, 0.1), outputs=outputs)


def image_norm(m, op):
    attributes = {"size": m.pick(1, 3, 5), "alpha": 0.5, "beta": m.pick(None, 0.5), "bias": 2.0}
    return m.node(op, m.x(m.between(2, 4, 4)), **attributes if op == "LRN" else {})


def recurrent(m, op):
    gates, functions = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}[op]
    steps, batch, depth, units = m.pick(1, 2, 5, 12), *m.shape(3, 3)
    direction = m.pick("forward", "reverse", "bidirectional")
    count, states = 1 + (direction == "bidirectional"), 1 + (op == "LSTM")
    attributes = {"hidden_size": units, "direction": direction, "clip": m.pick(None, None, 0.7)}
    if m.pick(0, 0, 1):
        names = [m.pick("Sigmoid", "Tanh", "Softsign") for _ in range(functions * count)]
        attributes["activations"] = names
    if op == "GRU":
        attributes["linear_before_reset"] = m.pick(0, 1)
    if op == "LSTM":
        attributes["input_forget"] = m.pick(0, 0, 1)
    inputs = [m.x([steps, batch, depth])]
    inputs += [m.floats([count, gates * units, n], -1, 1) for n in (depth, units)]
    inputs += [m.pick(None, m.floats([count, 2 * gates * units], -1, 1))]
    inputs += [m.pick(None, np.full(batch, steps, np.int32))]
    for _ in range(states):
        inputs.append(m.either(m.floats([count, batch, units])) if m.pick(0, 1, 1) else None)
    inputs += [m.pick(None, m.floats([count, 3 * units], -1, 1))] * (op == "LSTM")
    outputs = m.node(op, *inputs, outputs=1 + states, **attributes)
    return m.pick(outputs, outputs[:1], outputs[1:])


def _each(names, make):
    return dict.fromkeys(names.split(), make)


FLOAT_CASES = {
    **_each("Abs Ceil Cos Cosh Erf Exp Floor Identity Neg Relu Round Sigmoid Sign Sin", unary()),
    **_each("Dropout Sinh Softsign Tanh com.microsoft.Gelu", unary()),
    **_each("Log Reciprocal Sqrt Tan", unary(low=0.1, high=1.4)),
    **_each("Celu Elu LeakyRelu ThresholdedRelu", unary(12, alpha=(0.1, 2))),
    **_each("Add Div Equal Greater GreaterOrEqual Less LessOrEqual Mul Sub", binary()),
    **_each("Max Min", binary(counts=(2, 3))),
    **_each("Mean Sum", binary(types=("float32",), counts=(1, 2, 3))),
    **_each("And Or Xor", binary(types=("bool",))),
    **_each("Cast CastLike", cast),
    **_each("IsInf IsNaN", special_values),
    **_each("Reshape Transpose", reshape),
    **_each("Squeeze Unsqueeze", squeeze),
    **_each("GatherElements ScatterElements", by_element),
    **_each("DepthToSpace SpaceToDepth", blocks),
    **_each("Conv ConvTranspose", conv),
    **_each("AveragePool LpPool MaxPool", pool),
    **_each("GlobalAveragePool GlobalLpPool GlobalMaxPool", over_pixels),
    **_each("ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean", reduction),
    **_each("ReduceMin ReduceProd ReduceSum ReduceSumSquare", reduction),
    **_each("ArgMax ArgMin", position),
    **_each("Hardmax LogSoftmax LpNormalization Softmax", along_axis),
    **_each("BatchNormalization GroupNormalization InstanceNormalization", channel_norm),
    **_each("LayerNormalization RMSNormalization", layer_norm),
    **_each("LRN MeanVarianceNormalization", image_norm),
    **_each("GRU LSTM RNN", recurrent),
    "Attention": attention,
    "Clip": clip,
    "Concat": concat,
    "CumSum": running_sum,
    "Einsum": einsum,
    "Expand": expand,
    "Flatten": flatten,
    "Gather": gather,
    "GatherND": gather_nd,
    "Gelu": gelu,
    "Gemm": gemm,
    "HardSigmoid": unary(alpha=(0.1, 1), beta=(0, 1)),
    "HardSwish": unary(14),
    "MatMul": matmul,
    "Mish": unary(18),
    "Mod": binary(fmod=(0, 1)),
    "Not": binary(types=("bool",), counts=(1,)),
    "OneHot": one_hot,
    "PRelu": prelu,
    "Pad": pad,
    "Pow": power,
    "Resize": resize,
    "RotaryEmbedding": rotary,
    "ScatterND": scatter_nd,
    "Selu": unary(alpha=(0.5, 2), gamma=(0.5, 2)),
    "Shrink": unary(bias=(0, 1), lambd=(0, 2)),
    "Slice": strided,
    "Softplus": unary(low=-100, high=100),
    "Split": split,
    "Swish": unary(24, alpha=(0.5, 2)),
    "Tile": tile,
    "Trilu": triangle,
    "Where": where,
}
